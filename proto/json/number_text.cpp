#include "proto/json/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include <dragonbox/dragonbox.h>
#include <fast_float/fast_float.h>

namespace
{

/* significand × 10^exponent. */
struct decimal {
    uint64_t significand;
    int exponent;
};

/* For a finite value above zero. */
template <typename Float> decimal shortest_decimal(Float value)
{
    namespace policy = jkj::dragonbox::policy;
    auto found =
        jkj::dragonbox::to_decimal(value, policy::sign::ignore, policy::trailing_zero::ignore);
    return {found.significand, found.exponent};
}

constexpr auto POWERS_OF_TEN = [] {
    std::array<uint64_t, 19> powers = {1};
    for (size_t i = 1; i < powers.size(); i++)
        powers[i] = powers[i - 1] * 10;
    return powers;
}();

int count_digits(uint64_t value)
{
    int nearly = (64 - __builtin_clzll(value)) * 1233 >> 12; /* bits × log10(2) */
    return nearly + (value >= POWERS_OF_TEN[nearly]);
}

constexpr uint64_t ZEROS = 0x3030303030303030;

/* The eight digits of a value below 10^8, leftmost in the low byte, computed by SWAR division. */
uint64_t eight_digits(uint64_t value)
{
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    uint64_t fours = value / 10000 | (value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007F;
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (pairs * 103 >> 10) & 0x000F000F000F000F;
    return tens | (pairs - tens * 10) << 8 | ZEROS;
}

/*
 * A significand as 17 characters, padded with zeros on the right. They are made and written at a
 * fixed width, since lengths vary from one float to the next and a loop would mispredict.
 */
struct digits {
    char first;
    unsigned __int128 rest;
    int count; /* up to the last that is not 0 */
    int point; /* how many come before the decimal point */
};

/* How many of eight digits remain after dropping trailing zeros. */
int significant(uint64_t eight)
{
    return (70 - __builtin_clzll((eight ^ ZEROS) << 1 | 1)) / 8;
}

template <typename Float> digits digits_of(decimal number)
{
    constexpr int WIDTH = std::numeric_limits<Float>::max_digits10; /* 9 or 17 */
    constexpr uint64_t GROUP = POWERS_OF_TEN[8];
    int count = count_digits(number.significand);
    uint64_t padded = number.significand * POWERS_OF_TEN[WIDTH - count];
    uint64_t high = WIDTH > 9 ? padded / GROUP : padded;
    uint64_t middle = eight_digits(high % GROUP);
    uint64_t low = eight_digits(WIDTH > 9 ? padded % GROUP : 0);
    return {char('0' + high / GROUP), middle | (unsigned __int128)low << 64,
            low != ZEROS ? 9 + significant(low) : 1 + significant(middle), count + number.exponent};
}

void store(char *text, char first, unsigned __int128 rest)
{
    *text = first;
    std::memcpy(text + 1, &rest, sizeof rest);
}

/* Plain from 1e-4 up to 1e16, as Python writes floats, and with an exponent otherwise. */
char *lay_out(digits all, char *text)
{
    int point = all.point;
    if (point < -3 || point > 16) {
        *text = all.first;
        store(text + 1, '.', all.rest);
        text += all.count + (all.count > 1);
        *text++ = 'e';
        return std::to_chars(text, text + 4, point - 1).ptr;
    }

    /* Branch-free, since whether a number is below 1 is unpredictable. */
    int zeros = std::max(1 - point, 0);
    int whole = point + zeros;
    unsigned __int128 fraction = all.rest >> (whole - 1) * 8;
    std::copy_n("0.000000", 8, text);
    store(text + zeros + (zeros > 0), all.first, all.rest);
    int unused = TD_NUMBER_ROOM / 2 - 1; /* past any number that needs no second store */
    store(text + whole + (unused & -int(zeros > 0)), '.', fraction);
    return text + std::max(all.count + zeros, whole + 1) + 1;
}

/* Signs are unpredictable, so neither of these two branches on one. */

template <typename Float> char *write_float(Float value, char *text)
{
    *text = '-';
    text += std::signbit(value);
    if (value == 0)
        return stpcpy(text, "0.0");
    return lay_out(digits_of<Float>(shortest_decimal(std::fabs(value))), text);
}

template <typename Float> const char *read_float(const char *text, const char *end, Float *value)
{
    bool negative = *text == '-';
    Float magnitude = 0;
    const char *stop = fast_float::from_chars(text + negative, end, magnitude).ptr;
    *value = std::copysign(magnitude, Float(-int(negative)));
    return stop;
}

} // namespace

const char *td_text_to_f32(const char *text, const char *end, float *value)
{
    return read_float(text, end, value);
}

const char *td_text_to_f64(const char *text, const char *end, double *value)
{
    return read_float(text, end, value);
}

bool td_digits_to_f64(bool is_negative, uint64_t digits, int exponent, double *value)
{
    auto binary = fast_float::compute_float<fast_float::binary_format<double>>(exponent, digits);
    fast_float::to_float(is_negative, binary, *value);
    return binary.power2 >= 0;
}

[[gnu::flatten]] char *td_f32_to_text(float value, char *text)
{
    return write_float(value, text);
}

[[gnu::flatten]] char *td_f64_to_text(double value, char *text)
{
    return write_float(value, text);
}

char *td_i64_to_text(int64_t value, char *text)
{
    *text = '-';
    return td_u64_to_text(value < 0 ? -uint64_t(value) : value, text + (value < 0));
}

char *td_u64_to_text(uint64_t value, char *text)
{
    return std::to_chars(text, text + TD_NUMBER_ROOM - 1, value).ptr;
}
