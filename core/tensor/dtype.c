#include "core/tensor/dtype.h"

#include <string.h>

static const struct {
    const char *name;
    td_kind kind;
} dtypes[] = {
#define ROW(enumerator, suffix, type, name, kind) [enumerator] = {name, kind},
    TD_DTYPES(ROW)
#undef ROW
};

const char *td_dtype_name(td_dtype dtype)
{
    return dtypes[dtype].name;
}

bool td_dtype_parse(const char *name, td_dtype *dtype)
{
    for (td_dtype known = 0; known < TD_DTYPE_COUNT; known++) {
        if (strcmp(name, dtypes[known].name) == 0) {
            *dtype = known;
            return true;
        }
    }
    return false;
}

td_kind td_dtype_kind(td_dtype dtype)
{
    return dtypes[dtype].kind;
}

uint64_t td_dtype_highest(td_dtype dtype)
{
    if (dtype == TD_BOOL)
        return 1;
    return UINT64_MAX >> (64 - 8 * td_dtype_size(dtype) + td_dtype_is_signed_integer(dtype));
}

int64_t td_dtype_lowest(td_dtype dtype)
{
    return td_dtype_is_signed_integer(dtype) ? -(int64_t)td_dtype_highest(dtype) - 1 : 0;
}

static td_dtype promote_mixed_signs(td_dtype signed_one, td_dtype unsigned_one)
{
    static const td_dtype holder[TD_DTYPE_COUNT] = {[TD_UINT8] = TD_INT16,
                                                    [TD_UINT16] = TD_INT32,
                                                    [TD_UINT32] = TD_INT64,
                                                    [TD_UINT64] = TD_FLOAT64};
    return signed_one > holder[unsigned_one] ? signed_one : holder[unsigned_one];
}

/* Relies on the enumerators' order: by kind, then unsigned before signed, then by size. */
td_dtype td_dtype_promote(td_dtype a, td_dtype b)
{
    td_dtype low = a < b ? a : b;
    td_dtype high = a < b ? b : a;
    if (low == TD_FLOAT16 && high == TD_BFLOAT16)
        return TD_FLOAT32;
    if (low != TD_BOOL && !td_dtype_is_signed_integer(low) && td_dtype_is_signed_integer(high))
        return promote_mixed_signs(high, low);
    return high;
}
