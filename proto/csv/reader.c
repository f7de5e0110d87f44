/*
 * A window is cut into parts at line ends, on the guess that none is inside a quoted cell. A part
 * counts only if the one before it stopped where it starts; if not, it is read again from there.
 * Windows follow from the text alone, so how it arrives never changes the result.
 */
#include "proto/csv/reader.h"

#include "core/base/checked.h"
#include "core/base/pool.h"
#include "proto/csv/columns.h"
#include "proto/csv/faults.h"
#include "proto/csv/sample.h"
#include "proto/csv/spelling.h"
#include "proto/csv/table.h"
#include "proto/csv/text.h"
#include "proto/limits.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_PARTS = 64, PART_BYTES = 32 << 10, WINDOW_BYTES = MOST_PARTS * PART_BYTES };
enum { NONBLOCKING_BYTES = 32 << 10 };

/* A window's scratch memory can be 13 times its size. */
enum { WINDOWS_IN_MEMORY = 256 };

struct td_csv_reader {
    td_job *job;
    const td_body_plan *plan;
    td_csv_text text;
    int64_t line;  /* at the front of the text */
    size_t window; /* grows if no row fits in it */
    int64_t bytes_fed;
    bool has_ended;

    td_csv_layout layout;
    td_csv_table *table; /* NULL until the layout is known */
    td_block scratch;
    int64_t skipped_lines;
    int64_t first_blank_line; /* among the rows; or 0 */
    int64_t total_line;       /* of the last row so far, if that is labelled as a total; or 0 */
};

static void free_scratch(void *reader)
{
    td_block_free(&((td_csv_reader *)reader)->scratch);
}

td_status td_csv_begin(td_job *job, const td_body_plan *plan, td_csv_reader **reader)
{
    td_csv_reader *self = td_job_alloc(job, 1, sizeof *self);
    if (!self)
        return TD_OUT_OF_MEMORY;
    int64_t share = (int64_t)(td_budget_ceiling(job->budget) / WINDOWS_IN_MEMORY);
    size_t window = (size_t)td_max(PART_BYTES, td_min(share, WINDOW_BYTES));
    *self = (td_csv_reader){job, plan, .line = 1, .window = window};
    *reader = self;
    TD_TRY(td_csv_text_init(&self->text, job));
    if (plan->length > 0) /* at once, since the heap cannot reuse a block that keeps growing */
        TD_TRY(td_byte_queue_reserve(&self->text.queue,
                                     (size_t)td_min(plan->length, 2 * (int64_t)window)));
    return td_job_defer(job, free_scratch, self);
}

td_status td_csv_feed(td_csv_reader *self, const char *bytes, size_t size)
{
    self->bytes_fed += (int64_t)size;
    return td_csv_text_feed(&self->text, bytes, size);
}

/* Windows. */

/* The byte after a window tells whether a CR is half of a CRLF. */
bool td_csv_must_flush(const td_csv_reader *self)
{
    return self->text.queue.size > self->window;
}

static bool is_last_window(const td_csv_reader *self)
{
    return !td_csv_must_flush(self);
}

/* The window's whole lines. */
static td_csv_cursor open_window(const td_csv_reader *self)
{
    const char *start = self->text.queue.front;
    const char *end = start + td_min((int64_t)self->text.queue.size, (int64_t)self->window);
    while (end > start && (!td_csv_is_line_end(end[-1]) || (end[-1] == '\r' && *end == '\n')))
        end--;
    return (td_csv_cursor){start, end, self->line, self->layout.delimiter};
}

static void advance(td_csv_reader *self, const char *at, int64_t line)
{
    td_byte_queue_drop(&self->text.queue, (size_t)(at - self->text.queue.front));
    self->line = line;
}

static td_status widen_window(td_csv_reader *self)
{
    if (self->window >= TD_MAX_CSV_ROW_BYTES)
        return td_fail(&self->job->error, TD_LIMIT_EXCEEDED,
                       "a row of CSV is limited to %d bytes, but the one at line %" PRId64
                       " is longer, or has a quote that is not closed",
                       TD_MAX_CSV_ROW_BYTES, self->line);
    self->window *= 2;
    return TD_OK;
}

/* The layout. */

