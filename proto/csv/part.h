/*
 * Reads the rows of one part of a CSV file into scratch memory. A part starts at a line, and parts
 * share nothing, so a window's parts are read at once on the pool.
 */
#pragma once

#include "proto/csv/layout.h"
#include "proto/csv/plain.h"
#include "proto/json/element.h"

/* What a value is, where no dtype is stated. Each is a bit, so that a column has a set of them. */
enum {
    TD_CSV_BOOL = 1,
    TD_CSV_INTEGER = 2,
    TD_CSV_WIDE_INTEGER = 4, /* which float64 would round */
    TD_CSV_FLOAT = 8,
};

/* Why a part stopped. After any but the first, its cursor is at the row that was not read. */
typedef enum td_csv_stop {
    TD_CSV_FINISHED,
    TD_CSV_UNCLOSED,      /* a quoted cell goes on past the text */
    TD_CSV_MISQUOTED,     /* see TD_CSV_STRAY_QUOTE */
    TD_CSV_RAGGED,        /* `column` is how many cells the row has */
    TD_CSV_NEEDS_DECIMAL, /* a number has a point or a comma, and the layout has no `decimal` */
    TD_CSV_NOT_A_NUMBER,
    TD_CSV_NOT_AN_INTEGER,
    TD_CSV_OUT_OF_RANGE,
} td_csv_stop;

typedef struct td_csv_part {
    const td_csv_layout *layout;
    const td_wire *wire;
    td_csv_cursor cursor; /* its lines count from 0 */
    const char *limit;    /* no row starts here or later */
    char *scratch;

    /* Rows of a value and a kind for each slot. */
    td_csv_value *values;
    uint8_t *kinds;
    uint8_t *slot_kinds; /* those of all the rows, and perhaps the next, together */
    int32_t *lines;      /* of each row */
    int64_t row_count;
    const char *last_row;
    int64_t skipped_lines;
    int64_t first_blank_line; /* or -1 */

    td_csv_stop stop;
    int column; /* and the cell, at fault */
    td_csv_cell cell;

    td_element_reader elements; /* private */
} td_csv_part;

/* Whether the row's first cell is a word such as Total, as a spreadsheet's last row may have. */
bool td_csv_is_total(td_csv_cursor row);

/* How much scratch memory a part needs, once its first four members are set. */
size_t td_csv_part_bytes(const td_csv_part *self);

/* Reads from the cursor to the limit. It may be called again with the cursor further on. */
void td_csv_part_read(td_csv_part *self);
