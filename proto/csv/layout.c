/*
 * A header is known by having text where the rows below have numbers, and what is above it is a
 * title. Where a row could be either a header or data, nothing is guessed.
 */
#include "proto/csv/layout.h"

#include "core/base/checked.h"
#include "proto/csv/columns.h"
#include "proto/csv/sample.h"
#include "proto/csv/spelling.h"
#include "proto/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct csv_survey {
    td_job *job;
    const td_csv_options *options;
    td_csv_sample sample;
    const td_csv_row *end; /* of the sample's rows */
    int *balance;          /* for each column of the typical rows: its numbers, less its texts */
} csv_survey;

static const td_csv_row *next_row(const csv_survey *self, const td_csv_row *row)
{
    do
        row++;
    while (row < self->end && row->is_comment);
    return row < self->end ? row : NULL;
}

static td_csv_cell next_cell(td_csv_cursor *cursor)
{
    td_csv_cell cell;
    td_csv_take_cell(cursor, &cell);
    return cell;
}

static void weigh_columns(csv_survey *self)
{
    for (const td_csv_row *row = self->sample.rows; row < self->end; row++) {
        td_csv_cursor cursor = row->start;
        for (int i = 0; i < row->cells && td_csv_is_typical(&self->sample, row); i++) {
            td_csv_spelling spelling = td_csv_spelling_of(next_cell(&cursor));
            self->balance[i] += (spelling >= TD_CSV_UNMARKED) - (spelling == TD_CSV_TEXT);
        }
    }
}

/* Counts a row's names in columns of numbers. A short row may lack the column of row labels. */
static int count_names(const csv_survey *self, const td_csv_row *row)
{
    int shift = row->cells == self->sample.cells - 1 && row->numbers == 0;
    int names = 0;
    td_csv_cursor cursor = row->start;
    for (int i = 0; i < td_min(row->cells, self->sample.cells); i++) {
        td_csv_cell cell = next_cell(&cursor);
        bool is_name = td_csv_spelling_of(cell) == TD_CSV_TEXT && !td_csv_is_placeholder(cell);
        names += is_name && (self->balance[i] >= 0 || self->balance[i + shift] >= 0);
    }
    return names;
}

/* A header of numbers. */

typedef struct csv_count {
    int64_t first;
    int length; /* 0 unless the row's numbers are bare integers that go up by one */
    int integers;
    int rises; /* integers that are greater than the one before */
} csv_count;

static csv_count count_in(const td_csv_row *row)
{
    csv_count count = {0};
    bool counts_up = true;
    int64_t last = INT64_MAX;
    td_csv_cursor cursor = row->start;
    for (int i = 0; i < row->cells; i++) {
        td_csv_cell cell = next_cell(&cursor);
        if (td_csv_spelling_of(cell) < TD_CSV_UNMARKED)
            continue;
        char *end = NULL;
        int64_t value = td_max(-1, td_min(strtoll(cell.start, &end, 10), INT32_MAX));
        count.first = count.integers == 0 ? value : count.first;
        counts_up &= end == cell.end && value == count.first + count.integers;
        count.integers += end == cell.end;
        count.rises += end == cell.end && value > last;
        last = value;
    }
    count.length = counts_up ? count.integers : 0;
    return count;
}

static td_status fail_unsure(const csv_survey *self, const td_csv_row *row)
{
    return td_fail_param(&self->job->error, TD_INVALID_VALUE, "header",
                         "line %" PRId64 " could be a header or a row of data; add ?header=true or "
                         "?header=false",
                         row->start.line);
}

/* Whether the row's first cell is its only empty one, and the only one in the first column. */
static bool has_empty_corner(const csv_survey *self, const td_csv_row *row)
{
    for (const td_csv_row *each = row; each; each = next_row(self, each)) {
        td_csv_cursor cursor = each->start;
        if (td_csv_is_empty(next_cell(&cursor)) != (each == row))
            return false;
    }
    return row->numbers > 0 && row->numbers == row->extent - 1;
}