static bool has_lines_for_a_sample(td_csv_cursor cursor)
{
    int64_t enough = cursor.line + TD_CSV_SAMPLE_ROWS;
    while (cursor.at < cursor.end && cursor.line < enough)
        td_csv_skip_line(&cursor);
    return cursor.line == enough;
}

static bool is_blank_line(const char *line)
{
    return td_csv_is_line_end(*td_csv_skip_blanks(line, ' '));
}

static td_status read_layout(td_csv_reader *self, td_csv_cursor cursor)
{
    const td_wire *wire = self->plan->wire;
    bool skips_blank = wire->csv.keeps_blank != TD_CSV_YES;
    while (cursor.at < cursor.end &&
           (cursor.line <= wire->csv.skip || (skips_blank && is_blank_line(cursor.at))))
        td_csv_skip_line(&cursor);
    if (cursor.line == self->line) {
        if (!is_last_window(self) && self->window < TD_MAX_CSV_ROW_BYTES &&
            !has_lines_for_a_sample(cursor))
            return widen_window(self);
        TD_TRY(td_csv_find_layout(self->job, &wire->csv, &cursor, &self->layout));
    }
    if (self->layout.width == 0 && cursor.line == self->line) {
        if (!is_last_window(self))
            return widen_window(self);
        return td_csv_fail_row(self->job, &(td_csv_part){&self->layout, .stop = TD_CSV_UNCLOSED},
                               self->line);
    }
    self->skipped_lines += cursor.line - self->line - self->layout.header_height;
    advance(self, cursor.at, cursor.line);
    if (self->layout.width == 0)
        return TD_OK;
    bool is_matrix = self->plan->role == TD_BODY_TENSOR;
    if (!is_matrix)
        TD_TRY(td_csv_check_names(self->job, &self->layout));
    return td_csv_table_new(self->job, &self->layout, wire, is_matrix, &self->table);
}

/*
 * The first number that only one decimal mark explains settles it. Failing that, 1.234 is a
 * decimal, except in the kinds of file that a spreadsheet writes where points separate thousands.
 */
static td_status settle_decimal(td_csv_reader *self, const td_csv_part *stopped)
{
    td_csv_layout *layout = &self->layout;
    td_csv_cursor cursor = open_window(self);
    td_csv_part unsure = *stopped;
    int64_t unsure_line = self->line;
    bool is_unsure = layout->delimiter == ';' || self->text.is_utf16;
    td_csv_step step = TD_CSV_NEXT_ROW;
    for (int column = 0; cursor.at < cursor.end && step <= TD_CSV_NEXT_ROW;) {
        td_csv_cell cell;
        int64_t line = cursor.line;
        step = td_csv_take_cell(&cursor, &cell);
        bool is_read = column < layout->width && layout->slots[column] != TD_CSV_LEFT_OUT;
        td_csv_spelling spelling = is_read ? td_csv_spelling_of(cell) : TD_CSV_TEXT;
        if (spelling == TD_CSV_WITH_POINT || spelling == TD_CSV_WITH_COMMA) {
            layout->decimal = spelling == TD_CSV_WITH_POINT ? '.' : ',';
            return TD_OK;
        }
        if (spelling == TD_CSV_EITHER_COMMA && !is_unsure) {
            is_unsure = true;
            unsure.cell = cell;
            unsure.column = column;
            unsure_line = line;
        }
        column = step == TD_CSV_NEXT_CELL ? column + 1 : 0;
    }
    layout->decimal = '.';
    return is_unsure ? td_csv_fail_unsure(self->job, &unsure, unsure_line) : TD_OK;
}

/* Rows. */

static td_status cut_parts(td_csv_reader *self, td_csv_cursor cursor, td_csv_part *parts,
                           int *count)
{
    int64_t share = td_max(PART_BYTES, td_ceil_div(cursor.end - cursor.at, MOST_PARTS));
    size_t size = 0;
    do {
        td_csv_part *part = &parts[(*count)++];
        *part = (td_csv_part){&self->layout, self->plan->wire, cursor};
        cursor.at += td_min(share, cursor.end - cursor.at) - 1;
        td_csv_skip_line(&cursor);
        part->limit = cursor.at;
        size += td_csv_part_bytes(part);
    } while (cursor.at < cursor.end);
    if (size > self->scratch.capacity) {
        td_block_free(&self->scratch);
        TD_TRY(
            td_block_new(self->job->budget, size + size / 16, &self->scratch, &self->job->error));
    }
    char *scratch = self->scratch.data;
    for (td_csv_part *part = parts; part < parts + *count; scratch += td_csv_part_bytes(part++))
        part->scratch = scratch;
    return TD_OK;
}

