#include "proto/json/element.h"

#include "core/base/checked.h"
#include "core/tensor/half.h"
#include "proto/json/number_text.h"
#include "proto/json/token.h"

#include <fenv.h>
#include <stdlib.h>

void td_element_reader_set_dtype(td_element_reader *reader, td_dtype dtype)
{
    reader->dtype = dtype;
    reader->size = td_dtype_size(dtype);
    if (!td_dtype_is_float(dtype)) {
        reader->largest[0] = td_dtype_highest(dtype);
        reader->largest[1] = -(uint64_t)td_dtype_lowest(dtype);
    }
}

static void store_bits(void *element, int64_t size, uint64_t bits)
{
    switch (size) {
    case 1: *(uint8_t *)element = (uint8_t)bits; break;
    case 2: *(uint16_t *)element = (uint16_t)bits; break;
    case 4: *(uint32_t *)element = (uint32_t)bits; break;
    default: *(uint64_t *)element = bits; break;
    }
}

/* Integers. */

static bool push_digit(uint64_t *magnitude, char digit)
{
    return !__builtin_mul_overflow(*magnitude, 10, magnitude) &&
           !__builtin_add_overflow(*magnitude, digit - '0', magnitude);
}

/* The exact value of digits such as 3.0 or 1.5E10, which a double could have rounded. */
static td_misfit whole_decimal(const char *digits, const char *end, uint64_t *magnitude)
{
    const char *exponent = digits;
    while (exponent < end && *exponent != 'e' && *exponent != 'E')
        exponent++;
    int64_t places = (int64_t)strspn(digits, "0123456789"); /* digits left before the point */
    if (exponent < end)
        places += td_max(-INT32_MAX, td_min(strtoll(exponent + 1, NULL, 10), INT32_MAX));

    for (; digits < exponent; digits++) {
        if (*digits == '.')
            continue;
        if (places-- <= 0) {
            if (*digits != '0')
                return TD_MISFIT_KIND;
        } else if (!push_digit(magnitude, *digits)) {
            return TD_MISFIT_RANGE;
        }
    }
    for (; places > 0 && *magnitude != 0; places--) {
        if (!push_digit(magnitude, '0'))
            return TD_MISFIT_RANGE;
    }
    return TD_FITS;
}

static td_misfit read_integer(const td_element_reader *reader, td_token token, const char **cursor,
                              uint64_t *bits)
{
    if (reader->guessing && token > (reader->dtype == TD_BOOL ? TD_TOKEN_BOOL : TD_TOKEN_INTEGER))
        return TD_MISFIT_KIND;

    bool negative = **cursor == '-';
    const char *at = *cursor + negative;
    uint64_t magnitude = 0;
    if (token == TD_TOKEN_INTEGER) {
        for (; td_is_digit(*at); at++) {
            if (!push_digit(&magnitude, *at))
                return TD_MISFIT_RANGE;
        }
        *cursor = at;
    } else if (token == TD_TOKEN_BOOL) {
        magnitude = *at == 't';
        *cursor = td_skip_token(at, reader->end);
    } else if (token == TD_TOKEN_DECIMAL) {
        *cursor = td_skip_token(at, reader->end);
        td_misfit misfit = whole_decimal(at, *cursor, &magnitude);
        if (misfit != TD_FITS)
            return misfit;
    } else {
        return TD_MISFIT_KIND;
    }
    /* A branch on the sign would mispredict. */
    *bits = (magnitude ^ -(uint64_t)negative) + negative;
    return magnitude <= reader->largest[negative] ? TD_FITS : TD_MISFIT_RANGE;
}

/* Floats. */

static uint64_t float_bits(td_dtype dtype, double value)
{
    switch (dtype) {
    case TD_FLOAT16: return td_f64_to_f16(value);
    case TD_BFLOAT16: return td_f64_to_bf16(value);
    case TD_FLOAT32: return td_bits_f32((float)value);
    default: return td_bits_f64(value);
    }
}

static double read_rounding(const char *text, int direction)
{
    int usual = fegetround();
    (void)fesetround(direction);
    double value = strtod(text, NULL);
    (void)fesetround(usual);
    return value;
}

