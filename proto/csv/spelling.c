#include "proto/csv/spelling.h"

#include "proto/csv/plain.h"
#include "proto/json/token.h"

#include <math.h>
#include <string.h>

/* In any case. These are what pandas, R, Excel, C and databases write. */
const td_csv_word *td_csv_find_word(const char *start, const char *end)
{
    static const td_csv_word words[] = {
        {"false", 0, true},
        {"true", 1, true},
        {"", NAN},
        {"na", NAN},
        {"nan", NAN},
        {"-nan", NAN},
        {"n/a", NAN},
        {"#n/a", NAN},
        {"<na>", NAN},
        {"null", NAN},
        {"none", NAN},
        {"inf", INFINITY},
        {"+inf", INFINITY},
        {"-inf", -INFINITY},
        {"infinity", INFINITY},
        {"+infinity", INFINITY},
        {"-infinity", -INFINITY},
    };
    int64_t length = end - start;
    if (length >= (int64_t)sizeof words->text)
        return NULL;
    td_csv_bytes text;
    memcpy(&text, start, sizeof text);
    const td_csv_bytes places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    td_csv_bytes is_inside = (td_csv_bytes)(places < (char)length);
    td_csv_bytes is_capital = (td_csv_bytes)((text >= 'A') & (text <= 'Z'));
    text = (text | (is_capital & ' ') | (td_csv_bytes)(text == 0)) & is_inside;
    char key[sizeof text]; /* in lower case, and padded with the only NULs in it */
    memcpy(key, &text, sizeof key);
    for (const td_csv_word *word = words; word < words + TD_COUNT_OF(words); word++) {
        if (memcmp(word->text, key, sizeof key) == 0)
            return word;
    }
    return NULL;
}

static const char *json_of(const td_csv_word *word)
{
    if (word->is_bool)
        return word->value != 0 ? "true" : "false";
    return isnan(word->value) ? "NaN" : word->value > 0 ? "Infinity" : "-Infinity";
}

/* Each of these takes from the front of `rest`. */

static bool take_char(td_csv_cell *rest, char c)
{
    bool is_there = rest->start < rest->end && *rest->start == c;
    rest->start += is_there;
    return is_there;
}

static bool take_text(td_csv_cell *rest, const char *text)
{
    size_t length = strlen(text);
    bool is_there =
        (size_t)(rest->end - rest->start) >= length && !memcmp(rest->start, text, length);
    rest->start += is_there ? length : 0;
    return is_there;
}

static int copy_digits(td_csv_cell *rest, char **json)
{
    int count = 0;
    for (; rest->start < rest->end && td_is_digit(*rest->start); count++)
        *(*json)++ = *rest->start++;
    return count;
}

static void copy_sign(td_csv_cell *rest, char **json)
{
    if (take_char(rest, '-') || take_text(rest, "\u2212"))
        *(*json)++ = '-';
    else
        take_char(rest, '+');
}

/* The last is the no-break space in Windows-1252. */
static bool take_thousands_mark(td_csv_cell *rest, char decimal)
{
    return take_char(rest, decimal == '.' ? ',' : '.') || take_char(rest, ' ') ||
           take_char(rest, '\'') || take_text(rest, "\u2019") || take_text(rest, "\u00A0") ||
           take_text(rest, "\u202F") || take_char(rest, '\xA0');
}

/* Returns how many digits there are, or -1 if they are grouped, but not in thousands. */
static int copy_whole_part(td_csv_cell *rest, char decimal, char **json)
{
    int zeros = 0;
    while (take_char(rest, '0'))
        zeros++;
    int count = copy_digits(rest, json);
    if (count == 0)
        *(*json)++ = '0';
    bool may_group = zeros == 0 && count >= 1 && count <= 3;
    while (take_thousands_mark(rest, decimal)) {
        if (!may_group || copy_digits(rest, json) != 3)
            return -1;
    }
    return zeros + count;
}

