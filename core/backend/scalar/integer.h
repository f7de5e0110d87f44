/* Integer arithmetic, which wraps and never traps. Divisors are never 0. See scalar.h. */

/* Unsigned, and too wide to be promoted to int, so that overflow is defined. */
#if BITS == 64
#define WRAPPING uint64_t
#else
#define WRAPPING uint32_t
#endif

TD_SCALAR bool TD_NAMED(is_negative)(T a)
{
#if IS_SIGNED
    return a < 0;
#else
    (void)a;
    return false;
#endif
}

TD_SCALAR T TD_NAMED(minimum)(T a, T b)
{
    return a < b ? a : b;
}

TD_SCALAR T TD_NAMED(maximum)(T a, T b)
{
    return a > b ? a : b;
}

TD_SCALAR T TD_NAMED(bit_and)(T a, T b)
{
    return a & b;
}

TD_SCALAR T TD_NAMED(bit_or)(T a, T b)
{
    return a | b;
}

TD_SCALAR T TD_NAMED(bit_xor)(T a, T b)
{
    return a ^ b;
}

TD_SCALAR T TD_NAMED(add)(T a, T b)
{
    return (T)((WRAPPING)a + (WRAPPING)b);
}

TD_SCALAR T TD_NAMED(sub)(T a, T b)
{
    return (T)((WRAPPING)a - (WRAPPING)b);
}

TD_SCALAR T TD_NAMED(mul)(T a, T b)
{
    return (T)((WRAPPING)a * (WRAPPING)b);
}

TD_SCALAR T TD_NAMED(neg)(T a)
{
    return TD_NAMED(sub)(0, a);
}

TD_SCALAR T TD_NAMED(abs)(T a)
{
    return TD_NAMED(is_negative)(a) ? TD_NAMED(neg)(a) : a;
}

TD_SCALAR T TD_NAMED(sign)(T a)
{
    return (T)((a > 0) - TD_NAMED(is_negative)(a));
}

/* Processors lack vector integer division, but a wide enough float quotient truncates the same. */
TD_SCALAR T TD_NAMED(div)(T a, T b)
{
#if BITS <= 16
    return (T)(int32_t)((float)a / (float)b);
#elif BITS == 32 && IS_SIGNED
    T overflows = -(T)((a == INT32_MIN) & (b == -1)); /* the wrapped result equals a ÷ 1 */
    return (T)((double)a / (double)(b - 2 * overflows));
#elif BITS == 32
    return (T)((double)a / (double)b);
#elif IS_SIGNED
    return b == -1 ? TD_NAMED(neg)(a) : a / b;
#else
    return a / b;
#endif
}

TD_SCALAR T TD_NAMED(fmod)(T a, T b)
{
    return TD_NAMED(sub)(a, TD_NAMED(mul)(TD_NAMED(div)(a, b), b));
}

/* Whether a truncated quotient that left `rest` is one above the floor. */
TD_SCALAR bool TD_NAMED(rounded_up)(T rest, T b)
{
    return (rest != 0) & TD_NAMED(is_negative)(rest ^ b);
}

TD_SCALAR T TD_NAMED(floor_div)(T a, T b)
{
    return TD_NAMED(sub)(TD_NAMED(div)(a, b), TD_NAMED(rounded_up)(TD_NAMED(fmod)(a, b), b));
}

TD_SCALAR T TD_NAMED(remainder)(T a, T b)
{
    T rest = TD_NAMED(fmod)(a, b);
    return TD_NAMED(add)(rest, TD_NAMED(rounded_up)(rest, b) ? b : 0);
}

TD_SCALAR T TD_NAMED(pow)(T a, T b)
{
    if (TD_NAMED(is_negative)(b) && TD_NAMED(abs)(a) != 1)
        return 0;
    T power = 1;
    for (U exponent = (U)b; exponent != 0; exponent >>= 1) {
        power = exponent & 1 ? TD_NAMED(mul)(power, a) : power;
        a = TD_NAMED(mul)(a, a);
    }
    return power;
}

/* Seen as unsigned, a negative count is out of range too. */
TD_SCALAR T TD_NAMED(shift_left)(T a, T b)
{
    T shifted = (T)((WRAPPING)a << ((U)b & (BITS - 1)));
    return (U)b < BITS ? shifted : 0;
}

/* Few processors have a vector arithmetic shift of 64 bits, so this emulates it. */
TD_SCALAR T TD_NAMED(shift_right)(T a, T b)
{
    U sign = (U)TD_NAMED(neg)(TD_NAMED(is_negative)(a));
    U shifted = (U)((U)((U)a ^ sign) >> ((U)b & (BITS - 1)));
    return (T)(((U)b < BITS ? shifted : 0) ^ sign);
}

#undef WRAPPING
