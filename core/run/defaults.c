#include "core/run/defaults.h"

#include <cJSON.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As in a request, numbers are integers unless one is written with a point or an exponent. */
static bool take_numbers(const cJSON *value, bool are_real, td_default *parsed)
{
    td_tensor *tensor = &parsed->literal.tensor;
    bool is_array = cJSON_IsArray(value);
    int count = 0;
    for (const cJSON *item = is_array ? value->child : value; item; item = item->next, count++) {
        if (count == TD_MAX_RANK || !cJSON_IsNumber(item))
            return false;
        if (are_real)
            parsed->reals[count] = item->valuedouble;
        else
            parsed->integers[count] = (int64_t)item->valuedouble;
    }
    tensor->dtype = are_real ? TD_FLOAT64 : TD_INT64;
    tensor->shape = (td_shape){is_array, {count}};
    return true;
}

bool td_parse_default(const char *json, td_default *parsed)
{
    *parsed = (td_default){{TD_ARG_LITERAL, parsed->text, &parsed->literal},
                           {{TD_BOOL, .buffer = &parsed->buffer}, .untyped = true},
                           {{parsed->reals, sizeof parsed->reals}, .references = 1}};
    cJSON *value = cJSON_Parse(json);
    if (!value)
        return false;
    bool is_valid = true;
    if (cJSON_IsNull(value)) {
        parsed->arg.kind = TD_ARG_NULL;
    } else if (cJSON_IsBool(value)) {
        parsed->truth = (uint8_t)cJSON_IsTrue(value);
    } else if (cJSON_IsString(value)) {
        parsed->arg.kind = TD_ARG_TEXT;
        is_valid = snprintf(parsed->text, sizeof parsed->text, "%s", value->valuestring) <
                   (int)sizeof parsed->text;
    } else {
        is_valid = take_numbers(value, strpbrk(json, ".eE") != NULL, parsed);
    }
    cJSON_Delete(value);
    return is_valid;
}

/* [op][parameter]; built once, and constant afterwards. An op's row is NULL if that failed. */
static td_default **defaults;

static td_default *parse_row(const td_op *op)
{
    td_default *row = calloc((size_t)td_op_param_count(op), sizeof *row);
    for (int i = 0; row && op->params[i].name; i++) {
        if (op->params[i].default_json && !td_parse_default(op->params[i].default_json, &row[i])) {
            free(row);
            return NULL;
        }
    }
    return row;
}

static void parse_table(void)
{
    defaults = calloc(td_op_count(), sizeof(td_default *));
    for (size_t i = 0; defaults && i < td_op_count(); i++)
        defaults[i] = parse_row(td_op_at(i));
}

td_status td_defaults_of(const td_op *op, const td_default **row, td_error *error)
{
    static pthread_once_t parsed = PTHREAD_ONCE_INIT;
    pthread_once(&parsed, parse_table);
    *row = defaults ? defaults[td_op_number(op)] : NULL;
    if (!*row)
        return td_fail(error, TD_OUT_OF_MEMORY, "the defaults of %s could not be read", op->name);
    return TD_OK;
}
