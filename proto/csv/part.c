#include "proto/csv/part.h"

#include "proto/csv/spelling.h"
#include "proto/json/number_text.h"
#include "proto/json/token.h"

#include <math.h>
#include <string.h>

enum { MOST_EXACT_DIGITS = 15 }; /* of an integer in float64 */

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

void td_csv_part_place(td_csv_part *self, char *scratch)
{
    size_t slots = (size_t)self->layout->slot_count;
    self->values = (td_csv_value *)scratch;
    self->lines = (int32_t *)(self->values + most_rows(self) * slots);
    self->kinds = (uint8_t *)(self->lines + most_rows(self));
    self->slot_kinds = memset(self->kinds + most_rows(self) * slots, 0, slots);
}

/* Any cell. */

static uint8_t kind_of_integer(td_token token, int64_t integer)
{
    if (token == TD_TOKEN_BOOL)
        return TD_CSV_BOOL;
    double rounded = (double)integer;
    return rounded < 0x1p63 && (int64_t)rounded == integer ? TD_CSV_INTEGER : TD_CSV_WIDE_INTEGER;
}

static td_csv_stop read_cell(td_csv_part *self, td_csv_cell cell, td_csv_value *value,
                             uint8_t *kind)
{
    char decimal = self->layout->decimal;
    if (!decimal && td_csv_spelling_of(cell) > TD_CSV_UNMARKED)
        return TD_CSV_NEEDS_DECIMAL;
    char json[TD_CSV_SPELLING_ROOM];
    if (!td_csv_respell(cell, decimal ? decimal : '.', json))
        return TD_CSV_NOT_A_NUMBER;

    td_token token = td_token_at(json);
    bool is_whole = token == TD_TOKEN_BOOL || token == TD_TOKEN_INTEGER;
    td_element_reader reader = self->elements;
    reader.end = json + strlen(json);
    if (!self->wire->states_dtype)
        td_element_reader_set_dtype(&reader, is_whole ? TD_INT64 : TD_FLOAT64);
    const char *at = json;
    td_misfit misfit = td_read_element(&reader, &at, value->element);
    if (misfit != TD_FITS)
        return misfit == TD_MISFIT_RANGE ? TD_CSV_OUT_OF_RANGE : TD_CSV_NOT_AN_INTEGER;
    bool is_integer = is_whole && !self->wire->states_dtype;
    *kind = is_integer ? kind_of_integer(token, value->integer) : TD_CSV_FLOAT;
    return TD_CSV_FINISHED;
}

/*
 * Most cells are a number and nothing else, which is read where it lies. This returns where the
 * number stops, or NULL to leave the cell to read_cell. The caller checks that the cell ends there.
 */
static inline const char *read_plain_number(td_csv_part *self, const char *start, char decimal,
                                            bool is_typed, td_csv_value *value, uint8_t *kind)
{
    bool is_negative = *start == '-';
    const char *digits = start + is_negative;
    const char *at = digits;
    uint64_t magnitude = 0;
    for (; td_is_digit(*at); at++)
        magnitude = 10 * magnitude + (uint64_t)(*at - '0');
    bool has_fraction = decimal && *at == decimal && td_is_digit(at[1]);
    if (at == digits)
        return NULL;

    *kind = TD_CSV_FLOAT;
    if (is_typed) {
        bool is_json = *at != '.' || decimal == '.';
        return is_json && td_read_element(&self->elements, &start, value->element) == TD_FITS
                   ? start
                   : NULL;
    }
    if (has_fraction) {
        at = td_decimal_to_f64(start, self->elements.end, decimal, &value->real);
        return isinf(value->real) ? NULL : at;
    }
    *kind = TD_CSV_INTEGER;
    value->integer = (int64_t)((magnitude ^ -(uint64_t)is_negative) + is_negative);
    return at - digits <= MOST_EXACT_DIGITS && magnitude >= is_negative ? at : NULL;
}

/* Rows. */

/* Returns whether the row was a comment, or had only empty cells and is not wanted. */
static bool skip_row(td_csv_part *self)
{
    const td_csv_layout *layout = self->layout;
    td_csv_cursor cursor = self->cursor;
    if (td_csv_is_comment(cursor.at) && !layout->is_text[0]) {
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

static td_csv_stop take_any_cell(td_csv_part *self, td_csv_cursor *cursor, int column,
                                 td_csv_step *step, int64_t place)
{
    self->column = column;
    *step = td_csv_take_cell(cursor, &self->cell);
    if (*step > TD_CSV_NEXT_ROW)
        return *step == TD_CSV_OPEN_QUOTE ? TD_CSV_UNCLOSED : TD_CSV_MISQUOTED;
    if (place >= 0)
        return read_cell(self, self->cell, &self->values[place], &self->kinds[place]);
    return TD_CSV_FINISHED;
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

static td_csv_stop read_row(td_csv_part *self)
{
    /* In locals, since a store to a byte could otherwise change any of them. */
    const int width = self->layout->width;
    const int *slots = self->layout->slots;
    const char decimal = self->layout->decimal;
    const bool is_typed = self->wire->states_dtype;
    const int64_t first = self->row_count * self->layout->slot_count;
    td_csv_value *values = self->values + first;
    uint8_t *kinds = self->kinds + first;
    td_csv_cursor cursor = self->cursor;

    td_csv_stop stop = TD_CSV_FINISHED;
    td_csv_step step = TD_CSV_NEXT_CELL;
    int column = 0;
    for (; column < width && step == TD_CSV_NEXT_CELL && stop == TD_CSV_FINISHED; column++) {
        int slot = slots[column];
        const char *end = slot == TD_CSV_LEFT_OUT
                              ? NULL
                              : read_plain_number(self, cursor.at, decimal, is_typed, &values[slot],
                                                  &kinds[slot]);
        if (end && (*end == cursor.delimiter || td_csv_is_line_end(*end))) {
            step = td_csv_pass(&cursor, end);
            continue;
        }
        td_csv_cursor moved = cursor;
        td_csv_step taken;
        stop = take_any_cell(self, &moved, column, &taken, slot < 0 ? -1 : first + slot);
        cursor = moved;
        step = taken;
    }
    td_csv_cursor next = cursor;
    if (stop != TD_CSV_FINISHED || step != TD_CSV_NEXT_ROW || column < width)
        stop = check_length(self, &next, stop);
    if (stop == TD_CSV_FINISHED) {
        self->lines[self->row_count++] = (int32_t)self->cursor.line;
        self->cursor = next;
    }
    return stop;
}

static void gather_kinds(td_csv_part *self)
{
    int slots = self->layout->slot_count;
    uint8_t *restrict all = self->slot_kinds;
    const uint8_t *restrict row = self->kinds;
    for (int64_t left = self->row_count; left > 0; left--, row += slots) {
        for (int slot = 0; slot < slots; slot++)
            all[slot] |= row[slot];
    }
}

void td_csv_part_read(td_csv_part *self)
{
    self->first_blank_line = -1;
    self->elements.end = self->cursor.end;
    td_element_reader_set_dtype(&self->elements, self->wire->dtype);
    while (self->cursor.at < self->limit && self->stop == TD_CSV_FINISHED) {
        char first = *self->cursor.at;
        if (!td_is_digit(first) && first != '-' && skip_row(self))
            self->skipped_lines++;
        else
            self->stop = read_row(self);
    }
    gather_kinds(self);
}
