/* A summary of a CSV file's first rows, from which its delimiter and its header are found. */
#pragma once

#include "proto/csv/cell.h"

enum { TD_CSV_SAMPLE_ROWS = 32 };

typedef struct td_csv_row {
    td_csv_cursor start; /* after a comment's mark */
    td_csv_cursor next;
    int cells;
    int extent; /* up to the last cell that is not empty */
    int filled;
    int quoted; /* though no comma calls for it */
    int texts;
    int numbers;
    int bare_numbers; /* those with no quotes */
    int number_bytes;
    bool is_comment;
    bool follows_blank;
} td_csv_row;

/* It leaves out rows of empty cells, and each comment but the last of a run. */
typedef struct td_csv_sample {
    td_csv_row rows[TD_CSV_SAMPLE_ROWS];
    int count;
    td_csv_cursor rest;
    int cells;  /* in most rows of numbers; or 0, if no row has a number */
    int extent; /* the longest of those rows' */
} td_csv_sample;

/* With no delimiter in the cursor, this chooses one that is not in `excluded`. */
void td_csv_take_sample(td_csv_cursor cursor, const char *excluded, td_csv_sample *sample);

/* Whether the row has numbers, and as many cells as most such rows. */
static inline bool td_csv_is_typical(const td_csv_sample *sample, const td_csv_row *row)
{
    return !row->is_comment && row->numbers > 0 && row->cells == sample->cells;
}
