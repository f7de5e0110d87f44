/* The query's options. */
#include "proto/formats/wire.h"

#include "core/base/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

td_status td_wire_dtype(const char *name, const char *param, td_dtype *dtype, td_error *error)
{
    if (td_dtype_parse(name, dtype))
        return TD_OK;
    td_suggestion suggestion = {.typed = name};
    for (td_dtype known = 0; known < TD_DTYPE_COUNT; known++)
        td_suggestion_offer(&suggestion, td_dtype_name(known));
    return td_fail_param(error, TD_INVALID_DTYPE, param,
                         "'%.64s' is not a dtype; did you mean '%s'?", name, suggestion.nearest);
}

td_status td_wire_agrees(const td_wire *wire, td_dtype dtype, const td_shape *shape,
                         td_error *error)
{
    if (wire->states_dtype && wire->dtype != dtype)
        return td_fail_param(error, TD_INVALID_DTYPE, "dtype",
                             "?dtype= states %s, but the body is %s; to convert it, use ?cast=",
                             td_dtype_name(wire->dtype), td_dtype_name(dtype));
    if (wire->states_shape && !td_shape_equal(&wire->shape, shape))
        return td_fail_param(error, TD_INVALID_SHAPE, "shape",
                             "?shape= states %s, but the body has shape %s",
                             td_shape_text(&wire->shape).text, td_shape_text(shape).text);
    return TD_OK;
}

/* "2,3", or nothing for rank 0. */
static td_status parse_shape(const char *text, td_shape *shape, td_error *error)
{
    for (const char *at = text + strspn(text, " "); *at != '\0'; at += strspn(at, " ")) {
        char *end;
        errno = 0;
        int64_t dim = strtoll(at, &end, 10);
        end += strspn(end, " ");
        if (!isdigit((unsigned char)*at) || errno == ERANGE || (*end != ',' && *end != '\0') ||
            shape->rank == TD_MAX_RANK)
            return td_fail_param(error, TD_INVALID_SHAPE, "shape",
                                 "?shape= takes up to %d sizes with commas between, such as 2,3, "
                                 "but is '%.200s'",
                                 TD_MAX_RANK, text);
        shape->dims[shape->rank++] = dim;
        at = end + (*end == ',');
    }
    td_status status = td_shape_check(shape, error);
    if (status != TD_OK)
        error->param = "shape";
    return status;
}

/* An option that is one of two words. */
static td_status parse_switch(const char *param, const char *text, const char *on, const char *off,
                              bool *value, td_error *error)
{
    *value = text && strcasecmp(text, on) == 0;
    if (!text || *value || strcasecmp(text, off) == 0)
        return TD_OK;
    return td_fail_param(error, TD_INVALID_PARAMETER, param, "?%s= takes %s or %s, but is '%.64s'",
                         param, on, off, text);
}

/* CSV's options. */

static td_status parse_choice(const char *param, const char *text, const char *yes, const char *no,
                              td_csv_choice *choice, td_error *error)
{
    bool is_yes = false;
    TD_TRY(parse_switch(param, text, yes, no, &is_yes, error));
    *choice = !text ? TD_CSV_UNSTATED : is_yes ? TD_CSV_YES : TD_CSV_NO;
    return TD_OK;
}

/* A mark is given by its name, or as itself. `names` is for the message, and has one for each. */
static td_status parse_mark(const char *param, const char *text, const char *marks,
                            const char *names, char *mark, td_error *error)
{
    for (const char *name = names; text && *marks; marks++) {
        size_t length = strcspn(name, ",");
        if ((strlen(text) == length && strncasecmp(text, name, length) == 0) ||
            (text[0] == *marks && text[1] == '\0')) {
            *mark = *marks;
            return TD_OK;
        }
        name += length + strspn(name + length, ", ");
    }
    if (!text)
        return TD_OK;
    return td_fail_param(error, TD_INVALID_PARAMETER, param, "?%s= takes one of %s, but is '%.64s'",
                         param, names, text);
}

static td_status parse_skip(const char *text, int64_t *lines, td_error *error)
{
    char *end = NULL;
    *lines = text ? strtoll(text, &end, 10) : 0;
    if (!text || (isdigit((unsigned char)*text) && *end == '\0'))
        return TD_OK;
    return td_fail_param(error, TD_INVALID_PARAMETER, "skip",
                         "?skip= takes a number of lines, but is '%.64s'", text);
}

static td_status parse_csv_options(const td_wire_text *text, td_csv_options *csv, td_error *error)
{
    const char *const stated[][2] = {{"total", text->total},         {"blank", text->blank},
                                     {"skip", text->skip},           {"decimal", text->decimal},
                                     {"delimiter", text->delimiter}, {"header", text->header},
                                     {"columns", text->columns}};
    for (size_t i = 0; i < TD_COUNT_OF(stated); i++)
        csv->first_stated = stated[i][1] ? stated[i][0] : csv->first_stated;
    csv->columns = text->columns;
    TD_TRY(parse_choice("header", text->header, "true", "false", &csv->header, error));
    TD_TRY(parse_choice("blank", text->blank, "nan", "skip", &csv->keeps_blank, error));
    TD_TRY(parse_choice("total", text->total, "keep", "skip", &csv->keeps_total, error));
    TD_TRY(parse_mark("delimiter", text->delimiter, ",;\t| ", "comma, semicolon, tab, pipe, space",
                      &csv->delimiter, error));
    TD_TRY(parse_mark("decimal", text->decimal, ".,", "point, comma", &csv->decimal, error));
    return parse_skip(text->skip, &csv->skip, error);
}

static td_status parse_formats(const td_wire_text *text, td_wire *wire, td_error *error)
{
    if (!text->format) {
        wire->accepted_count = td_formats_accepted(text->accept, wire->accepted);
        if (wire->accepted_count > 0)
            return TD_OK;
        return td_fail(error, TD_NOT_ACCEPTABLE, "Accept allows none of %s",
                       td_list_formats(td_format_media_type).text);
    }
    for (td_format format = 0; format < TD_FORMAT_COUNT; format++) {
        if (strcmp(text->format, td_format_name(format)) == 0) {
            wire->accepted[wire->accepted_count++] = format;
            return TD_OK;
        }
    }
    return td_fail_param(error, TD_NOT_ACCEPTABLE, "format",
                         "?format= takes one of %s, but is '%.64s'",
                         td_list_formats(td_format_name).text, text->format);
}

td_status td_wire_parse(const td_wire_text *text, td_wire *wire, td_error *error)
{
    *wire = (td_wire){.states_dtype = text->dtype != NULL,
                      .states_shape = text->shape != NULL,
                      .casts = text->cast != NULL,
                      .states_format = text->format != NULL};
    if (text->dtype)
        TD_TRY(td_wire_dtype(text->dtype, "dtype", &wire->dtype, error));
    if (text->shape)
        TD_TRY(parse_shape(text->shape, &wire->shape, error));
    if (text->cast)
        TD_TRY(td_wire_dtype(text->cast, "cast", &wire->cast, error));
    TD_TRY(parse_switch("null", text->null, "nan", "error", &wire->null_is_nan, error));
    TD_TRY(parse_switch("flat", text->flat, "true", "false", &wire->flat, error));
    TD_TRY(parse_switch("profile", text->profile, "true", "false", &wire->profiles, error));
    TD_TRY(parse_switch("int64", text->int64, "string", "number", &wire->int64_as_string, error));
    TD_TRY(parse_csv_options(text, &wire->csv, error));
    return parse_formats(text, wire, error);
}