/* On a copy, so that threads write to no cache line in common. */
static void read_part(void *parts, int64_t number, int thread_index)
{
    (void)thread_index;
    td_csv_part part = ((td_csv_part *)parts)[number];
    td_csv_part_read(&part);
    ((td_csv_part *)parts)[number] = part;
}

/* Returns the last part that counts. */
static const td_csv_part *join_parts(td_csv_part *parts, int count)
{
    td_csv_part *last = parts;
    for (const char *guess = parts->limit;
         last + 1 < parts + count && last->stop == TD_CSV_FINISHED;) {
        td_csv_cursor reached = last++->cursor;
        bool was_right = reached.at == guess;
        guess = last->limit;
        if (!was_right) {
            last->cursor = reached;
            last->limit = reached.at > guess ? reached.at : guess;
            td_csv_part_read(last);
        }
    }
    return last;
}

/* If the file's length is about known, its rows so far tell about how many it has. */
static td_status make_room(td_csv_reader *self, const td_csv_part *parts, int count)
{
    int64_t rows = td_csv_table_rows(self->table);
    for (int i = 0; i < count; i++)
        rows += parts[i].row_count;
    int64_t unread = self->text.queue.front + self->text.queue.size - parts[count - 1].cursor.at;
    int64_t expected = 2 * rows;
    double length = self->plan->length == TD_UNKNOWN_LENGTH ? self->plan->likely_length
                                                            : (double)self->plan->length;
    if (unread == 0 && self->has_ended) {
        expected = rows;
    } else if (length >= (double)self->bytes_fed && self->bytes_fed > unread) {
        double growth = 1.03 * length / (double)(self->bytes_fed - unread);
        expected = (int64_t)((double)rows * (growth < 1e6 ? growth : 1e6));
    }
    return td_csv_table_reserve(self->table, rows, expected);
}

/* A spreadsheet writes an empty cell of a lone column as a blank line. */
static td_status check_blank_lines(td_csv_reader *self, const td_csv_part *part)
{
    if (!self->first_blank_line && part->first_blank_line >= 0)
        self->first_blank_line = self->line + part->first_blank_line;
    if (self->layout.width > 1 || self->plan->wire->csv.keeps_blank != TD_CSV_UNSTATED ||
        !self->first_blank_line || part->row_count == 0 ||
        self->line + part->lines[part->row_count - 1] < self->first_blank_line)
        return TD_OK;
    return td_fail_param(&self->job->error, TD_INVALID_VALUE, "blank",
                         "line %" PRId64 " is blank, which in a file of one column could be an "
                         "empty cell; add ?blank=nan or ?blank=skip",
                         self->first_blank_line);
}

static void note_last_row(td_csv_reader *self, const td_csv_part *part)
{
    if (part->row_count == 0)
        return;
    td_csv_cursor row = part->cursor;
    row.at = part->last_row;
    self->total_line = td_csv_is_total(row) ? self->line + part->lines[part->row_count - 1] : 0;
}

static td_status read_rows(td_csv_reader *self, td_csv_cursor cursor)
{
    td_csv_part parts[MOST_PARTS];
    int count = 0;
    TD_TRY(cut_parts(self, cursor, parts, &count));
    if (self->job->pool && count > 1)
        TD_TRY(td_pool_run(self->job->pool, self->job, count, read_part, parts));
    else
        for (int i = 0; i < count; i++)
            read_part(parts, i, 0);

    const td_csv_part *last = join_parts(parts, count);
    TD_TRY(make_room(self, parts, (int)(last - parts) + 1));
    for (const td_csv_part *part = parts; part <= last; part++) {
        TD_TRY(check_blank_lines(self, part));
        TD_TRY(td_csv_table_add(self->table, part, self->line));
        note_last_row(self, part);
        self->skipped_lines += part->skipped_lines;
        self->line += part->cursor.line;
    }

    /* A row that stopped a part starts the next window, which has more to go by. */
    if (last->cursor.at > cursor.at) {
        advance(self, last->cursor.at, self->line);
        return TD_OK;
    }
    if (last->stop == TD_CSV_NEEDS_DECIMAL)
        return settle_decimal(self, last);
    if (last->stop == TD_CSV_UNCLOSED && !is_last_window(self))
        return widen_window(self);
    return td_csv_fail_row(self->job, last, self->line);
}

