/* The tensors that a CSV file's rows are added to: one matrix, or a vector for each column. */
#pragma once

#include "proto/csv/part.h"
#include "proto/formats/contents.h"

typedef struct td_csv_table td_csv_table;

/* The job owns it. It borrows the layout and the wire. */
TD_MUST_CHECK td_status td_csv_table_new(td_job *job, const td_csv_layout *layout,
                                         const td_wire *wire, bool is_matrix, td_csv_table **table);

int64_t td_csv_table_rows(const td_csv_table *self);

/* Makes room for `rows` in all, and for the `expected` ones too if memory is not short. */
TD_MUST_CHECK td_status td_csv_table_reserve(td_csv_table *self, int64_t rows, int64_t expected);

/* Adds a part's rows, for which there must be room. The part began at `line`. */
TD_MUST_CHECK td_status td_csv_table_add(td_csv_table *self, const td_csv_part *part, int64_t line);

TD_MUST_CHECK td_status td_csv_table_finish(td_csv_table *self, td_body_contents *contents);
