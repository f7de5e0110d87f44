#include "proto/csv/part.h"

#include "proto/csv/spelling.h"
#include "proto/json/token.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Scratch memory. A row has a byte at least for each column: a delimiter, or its line end. */

static size_t most_rows(const td_csv_part *self)
{
    return (size_t)(self->limit - self->cursor.at) / (size_t)self->layout->width + 1;
}

size_t td_csv_part_bytes(const td_csv_part *self)
{
    size_t slots = (size_t)self->layout->slot_count;
    size_t size = most_rows(self) * (slots * (sizeof(td_csv_value) + 1) + sizeof(int32_t)) + slots;
    return size + -size % TD_ALIGNMENT;
}

static void place(td_csv_part *self)
{
    size_t slots = (size_t)self->layout->slot_count;
    self->values = (td_csv_value *)self->scratch;
    self->lines = (int32_t *)(self->values + most_rows(self) * slots);
    self->kinds = (uint8_t *)(self->lines + most_rows(self));
    self->slot_kinds = memset(self->kinds + most_rows(self) * slots, 0, slots);
}

/* Cells. */

/* Rounding twice goes wrong only from a float64 that is midway between two float32s. */
static bool narrows_exactly(double real)
{
    enum { LOST_BITS = DBL_MANT_DIG - FLT_MANT_DIG };
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits % (1 << LOST_BITS) != 1 << (LOST_BITS - 1) && fabs(real) <= FLT_MAX &&
           (fabs(real) >= FLT_MIN || real == 0);
}

/* Converts a plain number to the stated dtype, or returns false to have its text read instead. */
static inline bool convert(const td_element_reader *to, td_csv_plain plain, td_csv_value *value)
{
    int64_t integer = value->integer;
    double real = plain == TD_CSV_PLAIN_FLOAT ? value->real : (double)integer;
    switch (to->dtype) {
    case TD_FLOAT64: value->real = real; return true;
    case TD_FLOAT32:
        memcpy(value, &(float){(float)real}, sizeof(float));
        return narrows_exactly(real);
    case TD_FLOAT16:
    case TD_BFLOAT16: return false;
    default:
        return plain == TD_CSV_PLAIN_INTEGER &&
               (uint64_t)llabs(integer) <= to->largest[integer < 0];
    }
}

/* Returns the value's kind, or 0 if the cell must be read another way. */
__attribute__((always_inline)) static inline uint8_t read_plain(const td_csv_part *self,
                                                                td_csv_cell cell, char decimal,
                                                                bool is_typed, td_csv_value *value)
{
    td_csv_plain plain = td_csv_read_plain(cell.start, cell.end, decimal, value);
    if (plain == TD_CSV_NOT_PLAIN)
        return 0;
    if (is_typed)
        return convert(&self->elements, plain, value) ? TD_CSV_FLOAT : 0;
    return plain == TD_CSV_PLAIN_FLOAT ? TD_CSV_FLOAT : TD_CSV_INTEGER;
}

/* The same for a word, where no dtype is stated. */
static inline uint8_t read_word(td_csv_cell cell, td_csv_value *value)
{
    const td_csv_word *word = td_csv_find_word(cell.start, cell.end);
    if (!word)
        return 0;
    *value = word->is_bool ? (td_csv_value){.integer = (int64_t)word->value}
                           : (td_csv_value){.real = word->value};
    return word->is_bool ? TD_CSV_BOOL : TD_CSV_FLOAT;
}

static uint8_t kind_of_integer(int64_t integer)
{
    double rounded = (double)integer;
    return rounded < 0x1p63 && (int64_t)rounded == integer ? TD_CSV_INTEGER : TD_CSV_WIDE_INTEGER;
}

