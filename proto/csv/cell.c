#include "proto/csv/cell.h"

#include <stddef.h>

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool ends_cell(char c, char delimiter)
{
    return c == delimiter || td_csv_is_line_end(c) || (c == '\t' && delimiter == ' ');
}

static td_csv_cell trimmed(const char *start, const char *end, bool is_quoted)
{
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    return (td_csv_cell){start, end, is_quoted};
}

/* Gives NULL if there is none. Counts the lines that end before it. */
static const char *find_closing_quote(const char *at, const char *end, int64_t *lines)
{
    for (; at < end; at++) {
        if (*at == '"' && *++at != '"')
            return at - 1;
        *lines += *at == '\n' || (*at == '\r' && at[1] != '\n');
    }
    return NULL;
}

td_csv_step td_csv_take_cell(td_csv_cursor *cursor, td_csv_cell *cell)
{
    char delimiter = cursor->delimiter;
    const char *start = td_csv_skip_blanks(cursor->at, delimiter);
    if (*start == '"') {
        int64_t lines = 0;
        const char *quote = find_closing_quote(start + 1, cursor->end, &lines);
        *cell = trimmed(start + 1, quote ? quote : cursor->end, true);
        if (!quote)
            return TD_CSV_OPEN_QUOTE;
        const char *after = delimiter == ' ' ? quote + 1 : td_csv_skip_blanks(quote + 1, delimiter);
        if (ends_cell(*after, delimiter)) {
            cursor->line += lines;
            return td_csv_pass(cursor, after);
        }
        if (lines > 0)
            return TD_CSV_STRAY_QUOTE;
        /* Otherwise the quotes are part of the text, as in: "Big" Joe. */
    }
    const char *end = start;
    while (!ends_cell(*end, delimiter))
        end++;
    *cell = trimmed(start, end, false);
    return td_csv_pass(cursor, end);
}

void td_csv_skip_line(td_csv_cursor *cursor)
{
    const char *end = cursor->at;
    while (!td_csv_is_line_end(*end))
        end++;
    td_csv_pass(cursor, end);
}
