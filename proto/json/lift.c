#include "proto/json/lift.h"

#include "core/base/name.h"
#include "proto/json/token.h"
#include "proto/limits.h"

#include <ctype.h>
#include <string.h>

static const char PLACEHOLDER[] = "true";
enum { PLACEHOLDER_LENGTH = sizeof PLACEHOLDER - 1 };

typedef struct lifter {
    td_job *job;
    td_text_span source;
    const char *at;
    int depth;
    int values;
    td_skeleton *skeleton;
    td_lifted **tail;
} lifter;

static td_status fail_at(lifter *self, const char *at, const char *problem)
{
    return td_fail_syntax(&self->job->error, self->source.document, at,
                          at >= self->source.end ? "the text ends too early" : problem);
}

static td_status check_depth(lifter *self, int depth)
{
    if (depth <= TD_MAX_JSON_DEPTH)
        return TD_OK;
    return td_fail(&self->job->error, TD_LIMIT_EXCEEDED, "JSON depth is limited to %d levels",
                   TD_MAX_JSON_DEPTH);
}

/* Lifts the text from here to `end`, and moves past it. */
static td_status lift_until(lifter *self, const char *end)
{
    td_lifted *lifted = td_job_alloc(self->job, 1, sizeof *lifted);
    if (!lifted)
        return TD_OUT_OF_MEMORY;
    *lifted = (td_lifted){.start = self->at, .end = end};
    *self->tail = lifted;
    self->tail = &lifted->next;

    self->skeleton->length += PLACEHOLDER_LENGTH - (size_t)(end - self->at);
    self->at = end;
    return TD_OK;
}

static bool is_usable_escape(const char *escape)
{
    if (escape[1] != 'u')
        return escape[1] != '\0' && strchr("\"\\/bfnrt", escape[1]);
    for (int i = 2; i < 6; i++) {
        if (!isxdigit((unsigned char)escape[i]))
            return false;
    }
    return memcmp(escape + 2, "0000", 4) != 0;
}

/* Moves `*cursor` from a string's opening quote to past its closing one. */
static td_status skip_string(lifter *self, const char **cursor)
{
    const char *start = *cursor + 1;
    const char *at = start;
    bool ascii = true;
    for (;; at++) {
        while (td_is_plain(*at))
            at++;
        if (*at == '"')
            break;
        if ((unsigned char)*at < ' ')
            return fail_at(self, at, "a string holds a control character");
        ascii &= (unsigned char)*at < 0x80;
        if (*at == '\\' && !is_usable_escape(at++))
            return fail_at(self, at - 1, "a string holds a bad escape, or \\u0000");
    }
    size_t length = (size_t)(at - start);
    size_t valid = ascii ? length : td_utf8_prefix(start, length);
    if (valid < length)
        return fail_at(self, start + valid, "a string is not UTF-8");
    *cursor = at + 1;
    return TD_OK;
}

/* Finds the end of the array that starts here, or gives NULL if it holds an object. */
static td_status find_array_end(lifter *self, const char **end)
{
    const char *at = self->at;
    int depth = self->depth;
    do {
        at += strcspn(at, "[]{}\"");
        switch (*at) {
        case '[':
            TD_TRY(check_depth(self, ++depth));
            at++;
            break;
        case ']':
            depth--;
            at++;
            break;
        case '"': TD_TRY(skip_string(self, &at)); break;
        case '{': *end = NULL; return TD_OK;
        default: return fail_at(self, at, "an array is not closed");
        }
    } while (depth > self->depth);
    *end = at;
    return TD_OK;
}

static td_status enter(lifter *self)
{
    self->at++;
    return check_depth(self, ++self->depth);
}

static td_status take_value(lifter *self)
{
    if (++self->values > TD_MAX_JSON_VALUES)
        return td_fail(&self->job->error, TD_LIMIT_EXCEEDED,
                       "JSON values are limited to %d, counting an array of numbers as one",
                       TD_MAX_JSON_VALUES);

    if (*self->at == '"')
        return skip_string(self, &self->at);
    if (*self->at == '{')
        return enter(self);
    if (*self->at == '[') {
        const char *end = NULL;
        TD_TRY(find_array_end(self, &end));
        return end ? lift_until(self, end) : enter(self);
    }

    td_token token = td_token_at(self->at);
    if (token == TD_TOKEN_NONE)
        return fail_at(self, self->at, "expected a value, or a key in double quotes");
    const char *end = td_skip_token(self->at, self->source.end);
    if (token != TD_TOKEN_NULL)
        return lift_until(self, end);
    self->at = end;
    return TD_OK;
}

td_status td_lift(td_job *job, td_text_span source, bool open, td_skeleton *skeleton)
{
    *skeleton = (td_skeleton){source, (size_t)(source.end - source.start)};
    lifter self = {.job = job,
                   .source = source,
                   .at = source.start,
                   .skeleton = skeleton,
                   .tail = &skeleton->lifted};
    if (open)
        TD_TRY(enter(&self));

    while ((self.at = td_skip_space(self.at)) < source.end) {
        bool closes = *self.at == ']' || *self.at == '}';
        if (closes && self.depth-- == 0)
            return fail_at(&self, self.at, "a bracket closes nothing");
        if (*self.at == ',' && *td_skip_space(self.at + 1) == '}')
            return fail_at(&self, self.at, "a comma follows the last member");
        if (closes || *self.at == ',' || *self.at == ':')
            self.at++;
        else
            TD_TRY(take_value(&self));
    }
    return TD_OK;
}

void td_skeleton_write(const td_skeleton *skeleton, char *text)
{
    const char *from = skeleton->source.start;
    for (const td_lifted *lifted = skeleton->lifted; lifted; lifted = lifted->next) {
        text = mempcpy(text, from, (size_t)(lifted->start - from));
        text = mempcpy(text, PLACEHOLDER, PLACEHOLDER_LENGTH);
        from = lifted->end;
    }
    text = mempcpy(text, from, (size_t)(skeleton->source.end - from));
    *text = '\0';
}

const char *td_skeleton_locate(const td_skeleton *skeleton, size_t offset)
{
    td_text_span source = skeleton->source;
    const char *from = source.start;
    for (const td_lifted *lifted = skeleton->lifted; lifted; lifted = lifted->next) {
        size_t before = (size_t)(lifted->start - from);
        if (offset < before + PLACEHOLDER_LENGTH)
            return from + (offset < before ? offset : before);
        offset -= before + PLACEHOLDER_LENGTH;
        from = lifted->end;
    }
    return offset < (size_t)(source.end - from) ? from + offset : source.end;
}
