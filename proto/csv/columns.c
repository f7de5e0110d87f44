#include "proto/csv/columns.h"

#include "core/base/name.h"
#include "core/base/suggest.h"
#include "proto/json/token.h"

#include <iconv.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Names. */

bool td_csv_needs_apostrophe(const char *name)
{
    name += strspn(name, "' \"");
    return *name != '\0' && strchr(TD_CSV_FORMULA_STARTS, *name);
}

/* Undoes what the writer adds. */
static const char *without_apostrophes(char *name)
{
    if (!name)
        return NULL;
    char *to = name;
    bool starts_cell = true;
    for (const char *at = name; *at; at++) {
        at += starts_cell && *at == '\'' && td_csv_needs_apostrophe(at);
        starts_cell = *at == ';';
        *to++ = *at;
    }
    *to = '\0';
    return name;
}

/* Excel's plain CSV is in this encoding on Western systems. NULL only if memory runs out. */
static char *from_windows_1252(td_job *job, char *text, size_t length)
{
    size_t room = 3 * length;
    char *name = td_job_alloc(job, room + 1, 1);
    iconv_t converter = iconv_open("UTF-8", "WINDOWS-1252");
    if (converter == (iconv_t)-1) /* NOLINT(performance-no-int-to-ptr) */
        return text;
    char *from = text;
    char *to = name;
    bool is_done = !name || iconv(converter, &from, &length, &to, &room) == 0;
    iconv_close(converter);
    return is_done ? name : text;
}

/* Line breaks, which spreadsheets allow in a cell, become a space. NULL if memory runs out. */
static char *text_of(td_job *job, td_csv_cell cell)
{
    char *text = td_job_alloc(job, (size_t)(cell.end - cell.start) + 1, 1);
    size_t length = 0;
    for (const char *at = cell.start; text && at < cell.end; at++) {
        at += cell.is_quoted && *at == '"';
        if ((unsigned char)*at >= ' ')
            text[length++] = *at;
        else if (length > 0 && text[length - 1] != ' ')
            text[length++] = ' ';
    }
    if (text && td_utf8_prefix(text, length) < length)
        return from_windows_1252(job, text, length);
    return text;
}

td_status td_csv_name_columns(td_job *job, const td_csv_cursor *header, bool starts_at_second,
                              td_csv_layout *layout)
{
    if (!(layout->names = td_job_alloc(job, (size_t)layout->width, sizeof *layout->names)))
        return TD_OUT_OF_MEMORY;
    td_csv_cursor cursor = header ? *header : (td_csv_cursor){0};
    td_csv_step step = header ? TD_CSV_NEXT_CELL : TD_CSV_NEXT_ROW;
    for (int i = 0; i < layout->width; i++) {
        td_csv_cell cell = {0};
        if (step == TD_CSV_NEXT_CELL && i >= starts_at_second)
            step = td_csv_take_cell(&cursor, &cell);
        bool is_labels = header && i == 0 && td_csv_is_empty(cell) && layout->width > 1;
        layout->has_row_labels |= is_labels;
        const char *name = is_labels               ? "index"
                           : td_csv_is_empty(cell) ? td_job_format(job, "%d", i)
                                                   : without_apostrophes(text_of(job, cell));
        if (!name)
            return TD_OUT_OF_MEMORY;
        layout->names[i] = name;
    }
    return TD_OK;
}

/* Sorted names, so that many columns take no quadratic time. */

typedef struct named_column {
    const char *name;
    int column;
} named_column;

static int compare_ignoring_case(const void *left, const void *right)
{
    return strcasecmp(((const named_column *)left)->name, ((const named_column *)right)->name);
}

static int compare_names(const void *left, const void *right)
{
    int order = compare_ignoring_case(left, right);
    return order ? order
                 : strcmp(((const named_column *)left)->name, ((const named_column *)right)->name);
}

/* NULL if memory runs out. */
static named_column *sort_names(td_job *job, const td_csv_layout *layout, bool only_read,
                                size_t *count)
{
    named_column *sorted = td_job_alloc(job, (size_t)layout->width, sizeof *sorted);
    if (!sorted)
        return NULL;
    *count = 0;
    for (int i = 0; i < layout->width; i++) {
        if (!only_read || layout->slots[i] != TD_CSV_LEFT_OUT)
            sorted[(*count)++] = (named_column){layout->names[i], i};
    }
    qsort(sorted, *count, sizeof *sorted, compare_names);
    return sorted;
}

static td_status fail_repeated(td_job *job, const td_csv_layout *layout, const named_column *two)
{
    bool is_ascending = two[0].column < two[1].column;
    return td_fail_param(
        &job->error, TD_INVALID_VALUE, "columns",
        "line %" PRId64 " names both column %d and column %d '%.255s'; rename one, "
        "pick one by its position with ?columns=, or PUT the file as one matrix",
        layout->header_line, two[!is_ascending].column, two[is_ascending].column, two->name);
}

