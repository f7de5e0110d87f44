/* Float arithmetic. See scalar.h. */

#if BITS == 32
#define LIBM(name) name##f
#define LEAST_EVEN 0x1p24F /* from here on, every float is an even integer */
#else
#define LIBM(name) name
#define LEAST_EVEN 0x1p53
#endif
#define ALL_BUT_SIGN ((K)((U) ~(U)0 >> 1))

#define FROM_LIBM(name, c_name)                                                                    \
    TD_SCALAR T TD_NAMED(name)(T a)                                                                \
    {                                                                                              \
        return LIBM(c_name)(a);                                                                    \
    }
FROM_LIBM(abs, fabs)
FROM_LIBM(sqrt, sqrt)
FROM_LIBM(floor, floor)
FROM_LIBM(ceil, ceil)
FROM_LIBM(round, nearbyint)
FROM_LIBM(trunc, trunc)
#undef FROM_LIBM

TD_SCALAR T TD_NAMED(add)(T a, T b)
{
    return a + b;
}

TD_SCALAR T TD_NAMED(sub)(T a, T b)
{
    return a - b;
}

TD_SCALAR T TD_NAMED(mul)(T a, T b)
{
    return a * b;
}

TD_SCALAR T TD_NAMED(div)(T a, T b)
{
    return a / b;
}

TD_SCALAR T TD_NAMED(pow)(T a, T b)
{
    return LIBM(pow)(a, b);
}

/* pow(a, 0.5). Unlike a square root, it is positive at −0 and at −∞. */
TD_SCALAR T TD_NAMED(half_power)(T a)
{
    return TD_NAMED(sqrt)(a == -(T)INFINITY ? -a : a + (T)0);
}

/* Scales `a` toward 1 by a power of two, so that the square is in range whenever the result is. */
TD_SCALAR T TD_NAMED(inverse_square)(T a)
{
    T scale = TD_NAMED(abs)(a) < 1 ? (T)0x1p32 : (T)0x1p-32;
    return scale * scale / (a * scale * (a * scale));
}

/* The sigmoid of a, where b is exp(−|a|). That cannot overflow, so tiny results survive. */
TD_SCALAR T TD_NAMED(sigmoid_from_exp)(T a, T b)
{
    return (a < 0 ? b : 1) / (b + 1);
}

TD_SCALAR T TD_NAMED(neg)(T a)
{
    return -a;
}

TD_SCALAR T TD_NAMED(sign)(T a)
{
    return a > 0 ? (T)1 : a < 0 ? (T)-1 : (T)0;
}

TD_SCALAR bool TD_NAMED(is_nan)(T a)
{
    return a != a;
}

/* NaN propagates. Equal operands differ at most in a zero's sign, so their bits are combined. */
TD_SCALAR T TD_NAMED(minimum)(T a, T b)
{
    T tied = TD_NAMED(from_bits)(TD_NAMED(bits)(a) | TD_NAMED(bits)(b));
    T least = a < b ? a : b;
    return a != a ? a : a == b ? tied : least;
}

TD_SCALAR T TD_NAMED(maximum)(T a, T b)
{
    T tied = TD_NAMED(from_bits)(TD_NAMED(bits)(a) & TD_NAMED(bits)(b));
    T greatest = a > b ? a : b;
    return a != a ? a : a == b ? tied : greatest;
}

/* The integer nearest to the exact value `near` + `error`, where only the error's sign is used. */
TD_SCALAR T TD_NAMED(round_beside)(T near, T error)
{
    T whole = TD_NAMED(round)(near);
    T gap = near - whole;
    bool past_half = ((gap == (T)0.5) & (error > 0)) | ((gap == (T)-0.5) & (error < 0));
    return past_half ? whole + 2 * gap : whole;
}

/* Round to a multiple of 1 ÷ b, or of b. If those are finer than floats, `a` is unchanged. */
TD_SCALAR T TD_NAMED(round_to_fraction)(T a, T b)
{
    T count = a * b;
    T rounded = TD_NAMED(round_beside)(count, LIBM(fma)(a, b, -count)) / b;
    return TD_NAMED(abs)(count) < LEAST_EVEN ? rounded : a;
}

