#include "server/http/conditions.h"

#include <string.h>

#define SEPARATORS ", \t"

/*
 * Cuts the tag at `*cursor` out of its text, or returns NULL if it is malformed. Quotes are
 * optional, so that a descriptor's `version` can be pasted in. Compressing proxies make our tags
 * weak, and a weak tag counts only for If-None-Match; otherwise it keeps its W/, and never matches.
 */
static const char *cut_tag(char **cursor, bool weak_counts)
{
    char *start = *cursor;
    bool weak = !strncmp(start, "W/", 2);
    char *tag = weak ? start + 2 : start;
    bool quoted = *tag == '"';
    tag += quoted;

    char *end = tag + strcspn(tag, quoted ? "\"" : SEPARATORS "\"*");
    if (quoted ? *end != '"' : *end == '"' || *end == '*')
        return NULL;
    *cursor = *end ? end + 1 : end;
    *end = '\0';
    return weak && !weak_counts ? start : tag;
}

static bool is_wildcard(const char *text)
{
    return *text == '*' && text[1 + strspn(text + 1, " \t")] == '\0';
}

static td_status parse_versions(td_job *job, td_header header, const char *text,
                                td_condition *condition)
{
    size_t length = strlen(text);
    char *cursor = td_job_copy_text(job, text, length);
    const char **versions = td_job_alloc(job, length / 2 + 1, sizeof *versions);
    if (!cursor || !versions)
        return TD_OUT_OF_MEMORY;
    condition->versions = versions;

    const char *tag = NULL;
    while (*(cursor += strspn(cursor, SEPARATORS)) && (tag = cut_tag(&cursor, condition->negated)))
        versions[condition->version_count++] = tag;
    if (!tag)
        return td_fail(&job->error, TD_BAD_REQUEST, "%s must be * or a list of ETags, not '%s'",
                       td_header_name(header), text);
    return TD_OK;
}

td_status td_conditions_parse(td_job *job, const td_headers *headers, const char *tensor,
                              td_conditions *conditions)
{
    for (td_header header = TD_HEADER_IF_MATCH; header <= TD_HEADER_IF_NONE_MATCH; header++) {
        const char *text = headers->values[header];
        if (!text)
            continue;
        td_condition *condition = &conditions->all[conditions->count++];
        *condition = (td_condition){.name = tensor, .negated = header == TD_HEADER_IF_NONE_MATCH};
        if (!is_wildcard(text))
            TD_TRY(parse_versions(job, header, text, condition));
    }
    return TD_OK;
}

td_status td_conditions_refuse(const td_headers *headers, td_error *error)
{
    for (td_header header = TD_HEADER_IF_MATCH; header < TD_HEADER_COUNT; header++) {
        if (headers->values[header])
            return td_fail(error, TD_BAD_REQUEST,
                           "%s does not apply here, but only to reading or writing one tensor or "
                           "program; an op or a program takes \"if\" in its body",
                           td_header_name(header));
    }
    return TD_OK;
}

const td_condition *td_conditions_none_match(const td_conditions *conditions)
{
    const td_condition *last = &conditions->all[conditions->count > 1];
    return last->negated ? last : NULL;
}

bool td_condition_lists(const td_condition *condition, const char *version)
{
    for (size_t i = 0; i < condition->version_count; i++) {
        if (!strcmp(condition->versions[i], version))
            return true;
    }
    return condition->version_count == 0;
}
