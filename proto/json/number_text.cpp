#include "proto/json/number_text.h"

#include <charconv>
#include <cmath>
#include <cstring>

#include <fast_float/fast_float.h>
#if __has_include(<dragonbox/dragonbox.h>)
#include <dragonbox/dragonbox.h>
#define TD_HAS_DRAGONBOX
#endif

namespace
{

constexpr int MOST_DIGITS = 17;

/* significand × 10^exponent, where the significand does not end with a zero. */
struct decimal {
    uint64_t significand;
    int exponent;
};

/* For a finite value above zero. */
template <typename Float> decimal shortest_decimal(Float value)
{
#ifdef TD_HAS_DRAGONBOX
    auto found = jkj::dragonbox::to_decimal(value, jkj::dragonbox::policy::sign::ignore);
    return {found.significand, found.exponent};
#else
    char text[TD_NUMBER_ROOM];
    char *end = std::to_chars(text, text + sizeof text, value, std::chars_format::scientific).ptr;
    decimal found = {0, 1};
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (*at != '.')
            found = {found.significand * 10 + (*at - '0'), found.exponent - 1};
    }
    int power = 0;
    std::from_chars(at + (at[1] == '+' ? 2 : 1), end, power);
    return {found.significand, found.exponent + power};
#endif
}

/* The digits of a value below 10^8, one a byte, leftmost first. All are divided out at once. */
uint64_t eight_digits(uint64_t value)
{
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    uint64_t fours = value / 10000 | (value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007F;
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (pairs * 103 >> 10) & 0x000F000F000F000F;
    return tens | (pairs - tens * 10) << 8;
}

/*
 * Writes the digits of a significand, and returns their count. Lengths vary from one float to the
 * next, so a loop over the digits would mispredict.
 */
int write_digits(uint64_t significand, char *text)
{
    constexpr uint64_t GROUP = 100000000;
    constexpr uint64_t ZEROS = 0x3030303030303030;
    int groups = 1 + (significand >= GROUP) + (significand >= GROUP * GROUP);
    uint64_t values[] = {significand / GROUP / GROUP, significand / GROUP % GROUP,
                         significand % GROUP};

    uint64_t leading = eight_digits(values[3 - groups]);
    int padding = __builtin_ctzll(leading) / 8;
    leading = (leading | ZEROS) >> padding * 8;
    std::memcpy(text, &leading, 8);
    int count = 8 - padding;
    for (int group = 4 - groups; group < 3; group++, count += 8) {
        uint64_t digits = eight_digits(values[group]) | ZEROS;
        std::memcpy(text + count, &digits, 8);
    }
    return count;
}

/* Plain from 1e-4 up to 1e16, as Python writes floats, and with an exponent otherwise. */
char *write_decimal(decimal number, char *text)
{
    char digits[2 * MOST_DIGITS] = {};
    int count = write_digits(number.significand, digits);
    int point = count + number.exponent;

    if (point < -3 || point > 16) {
        text[0] = digits[0];
        text[1] = '.';
        std::memcpy(text + 2, digits + 1, MOST_DIGITS);
        text += count + (count > 1);
        *text++ = 'e';
        return std::to_chars(text, text + 4, point - 1).ptr;
    }
    if (point <= 0) {
        std::memset(text, '0', 5);
        text[1] = '.';
        std::memcpy(text + 2 - point, digits, MOST_DIGITS);
        return text + 2 - point + count;
    }
    std::memcpy(text, digits, MOST_DIGITS);
    if (point >= count) {
        std::memset(text + count, '0', MOST_DIGITS);
        text[point] = '.';
        return text + point + 2;
    }
    text[point] = '.';
    std::memcpy(text + point + 1, digits + point, MOST_DIGITS);
    return text + count + 1;
}

template <typename Float> char *write_float(Float value, char *text)
{
    *text = '-';
    text += std::signbit(value);
    if (value != 0)
        return write_decimal(shortest_decimal(std::fabs(value)), text);
    std::memcpy(text, "0.0", 4);
    return text + 3;
}

} // namespace

const char *td_text_to_f32(const char *text, const char *end, float *value)
{
    return fast_float::from_chars(text, end, *value).ptr;
}

const char *td_text_to_f64(const char *text, const char *end, double *value)
{
    return fast_float::from_chars(text, end, *value).ptr;
}

char *td_f32_to_text(float value, char *text)
{
    return write_float(value, text);
}

char *td_f64_to_text(double value, char *text)
{
    return write_float(value, text);
}

char *td_i64_to_text(int64_t value, char *text)
{
    return std::to_chars(text, text + TD_NUMBER_ROOM, value).ptr;
}

char *td_u64_to_text(uint64_t value, char *text)
{
    return std::to_chars(text, text + TD_NUMBER_ROOM, value).ptr;
}
