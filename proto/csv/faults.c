#include "proto/csv/faults.h"

#include "core/base/checked.h"
#include "proto/csv/columns.h"
#include "proto/csv/spelling.h"

#include <inttypes.h>

enum { QUOTED_BYTES = 48 };

/* Puts the line, the column and the cell before `problem`, which completes the sentence. */
static td_status fail_cell(td_job *job, const td_csv_part *part, int64_t line, const char *problem)
{
    if (!problem)
        return TD_OUT_OF_MEMORY;
    int64_t length = part->cell.end - part->cell.start;
    return td_fail(&job->error, TD_INVALID_VALUE, "line %" PRId64 ", column '%.100s': '%.*s%s' %s",
                   line, part->layout->names[part->column], (int)td_min(length, QUOTED_BYTES),
                   part->cell.start, length > QUOTED_BYTES ? "..." : "", problem);
}

/* A fault in the first rows may mean that the table was not found. */
static const char *hint_for(const td_csv_layout *layout, int64_t line)
{
    enum { FIRST_ROWS = 8 };
    if (line == layout->first_line && !layout->header_line)
        return "; if this line is a header, add ?header=true, and if a title, ?skip= its lines";
    return line < layout->first_line + FIRST_ROWS
               ? "; if the table starts lower down, ?skip= the lines above it"
               : "";
}

static const char *hint_for_length(const td_csv_layout *layout, int cells, int64_t line)
{
    if (layout->width <= 2 && cells <= 2 && layout->delimiter == ',')
        return "; for one column with decimal commas, add ?decimal=comma";
    if (!layout->header_line && cells > layout->width && line > layout->first_line)
        return "; if the first rows end with empty cells, read those too, with ?columns=0:";
    return hint_for(layout, line);
}

static const char *explain_text(td_job *job, const td_csv_part *part, int64_t line)
{
    const td_csv_layout *layout = part->layout;
    if (td_csv_spelling_of(part->cell) != TD_CSV_TEXT)
        return layout->decimal == '.'
                   ? "has a decimal comma, but the file is read with decimal points; make its "
                     "numbers agree, or add ?decimal=comma"
                   : "has a decimal point, but the file is read with decimal commas; make its "
                     "numbers agree, or add ?decimal=point";
    if (part->column == 0 && !layout->is_text[0] && td_csv_is_total(part->cursor))
        return "is not a number; to leave out rows of totals, add ?total=skip";
    td_short_text others = td_csv_suggest_columns(layout, part->column);
    if (layout->is_text[part->column])
        return td_job_format(job,
                             "is not a number; pick the other columns by name or position, as with "
                             "?columns=%s",
                             others.text);
    return td_job_format(job, "is not a number; correct it, empty it for NaN%s%s%s",
                         *others.text ? ", or leave the column out with ?columns=" : "",
                         others.text, hint_for(layout, line));
}

static const char *explain_range(td_job *job, const td_csv_part *part)
{
    if (part->wire->states_dtype)
        return td_job_format(
            job, "is out of range for %s; state a wider ?dtype=", td_dtype_name(part->wire->dtype));
    return "is out of range; an integer beyond int64 needs ?dtype=uint64 or ?dtype=float64";
}

td_status td_csv_fail_row(td_job *job, const td_csv_part *part, int64_t line)
{
    const td_csv_layout *layout = part->layout;
    switch (part->stop) {
    case TD_CSV_RAGGED:
        return td_fail(&job->error, TD_INVALID_SHAPE,
                       "line %" PRId64 " has %d cell%s, but the table has %d column%s; give each "
                       "row a cell for each column, and quote any that holds the delimiter%s",
                       line, part->column, part->column == 1 ? "" : "s", layout->width,
                       layout->width == 1 ? "" : "s", hint_for_length(layout, part->column, line));
    case TD_CSV_NOT_A_NUMBER: return fail_cell(job, part, line, explain_text(job, part, line));
    case TD_CSV_OUT_OF_RANGE: return fail_cell(job, part, line, explain_range(job, part));
    case TD_CSV_NOT_AN_INTEGER:
        return fail_cell(job, part, line,
                         td_job_format(job,
                                       "is not an integer, as needed for %s; state a float ?dtype=",
                                       td_dtype_name(part->wire->dtype)));
    default:
        return td_fail(&job->error, TD_INVALID_VALUE,
                       "line %" PRId64 ", column %d: a quote opens the cell, but none closes it; "
                       "close it, and double any quote inside",
                       line, part->column);
    }
}

td_status td_csv_fail_unsure(td_job *job, const td_csv_part *part, int64_t line)
{
    td_status status = fail_cell(job, part, line,
                                 "could have a decimal mark or a thousands mark; say which the "
                                 "decimal mark is, with ?decimal=point or ?decimal=comma");
    job->error.param = "decimal";
    return status;
}
