#include "proto/json/parse.h"

#include "core/base/name.h"
#include "core/base/suggest.h"
#include "core/base/table.h"
#include "proto/json/token.h"

#include <cJSON.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/*
 * cJSON's allocator is global, so a thread-local tells it which job to charge. Outside a parse it
 * falls back to malloc, for any other user of the library.
 */

typedef struct cjson_arena {
    td_job *job;
    bool refused;
} cjson_arena;

static _Thread_local cjson_arena *current_arena;

static void *allocate_for_cjson(size_t size)
{
    if (!current_arena)
        return malloc(size);
    void *object = td_job_alloc(current_arena->job, size, 1);
    current_arena->refused |= !object;
    return object;
}

static void free_for_cjson(void *object)
{
    if (!current_arena)
        free(object);
}

static void install_allocator(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){allocate_for_cjson, free_for_cjson});
}

static td_status parse_skeleton(td_job *job, const td_skeleton *skeleton, char *text,
                                const cJSON **tree)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_allocator);

    td_skeleton_write(skeleton, text);
    const char *stop = text;
    cjson_arena arena = {.job = job};
    current_arena = &arena;
    *tree = cJSON_ParseWithLengthOpts(text, skeleton->length + 1, &stop, true);
    current_arena = NULL;
    if (*tree)
        return TD_OK;
    if (arena.refused)
        return TD_OUT_OF_MEMORY;

    const char *at = td_skeleton_locate(skeleton, (size_t)(stop - text));
    return td_fail_syntax(&job->error, skeleton->source.document, at,
                          at == skeleton->source.end ? "the text ends too early"
                                                     : "unexpected text");
}

/* Puts the lifted text back, in the order of the placeholders. */
static td_status restore(td_job *job, const cJSON *node, const char *document,
                         const td_lifted **next, td_json *value)
{
    *value = (td_json){.key = node->string};
    if (node->type == cJSON_String) {
        value->kind = TD_JSON_STRING;
        value->string = node->valuestring;
    } else if (node->type == cJSON_True) {
        const td_lifted *lifted = *next;
        *next = lifted->next;
        bool boolean = td_word_at(lifted->start) == TD_TOKEN_BOOL;
        value->kind = *lifted->start == '[' ? TD_JSON_ARRAY
                      : boolean             ? TD_JSON_BOOL
                                            : TD_JSON_NUMBER;
        value->span = (td_text_span){document, lifted->start, lifted->end};
    } else if (node->type != cJSON_NULL) {
        value->kind = node->type == cJSON_Array ? TD_JSON_LIST : TD_JSON_OBJECT;
        value->count = (size_t)cJSON_GetArraySize(node);
        td_json *item = td_job_alloc(job, value->count, sizeof *item);
        if (!item)
            return TD_OUT_OF_MEMORY;
        value->items = item;
        for (const cJSON *child = node->child; child; child = child->next)
            TD_TRY(restore(job, child, document, next, item++));
    }
    return TD_OK;
}

static td_status parse_span(td_job *job, td_text_span source, bool open, td_json *root)
{
    td_skeleton skeleton;
    TD_TRY(td_lift(job, source, open, &skeleton));

    char small[1024];
    td_block large = {0};
    if (skeleton.length >= sizeof small)
        TD_TRY(td_block_new(job->budget, skeleton.length + 1, &large, &job->error));
    const cJSON *tree = NULL;
    td_status status = parse_skeleton(job, &skeleton, large.data ? large.data : small, &tree);
    td_block_free(&large);
    TD_TRY(status);

    const td_lifted *next = skeleton.lifted;
    return restore(job, tree, source.document, &next, root);
}

td_status td_json_parse(td_job *job, const char *text, size_t length, td_json *root)
{
    const char *start = strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
    return parse_span(job, (td_text_span){start, start, text + length}, false, root);
}