td_status td_csv_check_names(td_job *job, const td_csv_layout *layout)
{
    size_t count = 0;
    const named_column *sorted = sort_names(job, layout, true, &count);
    if (!sorted)
        return TD_OUT_OF_MEMORY;
    for (const named_column *each = sorted; each < sorted + count; each++) {
        td_error cause;
        if (td_check_name("tensor", each->name, strlen(each->name), &cause) != TD_OK)
            return td_fail(&job->error, TD_INVALID_VALUE,
                           "line %" PRId64 ", column %d: %.200s; rename the column, leave it out "
                           "with ?columns=, or PUT the file as one matrix",
                           layout->header_line, each->column, cause.detail);
        if (each > sorted && compare_names(each - 1, each) == 0)
            return fail_repeated(job, layout, each - 1);
    }
    return TD_OK;
}

/* Picking. */

static td_status pick(td_job *job, td_csv_layout *layout, int column)
{
    if (layout->slots[column] != TD_CSV_LEFT_OUT)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, "columns",
                             "?columns= picks '%.255s' twice", layout->names[column]);
    layout->slots[column] = layout->slot_count++;
    return TD_OK;
}

/* "2", or a range as in NumPy: "1:4", "1:" or ":4". */
static bool parse_positions(const char *text, long width, long *first, long *end)
{
    char *rest = (char *)text;
    *first = td_is_digit(*rest) ? strtol(rest, &rest, 10) : 0;
    *end = *first < width ? *first + 1 : 0;
    if (*rest == ':')
        *end = td_is_digit(*++rest) ? strtol(rest, &rest, 10) : width;
    return rest > text && *rest == '\0' && *first < *end && *end <= width;
}

static td_status fail_unknown(td_job *job, const td_csv_layout *layout, const char *item)
{
    if (!layout->header_line)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, "columns",
                             "there is no column '%.200s': the file has no header, so its columns "
                             "are 0 to %d; if its first row is one, add ?header=true",
                             item, layout->width - 1);
    td_suggestion suggestion = {.typed = item};
    for (int i = 0; i < layout->width; i++)
        td_suggestion_offer(&suggestion, layout->names[i]);
    return td_fail_param(&job->error, TD_INVALID_PARAMETER, "columns",
                         "the header on line %" PRId64 " has no column '%.200s'; did you mean "
                         "'%.255s'?",
                         layout->header_line, item, suggestion.nearest);
}

static td_status pick_item(td_job *job, td_csv_layout *layout, const named_column *sorted,
                           const char *item)
{
    int (*const comparisons[])(const void *, const void *) = {compare_names, compare_ignoring_case};
    for (size_t i = 0; i < TD_COUNT_OF(comparisons); i++) {
        const named_column *found = bsearch(&(named_column){item}, sorted, (size_t)layout->width,
                                            sizeof *sorted, comparisons[i]);
        if (!found)
            continue;
        if (found > sorted && comparisons[i](found - 1, found) == 0)
            return fail_repeated(job, layout, found - 1);
        if (found + 1 < sorted + layout->width && comparisons[i](found, found + 1) == 0)
            return fail_repeated(job, layout, found);
        return pick(job, layout, found->column);
    }

    long first = 0;
    long end = 0;
    if (!parse_positions(item, layout->width, &first, &end))
        return fail_unknown(job, layout, item);
    for (; first < end; first++)
        TD_TRY(pick(job, layout, (int)first));
    return TD_OK;
}

/* The list is itself a row of CSV, so that a name with a comma can be quoted. */
static td_status pick_listed(td_job *job, const char *columns, td_csv_layout *layout)
{
    size_t count = 0;
    const named_column *sorted = sort_names(job, layout, false, &count);
    const char *line = td_job_format(job, "%s\n", columns);
    if (!sorted || !line)
        return TD_OUT_OF_MEMORY;
    td_csv_cursor cursor = {line, line + strlen(line), .delimiter = ','};
    while (cursor.at < cursor.end) {
        td_csv_cell cell;
        if (td_csv_take_cell(&cursor, &cell) > TD_CSV_NEXT_ROW)
            return td_fail_param(&job->error, TD_INVALID_PARAMETER, "columns",
                                 "?columns= has a quote that is not closed");
        const char *item = text_of(job, cell);
        TD_TRY(item ? pick_item(job, layout, sorted, item) : TD_OUT_OF_MEMORY);
    }
    return TD_OK;
}

td_status td_csv_pick_columns(td_job *job, const char *columns, td_csv_layout *layout)
{
    if (!(layout->slots = td_job_alloc(job, (size_t)layout->width, sizeof *layout->slots)))
        return TD_OUT_OF_MEMORY;
    for (int i = 0; i < layout->width; i++) {
        bool is_read = !columns && i >= layout->has_row_labels;
        layout->slots[i] = is_read ? layout->slot_count++ : TD_CSV_LEFT_OUT;
    }
    return columns ? pick_listed(job, columns, layout) : TD_OK;
}

td_short_text td_csv_suggest_columns(const td_csv_layout *layout, int column)
{
    td_short_text list = {""};
    size_t used = 0;
    int first = layout->has_row_labels;
    for (int i = first; i <= layout->width && used < sizeof list.text; i++) {
        if (i < layout->width && i != column && !layout->is_text[i])
            continue;
        if (first < i)
            used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%d:%d",
                                     used ? "," : "", first, i);
        first = i + 1;
    }
    return used < sizeof list.text ? list : (td_short_text){""};
}
