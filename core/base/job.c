#include "core/base/job.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { SMALLEST_PAGE = 16 << 10, LARGEST_PAGE = 2 << 20 };

/* The header of one block of the arena. */
typedef struct td_arena_page {
    alignas(max_align_t) td_block block;
    struct td_arena_page *older;
    size_t used;
} arena_page;

typedef struct td_cleanup {
    void (*clean)(void *);
    void *object;
    struct td_cleanup *older;
} cleanup;

int64_t td_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * TD_SECOND_NS + now.tv_nsec;
}

void td_job_init(td_job *job, const char *tenant, td_budget *budget)
{
    *job = (td_job){.tenant = tenant,
                    .budget = budget,
                    .tenant_budget = budget,
                    .deadline_ns = TD_NO_DEADLINE,
                    .error.step = TD_NO_STEP};
}

void td_job_init_part(td_job *part, const td_job *whole)
{
    td_job_init(part, whole->tenant, whole->budget);
    part->whole = whole;
}

void td_job_finish(td_job *job)
{
    for (; job->arena.cleanups; job->arena.cleanups = job->arena.cleanups->older)
        job->arena.cleanups->clean(job->arena.cleanups->object);
    while (job->arena.page) {
        arena_page *page = job->arena.page;
        job->arena.page = page->older;
        td_block_free(&page->block);
    }
}

td_arena td_job_nest_arena(td_job *job)
{
    td_arena outer = job->arena;
    job->arena = (td_arena){0};
    return outer;
}

void td_job_restore_arena(td_job *job, td_arena outer)
{
    td_job_finish(job);
    job->arena = outer;
}

/* The flags are plain bools, so that C++ can include the header. */
void td_job_cancel(td_job *job)
{
    __atomic_store_n(&job->cancelled, true, __ATOMIC_RELAXED);
}

static bool is_cancelled(const td_job *job)
{
    return __atomic_load_n(&job->cancelled, __ATOMIC_RELAXED);
}

/* The coarse clock is several times cheaper to read, and only a few ticks behind. */
static bool has_passed(int64_t time_ns)
{
    struct timespec coarse;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
    return coarse.tv_sec + 1 >= time_ns / TD_SECOND_NS && td_now_ns() >= time_ns;
}

bool td_job_should_stop(const td_job *job)
{
    job = job->whole ? job->whole : job;
    return !__atomic_load_n(&job->irrevocable, __ATOMIC_RELAXED) &&
           (is_cancelled(job) || has_passed(job->deadline_ns));
}

td_status td_job_check(td_job *job)
{
    if (!td_job_should_stop(job))
        return TD_OK;
    if (is_cancelled(job))
        return td_fail(&job->error, TD_CANCELLED, "the request was cancelled, and changed nothing");
    return td_fail(&job->error, TD_DEADLINE_EXCEEDED,
                   "the request ran past its timeout, and changed nothing");
}

void td_job_set_irrevocable(td_job *job, bool irrevocable)
{
    __atomic_store_n(&job->irrevocable, irrevocable, __ATOMIC_RELAXED);
}

/* A large object gets a page of its own, linked behind the page that is being filled. */
static arena_page *add_page(td_job *job, size_t bytes)
{
    /* Pages grow with the arena, since the heap reuses large blocks and malloc does not. */
    size_t size = SMALLEST_PAGE;
    while (size < LARGEST_PAGE && size < job->arena.bytes / 16)
        size *= 2;
    bool own_page = bytes > size / 2;
    size = own_page ? sizeof(arena_page) + bytes : size;
    td_block block;
    if (td_block_new(job->budget, size, &block, &job->error) != TD_OK &&
        (!job->spare_budget || td_block_new(job->spare_budget, size, &block, &job->error) != TD_OK))
        return NULL;

    job->arena.bytes += size;
    arena_page **link = own_page && job->arena.page ? &job->arena.page->older : &job->arena.page;
    arena_page *page = block.data;
    *page = (arena_page){.block = block, .older = *link, .used = sizeof *page};
    *link = page;
    return page;
}

void *td_job_alloc(td_job *job, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        bytes = SIZE_MAX / 2; /* so that the budget refuses it */
    bytes += -bytes % alignof(max_align_t);

    arena_page *page = job->arena.page;
    if (!page || bytes > page->block.capacity - page->used)
        page = add_page(job, bytes);
    if (!page)
        return NULL;
    void *object = (char *)page + page->used;
    page->used += bytes;
    return memset(object, 0, bytes);
}

char *td_job_copy_text(td_job *job, const char *text, size_t length)
{
    char *copy = td_job_alloc(job, length + 1, 1);
    return copy && length > 0 ? memcpy(copy, text, length) : copy;
}

char *td_job_vformat(td_job *job, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, copy) + 1;
    va_end(copy);

    char *text = td_job_alloc(job, size, 1);
    if (text)
        (void)vsnprintf(text, size, format, arguments);
    return text;
}

char *td_job_format(td_job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = td_job_vformat(job, format, arguments);
    va_end(arguments);
    return text;
}

void td_job_keep_error(td_job *job)
{
    td_error error = job->error;
    if (error.param)
        error.param = td_job_copy_text(job, error.param, strlen(error.param));
    job->error = error;
}

td_status td_job_defer(td_job *job, void (*clean)(void *), void *object)
{
    cleanup *entry = td_job_alloc(job, 1, sizeof *entry);
    if (!entry) {
        clean(object);
        return TD_OUT_OF_MEMORY;
    }
    *entry = (cleanup){clean, object, job->arena.cleanups};
    job->arena.cleanups = entry;
    return TD_OK;
}