td_status td_json_mismatch(td_job *job, const td_json *value, const char *what,
                           const char *expected)
{
    static const char *const kinds[] = {
        [TD_JSON_NULL] = "null",       [TD_JSON_BOOL] = "a boolean", [TD_JSON_NUMBER] = "a number",
        [TD_JSON_STRING] = "a string", [TD_JSON_ARRAY] = "an array", [TD_JSON_LIST] = "an array",
        [TD_JSON_OBJECT] = "an object"};
    return td_fail(&job->error, TD_INVALID_PARAMETER, "%s must be %s, but is %s", what, expected,
                   kinds[value->kind]);
}

td_status td_json_list(td_job *job, const td_json *value, const char *what, td_json *list)
{
    if (value->kind == TD_JSON_ARRAY)
        return parse_span(job, value->span, true, list);
    *list = *value;
    return value->kind == TD_JSON_LIST ? TD_OK : td_json_mismatch(job, value, what, "an array");
}

static td_status expect_object(td_job *job, const td_json *value, const char *what, td_json *object)
{
    bool empty_array = value->kind == TD_JSON_ARRAY && *td_skip_space(value->span.start + 1) == ']';
    *object = empty_array ? (td_json){.kind = TD_JSON_OBJECT, .items = NULL, .count = 0} : *value;
    return object->kind == TD_JSON_OBJECT ? TD_OK : td_json_mismatch(job, value, what, "an object");
}

static td_status fail_repeated(td_job *job, const char *what, const char *key)
{
    return td_fail_param(&job->error, TD_INVALID_PARAMETER, key, "'%s' is repeated in %s", key,
                         what);
}

td_status td_json_map(td_job *job, const td_json *value, const char *what, td_json *object)
{
    TD_TRY(expect_object(job, value, what, object));
    td_table seen = {0};
    td_status status = TD_OK;
    for (size_t i = 0; i < object->count && status == TD_OK; i++) {
        const td_json *member = &object->items[i];
        status = td_table_find(&seen, member->key)
                     ? fail_repeated(job, what, member->key)
                     : td_table_add(&seen, (void *)member, &job->error);
    }
    td_table_clear(&seen, NULL);
    return status;
}

const td_json *td_json_member(const td_json *object, const char *key)
{
    for (size_t i = 0; i < object->count; i++) {
        if (td_same_text(object->items[i].key, key))
            return &object->items[i];
    }
    return NULL;
}

static td_member *find_field(td_member *fields, size_t count, const char *key)
{
    for (td_member *field = fields; field < fields + count; field++) {
        if (td_same_text(field->name, key) || (field->alias && td_same_text(field->alias, key)))
            return field;
    }
    return NULL;
}

static td_status fail_unknown(td_job *job, const char *what, const char *key,
                              const td_member *fields, size_t count)
{
    td_suggestion suggestion = {.typed = key};
    for (size_t i = 0; i < count; i++)
        td_suggestion_offer(&suggestion, fields[i].name);
    if (suggestion.distance <= 1 + (int)strnlen(key, 12) / 3)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, key,
                             "%s takes no '%.100s'; did you mean '%s'?", what, key,
                             suggestion.nearest);

    char known[256] = "";
    for (size_t i = 0, length = 0; i < count && length < sizeof known; i++)
        length += (size_t)snprintf(known + length, sizeof known - length, "%s%s", i > 0 ? ", " : "",
                                   fields[i].name);
    return td_fail_param(&job->error, TD_INVALID_PARAMETER, key,
                         "%s takes no '%.100s'; the nearest is '%s', of %s", what, key,
                         suggestion.nearest, known);
}

td_status td_json_bind(td_job *job, const td_json *value, const char *what, td_member *fields,
                       size_t count)
{
    td_json object;
    TD_TRY(expect_object(job, value, what, &object));
    for (size_t i = 0; i < object.count; i++) {
        const td_json *member = &object.items[i];
        td_member *field = find_field(fields, count, member->key);
        if (!field)
            return fail_unknown(job, what, member->key, fields, count);
        if (field->value)
            return fail_repeated(job, what, field->name);
        field->value = member;
    }
    return TD_OK;
}

td_status td_attribute_error(td_job *job, const char *param, td_status status)
{
    if (status != TD_OK && !job->error.param)
        job->error.param = param;
    return status;
}