static td_csv_stop read_cell(td_csv_part *self, td_csv_cell cell, td_csv_value *value,
                             uint8_t *kind)
{
    char decimal = self->layout->decimal;
    bool is_typed = self->wire->states_dtype;
    *kind = read_plain(self, cell, decimal, is_typed, value);
    if (*kind || (!is_typed && (*kind = read_word(cell, value))))
        return TD_CSV_FINISHED;

    if (!decimal && td_csv_spelling_of(cell) > TD_CSV_UNMARKED)
        return TD_CSV_NEEDS_DECIMAL;
    char json[TD_CSV_SPELLING_ROOM];
    if (!td_csv_respell(cell, decimal ? decimal : '.', json))
        return TD_CSV_NOT_A_NUMBER;
    bool is_integer = !is_typed && td_token_at(json) == TD_TOKEN_INTEGER;
    td_element_reader reader = self->elements;
    reader.end = json + strlen(json);
    if (!is_typed)
        td_element_reader_set_dtype(&reader, is_integer ? TD_INT64 : TD_FLOAT64);
    const char *at = json;
    td_misfit misfit = td_read_element(&reader, &at, value->element);
    if (misfit != TD_FITS)
        return misfit == TD_MISFIT_RANGE ? TD_CSV_OUT_OF_RANGE : TD_CSV_NOT_AN_INTEGER;
    *kind = is_integer ? kind_of_integer(value->integer) : TD_CSV_FLOAT;
    return TD_CSV_FINISHED;
}

/* Rows. */

bool td_csv_is_total(td_csv_cursor row)
{
    static const char *const labels[] = {"total", "total:", "totals", "grand total", "sum"};
    td_csv_cell cell;
    td_csv_take_cell(&row, &cell);
    size_t length = (size_t)(cell.end - cell.start);
    for (size_t i = 0; i < TD_COUNT_OF(labels); i++) {
        if (strlen(labels[i]) == length && strncasecmp(labels[i], cell.start, length) == 0)
            return true;
    }
    return false;
}

/* Returns whether the row was a comment, or a total or a row of empty cells that is not wanted. */
static bool skip_row(td_csv_part *self)
{
    const td_csv_layout *layout = self->layout;
    td_csv_cursor cursor = self->cursor;
    if ((td_csv_is_comment(cursor.at) && !layout->is_text[0]) ||
        (self->wire->csv.keeps_total == TD_CSV_NO && td_csv_is_total(cursor))) {
        td_csv_skip_line(&self->cursor);
        return true;
    }
    int cells = 0;
    td_csv_cell cell;
    for (td_csv_step step = TD_CSV_NEXT_CELL; step != TD_CSV_NEXT_ROW; cells++) {
        step = td_csv_take_cell(&cursor, &cell);
        if (!td_csv_is_empty(cell) || step > TD_CSV_NEXT_ROW)
            return false;
    }
    bool is_quoted_alone = layout->width == 1 && cell.is_quoted; /* how pandas writes NaN */
    if (is_quoted_alone || (self->wire->csv.keeps_blank == TD_CSV_YES && cells >= layout->width))
        return false;
    if (self->first_blank_line < 0)
        self->first_blank_line = self->cursor.line;
    self->cursor = cursor;
    return true;
}

/* Sets `stop` on a fault. */
static td_csv_step take_cell(td_csv_part *self, td_csv_cursor *cursor, int column)
{
    self->column = column;
    td_csv_step step = td_csv_take_cell(cursor, &self->cell);
    int slot = self->layout->slots[column];
    if (step > TD_CSV_NEXT_ROW) {
        self->stop = step == TD_CSV_OPEN_QUOTE ? TD_CSV_UNCLOSED : TD_CSV_MISQUOTED;
    } else if (slot != TD_CSV_LEFT_OUT) {
        int64_t place = self->row_count * self->layout->slot_count + slot;
        self->stop = read_cell(self, self->cell, &self->values[place], &self->kinds[place]);
        self->slot_kinds[slot] |= self->kinds[place];
    }
    return step;
}

/* For a row that did not end at the last column, or had a fault. Its length is checked first. */
static td_csv_stop check_length(td_csv_part *self, td_csv_cursor *cursor, td_csv_stop stop)
{
    int cells = 0;
    bool has_extra = false;
    *cursor = self->cursor;
    for (td_csv_step step = TD_CSV_NEXT_CELL; step != TD_CSV_NEXT_ROW; cells++) {
        td_csv_cell cell;
        step = td_csv_take_cell(cursor, &cell);
        if (step > TD_CSV_NEXT_ROW) {
            self->column = cells;
            return step == TD_CSV_OPEN_QUOTE ? TD_CSV_UNCLOSED : TD_CSV_MISQUOTED;
        }
        has_extra |= cells >= self->layout->width && !td_csv_is_empty(cell);
    }
    if (cells >= self->layout->width && !has_extra)
        return stop;
    self->column = cells;
    return TD_CSV_RAGGED;
}