/* A number that was copied from a web page often has no-break spaces around it. */
static void trim_no_break_spaces(td_csv_cell *rest)
{
    const int64_t length = strlen("\u00A0");
    while (take_text(rest, "\u00A0"))
        continue;
    while (rest->end - rest->start >= length && !memcmp(rest->end - length, "\u00A0", length))
        rest->end -= length;
}

static bool respell_number(td_csv_cell rest, char decimal, char *json)
{
    enum { MOST_ADDED = sizeof "00" };
    if (rest.end - rest.start > TD_CSV_SPELLING_ROOM - MOST_ADDED)
        return false;
    trim_no_break_spaces(&rest);
    copy_sign(&rest, &json);
    int digits = copy_whole_part(&rest, decimal, &json);
    if (digits >= 0 && take_char(&rest, decimal)) {
        *json++ = '.';
        int decimals = copy_digits(&rest, &json);
        if (decimals == 0 && decimal == ',')
            return false;
        if (decimals == 0)
            *json++ = '0';
        digits += decimals;
    }
    if (take_char(&rest, 'e') || take_char(&rest, 'E')) {
        *json++ = 'e';
        copy_sign(&rest, &json);
        if (copy_digits(&rest, &json) == 0)
            return false;
    }
    *json = '\0';
    return digits > 0 && td_csv_is_empty(rest);
}

bool td_csv_respell(td_csv_cell cell, char decimal, char json[static TD_CSV_SPELLING_ROOM])
{
    if (respell_number(cell, decimal, json))
        return true;
    const td_csv_word *word = td_csv_find_word(cell.start, cell.end);
    if (word)
        stpcpy(json, json_of(word));
    return word != NULL;
}

bool td_csv_is_placeholder(td_csv_cell cell)
{
    if (take_char(&cell, '#'))
        return !td_csv_is_empty(cell) && strchr("!?#", cell.end[-1]);
    while (take_char(&cell, '?') || take_char(&cell, '-') || take_char(&cell, '.') ||
           take_char(&cell, '*') || take_text(&cell, "\u2013") || take_text(&cell, "\u2014"))
        continue;
    return td_csv_is_empty(cell);
}

/*
 * The quick answer for most numbers, or else TD_CSV_TEXT. Only a mark with just three digits after
 * it could separate thousands.
 */
static td_csv_spelling plain_spelling_of(td_csv_cell cell)
{
    const char *mark = cell.start + (*cell.start == '-');
    while (td_is_digit(*mark))
        mark++;
    td_csv_value value;
    td_csv_plain plain = td_csv_read_plain(cell.start, cell.end, *mark == ',' ? ',' : '.', &value);
    if (plain == TD_CSV_PLAIN_INTEGER)
        return TD_CSV_UNMARKED;
    if (plain == TD_CSV_NOT_PLAIN || (cell.end - mark > 3 && !td_is_digit(mark[4])))
        return TD_CSV_TEXT;
    return *mark == ',' ? TD_CSV_WITH_COMMA : TD_CSV_WITH_POINT;
}

td_csv_spelling td_csv_spelling_of(td_csv_cell cell)
{
    td_csv_spelling spelling = plain_spelling_of(cell);
    if (spelling != TD_CSV_TEXT)
        return spelling;

    char json[TD_CSV_SPELLING_ROOM];
    size_t length = (size_t)(cell.end - cell.start);
    bool has_point = memchr(cell.start, '.', length);
    if (!has_point && !memchr(cell.start, ',', length)) {
        if (!td_csv_respell(cell, '.', json))
            return TD_CSV_TEXT;
        return *json == 'N' ? TD_CSV_MISSING : TD_CSV_UNMARKED;
    }
    bool suits_point = respell_number(cell, '.', json);
    if (!respell_number(cell, ',', json))
        return suits_point ? TD_CSV_WITH_POINT : TD_CSV_TEXT;
    if (!suits_point)
        return TD_CSV_WITH_COMMA;
    return has_point ? TD_CSV_EITHER_POINT : TD_CSV_EITHER_COMMA;
}
