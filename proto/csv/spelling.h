/*
 * The ways that a cell may spell a value, and their translation into JSON's one way. The cell must
 * be in a byte queue, since these read past it.
 */
#pragma once

#include "proto/csv/cell.h"

typedef struct td_csv_word {
    char text[16];
    double value;
    bool is_bool;
} td_csv_word;

/* NULL unless the cell is empty, or a word such as NA, inf or true. */
const td_csv_word *td_csv_find_word(const char *start, const char *end);

/* Enough for the largest float64 with no exponent, and hundreds of decimals. */
enum { TD_CSV_SPELLING_ROOM = 1024 };

/*
 * Writes a cell as a JSON scalar and a NUL, or returns false if it is text. An empty cell is NaN.
 * `decimal` is '.' or ','; the other may separate thousands, as may a space or an apostrophe.
 */
bool td_csv_respell(td_csv_cell cell, char decimal, char json[static TD_CSV_SPELLING_ROOM]);

/* Whether a text, such as ?, - or #DIV/0!, stands where a value should be, and so names nothing. */
bool td_csv_is_placeholder(td_csv_cell cell);

typedef enum td_csv_spelling {
    TD_CSV_TEXT,
    TD_CSV_MISSING,
    TD_CSV_UNMARKED,     /* a value with neither mark, such as 12, 1e3 or true */
    TD_CSV_WITH_POINT,   /* only a decimal point explains it: 1.5, or 1,234,567 */
    TD_CSV_WITH_COMMA,   /* only a decimal comma does */
    TD_CSV_EITHER_POINT, /* 1.234 */
    TD_CSV_EITHER_COMMA, /* 1,234 */
} td_csv_spelling;

td_csv_spelling td_csv_spelling_of(td_csv_cell cell);
