/*
 * The quick way to read most cells. Their ends are found 64 bytes at a time, and their digits are
 * converted eight at a time, so no branch depends on a number's length, and no cell waits for the
 * one before it. All of this may read TD_BYTE_QUEUE_SLACK bytes past the text.
 */
#pragma once

#include "proto/csv/cell.h"
#include "proto/json/number_text.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Finding the ends of cells. */

typedef char td_csv_bytes __attribute__((vector_size(16)));

/* Knows nothing of quotes. */
typedef struct td_csv_scanner {
    td_csv_bytes delimiter; /* in every byte */
    const char *block;
    uint64_t ends; /* a bit for each delimiter or line end in the block that is still to come */
} td_csv_scanner;

/* A bit for each byte that is all ones. */
static inline uint64_t td_csv_bits_of(td_csv_bytes bytes)
{
#ifdef __SSE2__
    return (uint64_t)_mm_movemask_epi8((__m128i)bytes);
#else
    const uint64_t places = 0x8040201008040201;
    const uint64_t sum = 0x0101010101010101;
    uint64_t halves[2];
    memcpy(halves, &bytes, sizeof halves);
    return (halves[0] & places) * sum >> 56 | (halves[1] & places) * sum >> 56 << 8;
#endif
}

static inline void td_csv_scan_from(td_csv_scanner *scanner, const char *at)
{
    scanner->block = at;
    scanner->ends = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < 64; i += sizeof(td_csv_bytes)) {
        td_csv_bytes bytes;
        memcpy(&bytes, at + i, sizeof bytes);
        bytes = (td_csv_bytes)((bytes == scanner->delimiter) | (bytes == '\n') | (bytes == '\r'));
        scanner->ends |= td_csv_bits_of(bytes) << i;
    }
}

static inline const char *td_csv_next_end(td_csv_scanner *scanner)
{
    while (scanner->ends == 0)
        td_csv_scan_from(scanner, scanner->block + 64);
    const char *end = scanner->block + __builtin_ctzll(scanner->ends);
    scanner->ends &= scanner->ends - 1;
    return end;
}

/* Digits. A word has eight characters less '0', the first in its low byte. */

static inline uint64_t td_csv_word_at(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word ^ 0x3030303030303030;
}

/* The top bit of each byte that is no digit, and perhaps of some after the first of those. */
static inline uint64_t td_csv_non_digits(uint64_t word)
{
    return (word | (word + 0x7676767676767676)) & 0x8080808080808080;
}

/* The value of the first 0 to 8 digits. Any that is not one leaves a bit in `faults`. */
static inline uint64_t td_csv_value_of(uint64_t word, int64_t count, uint64_t *faults)
{
    word = word << (32 - 4 * count) << (32 - 4 * count);
    *faults |= td_csv_non_digits(word);
    word = (word * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
    return word * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* Numbers. */

typedef enum td_csv_plain {
    TD_CSV_NOT_PLAIN,
    TD_CSV_PLAIN_INTEGER,
    TD_CSV_PLAIN_FLOAT
} td_csv_plain;

typedef union td_csv_value {
    int64_t integer;
    double real;
    char element[8]; /* of a stated dtype */
} td_csv_value;

/* Takes a last "e-05" or the like off the length, and returns its value. */
static inline int td_csv_take_exponent(const char *text, int64_t *length)
{
    const char *at = text + *length - strlen("e-05");
    unsigned tens = (unsigned)(at[2] - '0');
    unsigned ones = (unsigned)(at[3] - '0');
    if ((at[0] | ' ') != 'e' || (at[1] != '-' && at[1] != '+') || tens > 9 || ones > 9)
        return 0;
    *length = at - text;
    return (at[1] == '-' ? -1 : 1) * (int)(10 * tens + ones);
}

/*
 * Reads an integer of up to 8 digits, other than -0, or a decimal of up to 19 with its mark among
 * the first 8 characters. Floats are rounded correctly. The byte after the cell must be no digit.
 */
__attribute__((always_inline)) static inline td_csv_plain
td_csv_read_plain(const char *start, const char *end, char decimal, td_csv_value *value)
{
    static const uint64_t powers[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    static const double divisors[][2] = {{1, -1},     {1e1, -1e1}, {1e2, -1e2}, {1e3, -1e3},
                                         {1e4, -1e4}, {1e5, -1e5}, {1e6, -1e6}};
    const char *at = start + (*start == '-');
    uint64_t sign = (uint64_t)(at - start); /* GCC would spill a bool, and stall to reload it */
    int64_t length = end - at;
    uint64_t word = td_csv_word_at(at);
    uint64_t others = td_csv_non_digits(word);
    int64_t whole = others ? __builtin_ctzll(others) / 8 : 8; /* how many digits come first */
    uint64_t faults = 0;
    if (whole == 0)
        return TD_CSV_NOT_PLAIN;
    if (whole == length) {
        uint64_t magnitude = td_csv_value_of(word, length, &faults);
        value->integer = (int64_t)((magnitude ^ -sign) + sign);
        return magnitude < sign ? TD_CSV_NOT_PLAIN : TD_CSV_PLAIN_INTEGER;
    }
    if (whole == 8 || at[whole] != decimal || !decimal || whole + 1 == length)
        return TD_CSV_NOT_PLAIN;

    uint64_t before_mark = (UINT64_C(1) << 8 * whole) - 1;
    word = (word & before_mark) | (word >> 8 & ~before_mark);
    if (length <= 8) { /* both are exact, so the quotient is rounded once */
        value->real = (double)(int64_t)td_csv_value_of(word, length - 1, &faults) /
                      divisors[length - 1 - whole][sign];
        return faults ? TD_CSV_NOT_PLAIN : TD_CSV_PLAIN_FLOAT;
    }

    int exponent = td_csv_take_exponent(at, &length);
    if (length < 8 || length > 24 || whole + 1 == length)
        return TD_CSV_NOT_PLAIN;
    int64_t third = length > 16 ? length - 16 : 0;
    int64_t second = length - 8 - third;
    uint64_t digits = td_csv_value_of(word, 7, &faults) * powers[second] +
                      td_csv_value_of(td_csv_word_at(at + 8), second, &faults);
    faults |= __builtin_mul_overflow(digits, powers[third], &digits);
    uint64_t last = td_csv_value_of(td_csv_word_at(at + 16), third, &faults);
    faults |= __builtin_add_overflow(digits, last, &digits);
    exponent -= (int)(length - 1 - whole);
    return !faults && td_digits_to_f64(sign, digits, exponent, &value->real) ? TD_CSV_PLAIN_FLOAT
                                                                             : TD_CSV_NOT_PLAIN;
}
