/* The scalar functions of one dtype. See scalar.h. */

/* The signed and unsigned integers of T's width. */
#define K TD_PASTE(TD_PASTE(int, BITS), _t)
#define U TD_PASTE(TD_PASTE(uint, BITS), _t)

#include "core/backend/scalar/casts.h"

#if !IS_HALF
TD_SCALAR bool TD_NAMED(eq)(T a, T b)
{
    return a == b;
}

TD_SCALAR bool TD_NAMED(ne)(T a, T b)
{
    return a != b;
}

TD_SCALAR bool TD_NAMED(lt)(T a, T b)
{
    return a < b;
}

TD_SCALAR bool TD_NAMED(le)(T a, T b)
{
    return a <= b;
}

#if IS_FLOAT
#include "core/backend/scalar/float.h"
#else
#include "core/backend/scalar/integer.h"
#endif
#endif

#undef K
#undef U
