#include "core/store/session/contents.h"

#include "core/store/store.h"

#include <string.h>
#include <xxhash.h>

static void free_stored(void *object)
{
    td_stored *stored = object;
    td_buffer_release(stored->entry.tensor.buffer);
    td_block_free(&stored->memory);
}

void td_contents_clear(td_contents *contents)
{
    td_table_clear(&contents->tensors, free_stored);
    contents->writes = contents->bytes = contents->digest = 0;
}

td_status td_contents_reserve(td_contents *contents, td_job *job, const char *name)
{
    if (td_table_find(&contents->tensors, name))
        return TD_OK;
    td_block memory;
    size_t name_size = strlen(name) + 1;
    TD_TRY(td_block_new(job->budget, sizeof(td_stored) + name_size, &memory, &job->error));
    td_stored *stored = memory.data;
    *stored = (td_stored){.entry.name = stored->name, .memory = memory};
    memcpy(stored->name, name, name_size);

    td_status status = td_table_add(&contents->tensors, stored, &job->error);
    if (status != TD_OK)
        free_stored(stored);
    return status;
}

/* Adds a tensor to the totals, or with a sign of −1 subtracts it. */
static void account(td_contents *contents, const td_stored *stored, int sign)
{
    if (!stored->entry.tensor.buffer)
        return;
    contents->bytes += sign * td_tensor_bytes(&stored->entry.tensor);
    contents->digest ^=
        (int64_t)XXH3_64bits_withSeed(stored->name, strlen(stored->name), (uint64_t)stored->number);
}

/* A version is the id in hex, a dash, and the number. printf would slow every small write. */
static void spell_version(char *version, const td_contents *contents, int64_t number)
{
    for (int shift = 60; shift >= 0; shift -= 4)
        *version++ = "0123456789abcdef"[contents->id >> shift & 15];
    *version++ = '-';
    for (int64_t rest = number / 10; rest > 0; rest /= 10)
        version++;
    version[1] = '\0';
    do
        *version-- = (char)('0' + number % 10);
    while ((number /= 10) > 0);
}

void td_contents_set(td_contents *contents, const char *name, const td_tensor *tensor,
                     int64_t number, td_blob blob)
{
    td_stored *stored = td_table_find(&contents->tensors, name);
    td_buffer *old = stored->entry.tensor.buffer;
    account(contents, stored, -1);
    stored->entry.tensor = *tensor;
    stored->number = number;
    stored->blob = blob;
    spell_version(stored->entry.version, contents, number);
    td_buffer_retain(tensor->buffer);
    td_buffer_release(old);
    account(contents, stored, 1);
}

void td_contents_remove(td_contents *contents, const char *name)
{
    td_stored *stored = td_table_find(&contents->tensors, name);
    if (!stored)
        return;
    account(contents, stored, -1);
    td_table_remove(&contents->tensors, stored);
    free_stored(stored);
}

/* Running a program. New names are reserved before computing, so that applying it cannot fail. */

static td_status prepare_writes(td_contents *contents, td_job *job, td_outcome *outcome)
{
    for (size_t i = 0; i < outcome->stored_count; i++) {
        td_descriptor *written = &outcome->stored[i];
        spell_version(written->version, contents, contents->writes + 1 + (int64_t)i);
        if (!written->created)
            continue;
        if (contents->tensors.count - outcome->deleted_count >= TD_MAX_SESSION_TENSORS)
            return td_fail(&job->error, TD_LIMIT_EXCEEDED, "a session holds at most %d tensors",
                           TD_MAX_SESSION_TENSORS);
        TD_TRY(td_contents_reserve(contents, job, written->name));
    }
    return TD_OK;
}

static td_status compute(td_contents *contents, td_job *job, td_execution *execution,
                         td_outcome *outcome, td_commit_hook *hook)
{
    TD_TRY(prepare_writes(contents, job, outcome));
    if (hook)
        TD_TRY(hook->before_run(hook, execution, outcome));
    TD_TRY(td_execution_run(execution));
    return hook ? hook->after_run(hook, outcome) : TD_OK;
}

static void apply(td_contents *contents, const td_execution *execution, const td_outcome *outcome,
                  const td_blob *blobs)
{
    for (size_t i = 0; i < outcome->stored_count; i++) {
        const td_descriptor *written = &outcome->stored[i];
        td_tensor tensor = {written->dtype, written->shape,
                            td_execution_buffer(execution, td_written_node(execution, i))};
        td_contents_set(contents, written->name, &tensor, ++contents->writes,
                        blobs ? blobs[i] : (td_blob){0});
    }
    for (size_t i = 0; i < outcome->deleted_count; i++)
        td_contents_remove(contents, outcome->deleted[i]);
}

td_status td_contents_run(td_contents *contents, td_job *job, const td_program *program,
                          double max_cost, td_outcome *outcome, td_commit_hook *hook)
{
    td_execution *execution = NULL;
    TD_TRY(td_execution_begin(job, contents->device, &contents->tensors, program, max_cost, outcome,
                              &execution));
    td_status status = compute(contents, job, execution, outcome, hook);
    if (status == TD_OK)
        apply(contents, execution, outcome, hook ? hook->blobs : NULL);
    td_execution_end(execution, status == TD_OK);

    for (size_t i = 0; status != TD_OK && i < outcome->stored_count; i++) {
        if (outcome->stored[i].created)
            td_contents_remove(contents, outcome->stored[i].name);
    }
    return status;
}
