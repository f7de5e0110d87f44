/* The errors for a row of CSV that cannot be read. Each names the place, and the way out. */
#pragma once

#include "proto/csv/part.h"

/* For a part that stopped at `line`, for any reason but TD_CSV_NEEDS_DECIMAL. */
TD_MUST_CHECK td_status td_csv_fail_row(td_job *job, const td_csv_part *part, int64_t line);

/* For the cell that stopped a part, if nothing tells a decimal mark from a thousands mark. */
TD_MUST_CHECK td_status td_csv_fail_unsure(td_job *job, const td_csv_part *part, int64_t line);