/*
 * Reads plain cells from `column` on, and moves it and `*at` past them. Returns whether that ended
 * the line. It works on locals, since its stores of bytes could otherwise change any member.
 */
__attribute__((always_inline)) static inline bool take_plain_cells(td_csv_part *self,
                                                                   td_csv_scanner *scanner,
                                                                   const char **at, int *column,
                                                                   bool is_typed)
{
    const td_csv_layout layout = *self->layout;
    td_csv_value *values = self->values + self->row_count * layout.slot_count;
    uint8_t *kinds = self->kinds + self->row_count * layout.slot_count;
    uint8_t *slot_kinds = self->slot_kinds;
    while (*column < layout.width) {
        td_csv_cell cell = {*at, td_csv_next_end(scanner)};
        int slot = layout.slots[*column];
        if (layout.delimiter == ' ' && (slot == TD_CSV_LEFT_OUT || td_csv_is_empty(cell) ||
                                        (*cell.end == ' ' && cell.end[1] <= ' ')))
            return false;
        if (slot != TD_CSV_LEFT_OUT) {
            uint8_t kind = read_plain(self, cell, layout.decimal, is_typed, &values[slot]);
            if (!kind && (is_typed || !(kind = read_word(cell, &values[slot]))))
                return false;
            kinds[slot] = kind;
            slot_kinds[slot] |= kind;
        } else if (**at == '"' || **at <= ' ') {
            return false;
        }
        *at = cell.end + 1;
        ++*column;
        if (*cell.end != layout.delimiter) {
            if (*cell.end == '\r' && **at == '\n')
                *at = td_csv_next_end(scanner) + 1;
            return true;
        }
    }
    return false;
}

/* The scanner is at the cursor, before and after. */
__attribute__((always_inline)) static inline void read_row(td_csv_part *self,
                                                           td_csv_scanner *scanner, bool is_typed)
{
    int width = self->layout->width;
    const char *at = self->cursor.at;
    int64_t line = self->cursor.line;
    int column = 0;
    bool has_ended = false;
    while (!has_ended && column < width && self->stop == TD_CSV_FINISHED) {
        has_ended = take_plain_cells(self, scanner, &at, &column, is_typed);
        line += has_ended;
        if (has_ended || column == width)
            break;
        td_csv_cursor cursor = {at, self->cursor.end, line, self->cursor.delimiter};
        has_ended = take_cell(self, &cursor, column++) == TD_CSV_NEXT_ROW;
        at = cursor.at;
        td_csv_scan_from(scanner, at);
        line = cursor.line;
    }
    if (self->stop != TD_CSV_FINISHED || !has_ended || column < width) {
        td_csv_cursor next;
        if ((self->stop = check_length(self, &next, self->stop)) != TD_CSV_FINISHED)
            return;
        at = next.at;
        td_csv_scan_from(scanner, at);
        line = next.line;
    }
    self->lines[self->row_count++] = (int32_t)self->cursor.line;
    self->last_row = self->cursor.at;
    self->cursor.at = at;
    self->cursor.line = line;
}

__attribute__((always_inline)) static inline void read_rows(td_csv_part *self, bool is_typed)
{
    td_csv_cursor *cursor = &self->cursor;
    td_csv_scanner scanner = {(td_csv_bytes){0} + cursor->delimiter};
    td_csv_scan_from(&scanner, cursor->at);
    while (cursor->at < self->limit && self->stop == TD_CSV_FINISHED) {
        bool may_skip = self->wire->csv.keeps_total == TD_CSV_NO || *cursor->at < '-' ||
                        *cursor->at == cursor->delimiter;
        if (may_skip && skip_row(self)) {
            self->skipped_lines++;
            td_csv_scan_from(&scanner, cursor->at);
        } else {
            read_row(self, &scanner, is_typed);
        }
    }
}

void td_csv_part_read(td_csv_part *self)
{
    *self = (td_csv_part){self->layout, self->wire,    self->cursor,
                          self->limit,  self->scratch, .first_blank_line = -1};
    self->cursor.line = 0;
    place(self);
    td_element_reader_set_dtype(&self->elements, self->wire->dtype);
    if (self->wire->states_dtype)
        read_rows(self, true);
    else
        read_rows(self, false);
}