/* pandas numbers its columns from 0 by default, years often head columns, and R quotes names. */
static td_status judge_numbers(const csv_survey *self, const td_csv_row *row, bool *is_header)
{
    enum { FIRST_YEAR = 1800, LAST_YEAR = 2200, FEWEST_TO_TELL = 3 };
    const td_csv_row *below = next_row(self, row);
    *is_header = below && row->quoted == row->cells && below->bare_numbers > 0;
    if (!below || *is_header)
        return TD_OK;

    csv_count count = count_in(row);
    csv_count next = count_in(below);
    bool has_fractions_below = next.integers == 0 && below->numbers > 0;
    bool are_years = count.length > 1 && count.first >= FIRST_YEAR && count.first <= LAST_YEAR;
    if (!are_years && (count.length == 0 || count.first != 0)) {
        /* Any numbers may head a pivot table, or measurements at several doses or wavelengths. */
        bool is_scale = row->numbers >= FEWEST_TO_TELL && count.integers == row->numbers &&
                        count.rises == row->numbers - 1 && has_fractions_below;
        return is_scale || has_empty_corner(self, row) ? fail_unsure(self, row) : TD_OK;
    }
    td_csv_cursor cursor = row->start;
    td_csv_cursor cursor_below = below->start;
    bool has_index =
        td_csv_is_empty(next_cell(&cursor)) && !td_csv_is_empty(next_cell(&cursor_below));
    *is_header = has_index || (has_fractions_below && count.length >= FEWEST_TO_TELL);

    bool counts_on = next.length > 0 && next.first == count.first + count.length;
    bool is_unlikely_data =
        are_years || next.integers < below->numbers || count.length >= FEWEST_TO_TELL;
    return !*is_header && is_unlikely_data && !counts_on ? fail_unsure(self, row) : TD_OK;
}

/* A header of text. */

/* Whether the row above is the likelier header, which leaves this one for the reader to refuse. */
static bool is_below_header(const csv_survey *self, const td_csv_row *row)
{
    const td_csv_row *above = row - 1;
    if (above->is_comment || above->cells < td_max(row->cells, self->sample.extent))
        return false;
    if (row->bare_numbers > 0 && above->numbers == 0 && above->extent > 1 &&
        above->filled + 1 >= row->filled)
        return true; /* a column of row labels has no name */
    const td_csv_row *below = next_row(self, row);
    bool is_set_apart = row->follows_blank && !(below && below->follows_blank);
    return !is_set_apart && above->filled >= row->filled;
}

/* The last row with names that comes before the rows of numbers; or NULL. */
static const td_csv_row *find_names(const csv_survey *self)
{
    const td_csv_row *found = NULL;
    for (const td_csv_row *row = self->sample.rows; row < self->end; row++) {
        if (row->is_comment) {
            bool fits = row->cells == self->sample.cells && row->numbers == 0;
            found = fits && (!found || found->is_comment) ? row : found;
            continue;
        }
        int names = self->sample.cells > 0 ? count_names(self, row) : row->texts;
        if (row->cells >= self->sample.extent && row->numbers > names)
            break;
        if (names > 0 && (self->sample.cells > 0 || !found || row->filled > found->filled))
            found = row;
    }
    while (found && found > self->sample.rows && is_below_header(self, found))
        found--;
    return found;
}

/* R's write.table leaves out the name of the column of row labels, and pandas leaves a blank. */
static bool lacks_only_row_labels(const csv_survey *self, const td_csv_row *row)
{
    const td_csv_row *below = next_row(self, row);
    if (!below || row->cells != self->sample.cells - 1 || row->numbers > row->quoted)
        return false;
    td_csv_cursor cursor = below->start;
    bool could_split_number = cursor.delimiter == ',' || cursor.delimiter == ' ';
    bool counts_from_zero =
        *row->start.at == ' ' && cursor.delimiter == ' ' && strncmp(cursor.at, "0 ", 2) == 0;
    return next_cell(&cursor).is_quoted || counts_from_zero || self->balance[0] < 0 ||
           (!could_split_number && row->cells > 1);
}

/* A short header must not pass for a title: the rows may have been cut at decimal commas. */
static td_status judge_names(const csv_survey *self, const td_csv_row *row, bool *is_header)
{
    int extent = self->sample.extent;
    if (row->cells >= extent) {
        bool is_stated = self->options->header == TD_CSV_YES;
        *is_header = row->extent > 1 || extent <= 1 || is_stated;
        bool has_fraction = row->numbers > td_max(row->quoted, count_in(row).integers);
        return has_fraction && !is_stated ? fail_unsure(self, row) : TD_OK;
    }
    *is_header = lacks_only_row_labels(self, row);
    if (*is_header || row->numbers > 0 || (row->filled == 1 && extent > 2))
        return TD_OK;
    return td_fail(&self->job->error, TD_INVALID_SHAPE,
                   "line %" PRId64 " names %d of the %d columns below it; if it is a title, add "
                   "?skip=%" PRId64 ", and if the file has one column with decimal commas, add "
                   "?decimal=comma",
                   row->start.line, row->cells, extent, row->next.line - 1);
}

/* A narrower table above the one that was found must not pass for its title. */
static td_status check_title(const csv_survey *self, const td_csv_row *names)
{
    for (const td_csv_row *row = self->sample.rows; row < names; row++) {
        if (!row->is_comment && row->numbers > 1 && row->texts == 0)
            return td_fail_param(&self->job->error, TD_INVALID_SHAPE, "skip",
                                 "line %" PRId64 " is a row of numbers, but a wider table starts "
                                 "at line %" PRId64 "; send each table by itself, or add "
                                 "?skip=%" PRId64 " to read only that one",
                                 row->start.line, names->start.line, names->start.line - 1);
    }
    return TD_OK;
}