static td_status read_window(td_csv_reader *self)
{
    TD_TRY(td_job_check(self->job));
    int64_t rows = self->table ? td_csv_table_rows(self->table) : 0;
    if (self->skipped_lines - self->plan->wire->csv.skip > TD_MAX_CSV_SKIPPED_LINES + 2 * rows)
        return td_fail(&self->job->error, TD_LIMIT_EXCEEDED,
                       "a CSV file may have %d blank or skipped lines, and two more for each row",
                       TD_MAX_CSV_SKIPPED_LINES);
    td_csv_cursor cursor = open_window(self);
    if (cursor.at == cursor.end)
        return widen_window(self);
    return self->table ? read_rows(self, cursor) : read_layout(self, cursor);
}

static bool lacks_line_ends(const td_csv_reader *self)
{
    const td_byte_queue *queue = &self->text.queue;
    return self->line == 1 && !memchr(queue->front, '\n', queue->size) &&
           !memchr(queue->front, '\r', queue->size);
}

/* curl -d joins a file's lines, which would merge the numbers at their ends. */
static td_status fail_joined(const td_csv_reader *self, td_status status)
{
    td_error cause = self->job->error;
    return td_fail_param(&self->job->error, status, cause.param,
                         "%.600s; if curl -d joined the file's lines, use --data-binary",
                         cause.detail);
}

td_status td_csv_flush(td_csv_reader *self)
{
    td_status status = TD_OK;
    while (status == TD_OK && td_csv_must_flush(self))
        status = read_window(self);
    return status != TD_OK && lacks_line_ends(self) ? fail_joined(self, status) : status;
}

/* The end. */

static td_status report(const td_csv_reader *self, td_body_contents *contents)
{
    const td_csv_layout *layout = &self->layout;
    const char **names = td_job_alloc(self->job, (size_t)layout->width, sizeof *names);
    if (!names)
        return TD_OUT_OF_MEMORY;
    for (int i = 0, left_out = layout->slot_count; i < layout->width; i++)
        names[layout->slots[i] == TD_CSV_LEFT_OUT ? left_out++ : layout->slots[i]] =
            layout->names[i];
    contents->csv = (td_csv_report){names, (size_t)layout->slot_count, (size_t)layout->width,
                                    self->skipped_lines};
    return TD_OK;
}

static td_status read_rest(td_csv_reader *self)
{
    TD_TRY(td_csv_text_end(&self->text));
    self->has_ended = true;
    while (self->text.queue.size > 0)
        TD_TRY(read_window(self));
    td_byte_queue_free(&self->text.queue);
    td_block_free(&self->scratch);
    if (self->total_line && self->plan->wire->csv.keeps_total == TD_CSV_UNSTATED)
        return td_fail_param(&self->job->error, TD_INVALID_VALUE, "total",
                             "line %" PRId64 ", the last, is labelled as a total; add ?total=skip "
                             "or ?total=keep",
                             self->total_line);
    if (self->table && td_csv_table_rows(self->table) > 0)
        return TD_OK;
    return td_fail(&self->job->error, TD_INVALID_VALUE, "the CSV file has no row of numbers");
}

td_status td_csv_end(td_csv_reader *self, td_body_contents *contents)
{
    td_error *error = &self->job->error;
    if (self->job->nonblocking && self->bytes_fed > NONBLOCKING_BYTES)
        return td_fail(error, TD_WOULD_BLOCK, "the body takes a while to decode");
    bool is_one_line = lacks_line_ends(self);
    td_status status =
        is_one_line && td_is_media_type(self->plan->content_type, TD_URL_ENCODED_FORM)
            ? td_fail(error, TD_INVALID_JSON, "the body is not JSON, nor CSV with line ends")
            : read_rest(self);
    if (status == TD_OK && is_one_line && !self->plan->wire->states_shape)
        status =
            td_fail(error, TD_INVALID_VALUE, "a CSV file of one row needs a line end, or ?shape=");
    if (status != TD_OK)
        return is_one_line ? fail_joined(self, status) : status;
    TD_TRY(td_csv_table_finish(self->table, contents));
    return report(self, contents);
}
