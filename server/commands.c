#include "server/commands.h"

#include "core/base/checked.h"
#include "core/base/pool.h"
#include "core/store/inspection.h"
#include "server/config/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

typedef struct command_run {
    td_inspection inspection; /* first, so that it casts to this struct */
    bool is_on_terminal;      /* so progress is one line, which is rewritten */
    int64_t show_at_ns;
} command_run;

static void show_progress(td_inspection *inspection)
{
    enum { MIB = 1 << 20 };
    command_run *self = (command_run *)inspection;
    if (td_now_ns() < self->show_at_ns)
        return;
    self->show_at_ns = td_now_ns() + (self->is_on_terminal ? TD_SECOND_NS / 5 : 2 * TD_SECOND_NS);
    int64_t total = td_max(td_max(inspection->total_bytes, inspection->done_bytes), 1);
    fprintf(stderr, "%3.0f%%: %" PRId64 " of %" PRId64 " MiB%s",
            100 * (double)inspection->done_bytes / (double)total, inspection->done_bytes / MIB,
            total / MIB, self->is_on_terminal ? "\r" : "\n");
}

static void clear_progress(const command_run *self)
{
    if (self->is_on_terminal)
        fputs("\033[K", stderr);
}

/* Names hold no control characters, unless they are what is damaged. */
static void show_damage(td_inspection *inspection, const char *tenant, const char *message)
{
    char line[2048];
    snprintf(line, sizeof line, "%s%s%s%s", tenant ? "tenant " : "", tenant ? tenant : "",
             tenant ? ": " : "", message);
    for (char *at = line; *at; at++)
        *at = iscntrl((unsigned char)*at) ? '?' : *at;
    clear_progress((command_run *)inspection);
    puts(line);
}

static td_status inspect(const td_settings *settings, td_store *store, td_job *job)
{
    command_run self = {{show_progress, show_damage}, isatty(STDERR_FILENO)};
    td_inspection *found = &self.inspection;
    bool backs_up = settings->command == TD_BACKUP;
    td_status status = backs_up ? td_store_back_up(store, job, settings->target, found)
                                : td_store_verify(store, job, found);
    clear_progress(&self);
    TD_TRY(status);
    if (found->damaged > 0)
        return td_fail(&job->error, TD_SESSION_DAMAGED,
                       "the store is damaged in %" PRId64 " place(s)%s", found->damaged,
                       backs_up ? "; the backup has all the rest" : "");
    if (backs_up)
        printf("backed up %" PRId64 " session(s) to %s\n", found->sessions, settings->target);
    else
        printf("verified %" PRId64 " session(s), %" PRId64 " tensor(s) and %" PRId64
               " bytes, and found no damage\n",
               found->sessions, found->tensors, found->done_bytes);
    return TD_OK;
}

td_status td_run_command(const td_settings *settings, td_error *error)
{
    if (strcmp(settings->store, "memory") == 0)
        return td_fail(error, TD_INVALID_PARAMETER, "--store memory keeps nothing to inspect");
    td_heap *heap = td_heap_new(SIZE_MAX / 4); /* a command needs some tens of MiB */
    td_budget *budget = heap ? td_budget_new(heap, SIZE_MAX) : NULL;
    td_job job;
    td_job_init(&job, "", budget);
    job.pool = td_pool_new((int)settings->threads);
    td_store_options options = {settings->store, .heap = heap, .budget = budget,
                                .blobs = settings->blobs, .only_reads = true};
    td_store *store = NULL;
    td_status status = budget && job.pool ? td_store_open(&options, &store, &job.error)
                                          : td_fail(&job.error, TD_OUT_OF_MEMORY,
                                                    "there is no memory to start with");
    if (status == TD_OK)
        status = inspect(settings, store, &job);
    *error = job.error;
    td_job_finish(&job);
    td_store_close(store);
    if (job.pool)
        td_pool_free(job.pool);
    td_budget_free(budget);
    td_heap_free(heap);
    return status;
}
