/* Exact conversions between numbers and decimal text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Each reads the number that starts at `text`, rounding once, and returns where it stops. Overflow
 * gives an infinity, and underflow a zero.
 */
const char *td_text_to_f32(const char *text, const char *end, float *value);
const char *td_text_to_f64(const char *text, const char *end, double *value);

/* Rounds ±digits × 10^exponent once. In a few hard cases it returns false, and the text is needed.
 */
bool td_digits_to_f64(bool is_negative, uint64_t digits, int exponent, double *value);

/* The functions below may overwrite this many bytes, even past the end that they return. */
enum { TD_NUMBER_ROOM = 48 };

/* A finite float, in the fewest digits that read back to it, and with a point or an exponent. */
char *td_f32_to_text(float value, char *text);
char *td_f64_to_text(double value, char *text);

char *td_i64_to_text(int64_t value, char *text);
char *td_u64_to_text(uint64_t value, char *text);

#ifdef __cplusplus
}
#endif
