#include "proto/csv/sample.h"

#include "core/base/checked.h"
#include "proto/csv/spelling.h"

#include <string.h>

/* Long rows say enough sooner. */
enum { FEWEST_ROWS = 8, ENOUGH_BYTES = 1 << 10 };

static bool summarise_row(td_csv_cursor *cursor, td_csv_row *row)
{
    *row = (td_csv_row){.is_comment = td_csv_is_comment(cursor->at)};
    cursor->at += row->is_comment;
    row->start = *cursor;
    td_csv_step step = TD_CSV_NEXT_CELL;
    while (step == TD_CSV_NEXT_CELL) {
        td_csv_cell cell;
        step = td_csv_take_cell(cursor, &cell);
        row->cells++;
        row->quoted += cell.is_quoted && !memchr(cell.start, ',', (size_t)(cell.end - cell.start));
        if (td_csv_is_empty(cell))
            continue;
        row->extent = row->cells;
        row->filled++;
        td_csv_spelling spelling = td_csv_spelling_of(cell);
        row->texts += spelling == TD_CSV_TEXT;
        if (spelling >= TD_CSV_UNMARKED) {
            row->numbers++;
            row->bare_numbers += !cell.is_quoted;
            row->number_bytes += (int)(cell.end - cell.start) + 1;
        }
    }
    if (row->is_comment) { /* its quotes mean nothing */
        *cursor = row->start;
        td_csv_skip_line(cursor);
    }
    row->next = *cursor;
    return step == TD_CSV_NEXT_ROW || row->is_comment;
}

/* A tie goes to the later row, since titles come first. */
static void find_typical_rows(td_csv_sample *sample)
{
    int most = 0;
    for (const td_csv_row *row = sample->rows; row < sample->rows + sample->count; row++) {
        int alike = 0;
        for (const td_csv_row *other = sample->rows; other <= row; other++)
            alike += !other->is_comment && other->numbers > 0 && other->cells == row->cells;
        if (alike >= most && !row->is_comment && row->numbers > 0) {
            most = alike;
            sample->cells = row->cells;
        }
    }
    for (const td_csv_row *row = sample->rows; row < sample->rows + sample->count; row++) {
        if (td_csv_is_typical(sample, row))
            sample->extent = (int)td_max(sample->extent, row->extent);
    }
}

static void summarise(td_csv_cursor cursor, td_csv_sample *sample)
{
    sample->count = sample->cells = sample->extent = 0;
    sample->rest = cursor;
    bool follows_blank = false;
    int64_t bytes_of_numbers = 0;
    td_csv_row row;
    while (cursor.at < cursor.end && sample->count < TD_CSV_SAMPLE_ROWS &&
           (sample->count < FEWEST_ROWS || bytes_of_numbers < ENOUGH_BYTES) &&
           summarise_row(&cursor, &row)) {
        sample->rest = cursor;
        row.follows_blank = follows_blank;
        follows_blank = row.filled == 0 && !(row.cells == 1 && row.quoted == 1);
        if (follows_blank)
            continue;
        if (row.is_comment && sample->count > 0 && sample->rows[sample->count - 1].is_comment)
            sample->count--;
        sample->rows[sample->count++] = row;
        bytes_of_numbers += row.is_comment ? 0 : row.number_bytes;
    }
    find_typical_rows(sample);
}

/* Whether a row of texts leads the rows of numbers, and has as many cells. */
static bool has_fitting_header(const td_csv_sample *sample)
{
    bool fits = false;
    const td_csv_row *end = sample->rows + sample->count;
    for (const td_csv_row *row = sample->rows; row < end && !td_csv_is_typical(sample, row);
         row++) {
        if (!row->is_comment)
            fits = row->cells == sample->cells && (fits || row->texts > 1);
    }
    return fits;
}

/*
 * How much of the text a delimiter explains as rows of numbers. A header that fits counts for more,
 * since dates and lists in a column of text hold numbers too; but any title fits blanks by chance.
 */
static int64_t score(const td_csv_sample *sample)
{
    int64_t bytes = 0;
    for (const td_csv_row *row = sample->rows; row < sample->rows + sample->count; row++)
        bytes += td_csv_is_typical(sample, row) && row->cells > 1 ? row->number_bytes : 0;
    return sample->rest.delimiter != ' ' && has_fitting_header(sample) ? bytes + INT32_MAX : bytes;
}

/*
 * If none explains anything, the first that is allowed stands, as for a file of one column. Blanks
 * explain all that tabs do, and would also split names, so tabs come first.
 */
void td_csv_take_sample(td_csv_cursor cursor, const char *excluded, td_csv_sample *sample)
{
    const char stated[] = {cursor.delimiter, '\0'};
    int64_t best = -1;
    for (const char *next = *stated ? stated : ",;\t| "; *next; next++) {
        bool is_absent = best >= 0 && !memchr(cursor.at, *next, (size_t)(cursor.end - cursor.at));
        bool is_covered = *next == ' ' && best > 0 && sample->rest.delimiter == '\t';
        if (is_absent || is_covered || (!*stated && strchr(excluded, *next)))
            continue;
        td_csv_sample other;
        cursor.delimiter = *next;
        summarise(cursor, &other);
        if (score(&other) > best) {
            best = score(&other);
            *sample = other;
        }
    }
}