/*
 * Rounding `nearest` again to 16 bits goes wrong only if it lies midway between two 16-bit floats
 * and its text does not. The double on the text's other side then breaks the tie the right way.
 */
static uint16_t round_to_half(td_dtype dtype, const char *text, double nearest)
{
    bool few_bits = (uint32_t)td_bits_f64(nearest) == 0 && nearest != 0;
    if (few_bits && float_bits(dtype, nextafter(nearest, -INFINITY)) !=
                        float_bits(dtype, nextafter(nearest, INFINITY))) {
        double below = read_rounding(text, FE_DOWNWARD);
        nearest = below != nearest ? below : read_rounding(text, FE_UPWARD);
    }
    return (uint16_t)float_bits(dtype, nearest);
}

static double word_value(const char *word)
{
    switch (*word) {
    case 't': return 1;
    case 'f': return 0;
    case 'I': return INFINITY;
    case '-': return -INFINITY;
    default: return NAN;
    }
}

static td_misfit read_float(const td_element_reader *reader, td_token token, const char **cursor,
                            uint64_t *bits)
{
    const char *text = *cursor;
    if (token != TD_TOKEN_DECIMAL && token != TD_TOKEN_INTEGER) {
        *bits = float_bits(reader->dtype, word_value(text));
        *cursor = td_skip_token(text, reader->end);
        return TD_FITS;
    }

    double value;
    if (reader->dtype == TD_FLOAT32) {
        float single;
        *cursor = td_text_to_f32(text, reader->end, &single);
        *bits = td_bits_f32(single);
        value = single;
    } else {
        *cursor = td_text_to_f64(text, reader->end, &value);
        *bits = td_bits_f64(value);
    }
    if (td_dtype_is_half(reader->dtype)) {
        uint16_t half = round_to_half(reader->dtype, text, value);
        *bits = half;
        value = reader->dtype == TD_FLOAT16 ? td_f16_to_f32(half) : td_bf16_to_f32(half);
    }
    return isinf(value) ? TD_MISFIT_RANGE : TD_FITS;
}

/* Integers and non-finite values may come as strings, which is how replies write them. */
static bool is_quoted_number(const td_element_reader *reader, td_token token, const char *text)
{
    return (token == TD_TOKEN_INTEGER || token == TD_TOKEN_NON_FINITE) &&
           *td_skip_token(text, reader->end) == '"';
}

static td_misfit read_element(td_element_reader *reader, const char **cursor, void *element)
{
    bool quoted = **cursor == '"';
    const char *at = *cursor + quoted;
    td_token token = td_token_at(at);
    if (quoted && !is_quoted_number(reader, token, at))
        return TD_MISFIT_STRING;
    if (token == TD_TOKEN_NONE)
        return TD_MISFIT_SYNTAX;
    if (token == TD_TOKEN_NULL && !reader->null_is_nan)
        return TD_MISFIT_NULL;
    reader->saw_float |= token != TD_TOKEN_BOOL && token != TD_TOKEN_INTEGER;

    uint64_t bits = 0;
    td_misfit misfit = td_dtype_is_float(reader->dtype) ? read_float(reader, token, &at, &bits)
                                                        : read_integer(reader, token, &at, &bits);
    if (misfit == TD_FITS) {
        store_bits(element, reader->size, bits);
        *cursor = at + quoted;
    }
    return misfit;
}

__attribute__((flatten)) td_misfit td_read_element(td_element_reader *reader, const char **cursor,
                                                   void *element)
{
    return read_element(reader, cursor, element);
}

__attribute__((flatten)) td_misfit td_read_elements(td_element_reader *reader, const char **cursor,
                                                    char *elements, int64_t most, int64_t *count)
{
    const char *at = *cursor;
    int64_t done = 0;
    td_misfit misfit;
    while ((misfit = read_element(reader, &at, elements + done * reader->size)) == TD_FITS &&
           ++done < most && *at == ',')
        at = td_skip_space(at + 1);
    *cursor = at;
    *count = done;
    return misfit;
}
