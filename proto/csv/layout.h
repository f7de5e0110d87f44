/* How a CSV file is laid out, as its first rows and the query's options show. */
#pragma once

#include "proto/csv/cell.h"
#include "proto/formats/wire.h"

enum { TD_CSV_LEFT_OUT = -1 };

/* The job owns the arrays, each of which has an item for each column of the file. */
typedef struct td_csv_layout {
    char delimiter;
    char decimal;          /* 0 until a number shows it */
    int width;             /* a row may go on with empty cells */
    int64_t header_line;   /* or 0 */
    int64_t header_height; /* in lines */
    int64_t first_line;    /* of the rows */
    bool has_row_labels;   /* in the first column, as pandas and R write them */
    bool *is_text;         /* going by the first rows */

    const char **names;
    int *slots; /* its place among the columns that are read, or TD_CSV_LEFT_OUT */
    int slot_count;
} td_csv_layout;

/*
 * Leaves the cursor at the first row, with its delimiter set. If it finds only rows of empty cells,
 * it passes those, and the width stays 0.
 */
TD_MUST_CHECK td_status td_csv_find_layout(td_job *job, const td_csv_options *options,
                                           td_csv_cursor *cursor, td_csv_layout *layout);
