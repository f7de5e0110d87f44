/*
 * Splits CSV text into cells, by RFC 4180 with any delimiter and any line end. A space as the
 * delimiter stands for any run of spaces and tabs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The text's last byte is a line end, and the one at `end` can be read. */
typedef struct td_csv_cursor {
    const char *at;
    const char *end;
    int64_t line; /* that `at` is in */
    char delimiter;
} td_csv_cursor;

/* Without its quotes, or the blanks around it. A quote within it is still doubled. */
typedef struct td_csv_cell {
    const char *start;
    const char *end;
    bool is_quoted;
} td_csv_cell;

typedef enum td_csv_step {
    TD_CSV_NEXT_CELL,
    TD_CSV_NEXT_ROW,
    TD_CSV_OPEN_QUOTE,  /* the text ends inside it */
    TD_CSV_STRAY_QUOTE, /* it would join lines, but what closes it does not end a cell */
} td_csv_step;

/* Takes a cell and what ends it, and tells where that leaves the cursor. */
td_csv_step td_csv_take_cell(td_csv_cursor *cursor, td_csv_cell *cell);

void td_csv_skip_line(td_csv_cursor *cursor);

static inline bool td_csv_is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static inline bool td_csv_is_empty(td_csv_cell cell)
{
    return cell.start == cell.end;
}

/* As NumPy's savetxt writes one. With no space, it could be data such as #N/A. */
static inline bool td_csv_is_comment(const char *line)
{
    return line[0] == '#' && (line[1] == ' ' || td_csv_is_line_end(line[1]));
}

static inline const char *td_csv_skip_blanks(const char *at, char delimiter)
{
    while (*at == ' ' || (*at == '\t' && delimiter != '\t'))
        at++;
    return at;
}

/* Moves the cursor past the delimiter or the line end at `at`. */
static inline td_csv_step td_csv_pass(td_csv_cursor *cursor, const char *at)
{
    if (cursor->delimiter == ' ')
        at = td_csv_skip_blanks(at, ' ');
    if (!td_csv_is_line_end(*at)) {
        cursor->at = at + (cursor->delimiter != ' ');
        return TD_CSV_NEXT_CELL;
    }
    cursor->at = at + 1 + (at[0] == '\r' && at[1] == '\n');
    cursor->line++;
    return TD_CSV_NEXT_ROW;
}