TD_SCALAR T TD_NAMED(round_to_multiple)(T a, T b)
{
    T count = a / b;
    T rounded = TD_NAMED(round_beside)(count, LIBM(fma)(-count, b, a)) * b;
    return TD_NAMED(abs)(count) < LEAST_EVEN ? rounded : a;
}

/* Whether a ÷ b is small enough for its truncated float quotient to be right, or one too high. */
TD_SCALAR bool TD_NAMED(has_small_quotient)(T a, T b)
{
    return (TD_NAMED(abs)(a) < TD_NAMED(abs)(b) * (LEAST_EVEN / 2)) & (TD_NAMED(abs)(b) < INFINITY);
}

/* A quotient that is one too high leaves a negative remainder, which is corrected. */
TD_SCALAR T TD_NAMED(fmod_of_small_quotient)(T a, T b)
{
    T rest = LIBM(fma)(-TD_NAMED(trunc)(TD_NAMED(abs)(a) / TD_NAMED(abs)(b)), TD_NAMED(abs)(b),
                       TD_NAMED(abs)(a));
    return LIBM(copysign)(rest < 0 ? rest + TD_NAMED(abs)(b) : rest, a);
}

TD_SCALAR T TD_NAMED(fmod)(T a, T b)
{
    return TD_NAMED(has_small_quotient)(a, b) ? TD_NAMED(fmod_of_small_quotient)(a, b)
                                              : (T)td_exact_fmod(a, b);
}

/* These two start from `rest`, which is fmod(a, b), so that a faster fmod can serve them. */
TD_SCALAR T TD_NAMED(remainder_after)(T b, T rest)
{
    T wrapped = (rest < 0) != (b < 0) ? rest + b : rest;
    return rest == 0 ? LIBM(copysign)((T)0, b) : wrapped;
}

TD_SCALAR T TD_NAMED(floor_div_after)(T a, T b, T rest)
{
    T nearly_whole = (a - rest) / b - ((rest != 0) & ((rest < 0) != (b < 0)) ? (T)1 : (T)0);
    T below = LIBM(floor)(nearly_whole);
    T whole = nearly_whole - below > (T)0.5 ? below + 1 : below;
    T quotient = a / b;
    return b == 0 ? quotient : nearly_whole == 0 ? LIBM(copysign)((T)0, quotient) : whole;
}

TD_SCALAR T TD_NAMED(remainder)(T a, T b)
{
    return TD_NAMED(remainder_after)(b, TD_NAMED(fmod)(a, b));
}

TD_SCALAR T TD_NAMED(floor_div)(T a, T b)
{
    return TD_NAMED(floor_div_after)(a, b, TD_NAMED(fmod)(a, b));
}

/* a × 2^b, exactly where b is whole. Beyond the clamp, every finite result is 0 or infinite. */
TD_SCALAR T TD_NAMED(shift_left)(T a, T b)
{
    if (b != b)
        return b;
    double count = b < -4096 ? -4096 : b > 4096 ? 4096 : (double)b;
    double whole = ceil(count);
    return (T)ldexp(count == whole ? (double)a : (double)a * exp2(count - whole), (int)whole);
}

TD_SCALAR T TD_NAMED(shift_right)(T a, T b)
{
    return TD_NAMED(shift_left)(a, -b);
}

/* Reverses the order of negative floats' bits, which are sign-magnitude. Its own inverse. */
TD_SCALAR K TD_NAMED(fold_negatives)(K bits)
{
    return bits ^ (bits < 0 ? ALL_BUT_SIGN : 0);
}

/* An integer that orders as `a` does, with −0 below +0, and NaN above all. */
TD_SCALAR K TD_NAMED(key)(T a)
{
    return a != a ? ALL_BUT_SIGN : TD_NAMED(fold_negatives)((K)TD_NAMED(bits)(a));
}

/* The same, but −0 equals +0. */
TD_SCALAR K TD_NAMED(tie_key)(T a)
{
    return TD_NAMED(key)(a + (T)0);
}

TD_SCALAR T TD_NAMED(unkey)(K key)
{
    return TD_NAMED(from_bits)((U)TD_NAMED(fold_negatives)(key));
}

#undef ALL_BUT_SIGN
#undef LEAST_EVEN
#undef LIBM