/* Sets the header, if there is one, and moves the cursor to the row after it or any title. */
static td_status find_header(const csv_survey *self, td_csv_cursor *cursor,
                             const td_csv_row **header)
{
    const td_csv_row *first = self->sample.rows;
    first = first->is_comment ? next_row(self, first) : first;
    *cursor = (first ? first : self->end - 1)->start;
    if (!first)
        td_csv_skip_line(cursor);
    if (!first || self->options->header == TD_CSV_NO)
        return TD_OK;

    bool is_header = false;
    const td_csv_row *row = find_names(self);
    if (row) {
        TD_TRY(check_title(self, row));
        TD_TRY(judge_names(self, row, &is_header));
        *cursor = row->next.at > cursor->at ? row->next : *cursor;
    }
    if (!is_header) {
        row = row ? next_row(self, row) : first;
        is_header = row && self->options->header == TD_CSV_YES;
        if (row && !is_header)
            TD_TRY(judge_numbers(self, row, &is_header));
        *cursor = is_header ? row->next : *cursor;
    }
    *header = is_header ? row : NULL;
    return TD_OK;
}

/* The whole layout. */

/* Excel takes the delimiter from a first line such as "sep=;". */
static void read_delimiter_line(td_csv_cursor *cursor)
{
    const char *at = cursor->at + (*cursor->at == '"');
    if (strncasecmp(at, "sep=", strlen("sep=")) != 0)
        return;
    char stated = at[strlen("sep=")];
    if (!cursor->delimiter && stated && strchr(",;\t| ", stated))
        cursor->delimiter = stated;
    td_csv_skip_line(cursor);
}

/* With decimal commas, a comma can also be the delimiter only if cells are quoted. */
static const char *excluded_delimiters(const td_csv_options *options, td_csv_cursor cursor)
{
    size_t size = (size_t)(cursor.end - cursor.at);
    bool has_quotes = memmem(cursor.at, size, "\",", 2) || memmem(cursor.at, size, ",\"", 2);
    return options->decimal == ',' && !has_quotes ? "," : "";
}

static td_status set_columns(const csv_survey *self, const td_csv_row *header,
                             td_csv_layout *layout)
{
    const td_csv_sample *sample = &self->sample;
    bool lacks_a_name = header && header->cells < sample->extent;
    layout->width = header                   ? (int)td_max(sample->extent, header->extent)
                    : sample->cells == 0     ? sample->rows->cells
                    : self->options->columns ? sample->cells
                                             : sample->extent;
    layout->width = (int)td_max(layout->width, 1);
    if (layout->width > TD_MAX_CSV_COLUMNS)
        return td_fail(&self->job->error, TD_LIMIT_EXCEEDED,
                       "a CSV file is limited to %d columns, but this one has %d",
                       TD_MAX_CSV_COLUMNS, layout->width);
    if (!(layout->is_text = td_job_alloc(self->job, (size_t)layout->width, sizeof(bool))))
        return TD_OUT_OF_MEMORY;
    for (int i = 0; i < td_min(layout->width, sample->cells); i++)
        layout->is_text[i] = self->balance[i] < 0;
    layout->header_line = header ? header->start.line : 0;
    layout->header_height = header ? header->next.line - header->start.line : 0;
    TD_TRY(td_csv_name_columns(self->job, header ? &header->start : NULL, lacks_a_name, layout));
    return td_csv_pick_columns(self->job, self->options->columns, layout);
}

td_status td_csv_find_layout(td_job *job, const td_csv_options *options, td_csv_cursor *cursor,
                             td_csv_layout *layout)
{
    csv_survey self = {job, options};
    cursor->delimiter = options->delimiter;
    read_delimiter_line(cursor);
    td_csv_take_sample(*cursor, options->decimal ? excluded_delimiters(options, *cursor) : "",
                       &self.sample);
    td_csv_cursor top = *cursor;
    *cursor = self.sample.rest;
    if (self.sample.count == 0)
        return TD_OK;
    self.end = self.sample.rows + self.sample.count;
    if (!(self.balance = td_job_alloc(job, (size_t)self.sample.cells + 1, sizeof(int))))
        return TD_OUT_OF_MEMORY;
    weigh_columns(&self);

    const td_csv_row *header = NULL;
    TD_TRY(find_header(&self, cursor, &header));
    if (options->keeps_blank == TD_CSV_YES && cursor->at == self.sample.rows->start.at &&
        !self.sample.rows->is_comment) { /* empty rows above the first are data too */
        cursor->at = top.at;
        cursor->line = top.line;
    }
    *layout = (td_csv_layout){cursor->delimiter, options->decimal, .first_line = cursor->line};
    return set_columns(&self, header, layout);
}
