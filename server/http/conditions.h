/* If-Match and If-None-Match, as conditions on one stored tensor. */
#pragma once

#include "core/run/program.h"
#include "server/http/headers.h"

/* If-Match comes first. The job owns what they point to. */
typedef struct td_conditions {
    td_condition all[2];
    size_t count;
} td_conditions;

TD_MUST_CHECK td_status td_conditions_parse(td_job *job, const td_headers *headers,
                                            const char *tensor, td_conditions *conditions);

/* Refuses conditional headers on a route with no version. Ignoring them would defeat them. */
TD_MUST_CHECK td_status td_conditions_refuse(const td_headers *headers, td_error *error);

/* The If-None-Match among them, or NULL. */
const td_condition *td_conditions_none_match(const td_conditions *conditions);

/* Whether the condition lists `version`, or is `*`. */
bool td_condition_lists(const td_condition *condition, const char *version);
