/* The names of a CSV file's columns, and the choice of those to read. */
#pragma once

#include "proto/csv/layout.h"

/* A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first. */
#define TD_CSV_FORMULA_STARTS "=+-@"

/* Whether a name, past any apostrophes, quotes and spaces, starts as a formula does. */
bool td_csv_needs_apostrophe(const char *name);

/*
 * Sets `names` and `has_row_labels`. A column with no name has its position. `header` may be NULL,
 * and with `starts_at_second` has no cell for the first column.
 */
TD_MUST_CHECK td_status td_csv_name_columns(td_job *job, const td_csv_cursor *header,
                                            bool starts_at_second, td_csv_layout *layout);

/* Sets the slots from ?columns=, or if that is NULL, to all the columns but any row labels. */
TD_MUST_CHECK td_status td_csv_pick_columns(td_job *job, const char *columns,
                                            td_csv_layout *layout);

/* Checks that the name of each column that is read can be a tensor's, and is its alone. */
TD_MUST_CHECK td_status td_csv_check_names(td_job *job, const td_csv_layout *layout);

/* A value for ?columns= that leaves out `column`, any row labels, and the columns of text. */
td_short_text td_csv_suggest_columns(const td_csv_layout *layout, int column);
