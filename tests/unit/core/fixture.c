#include "tests/unit/core/fixture.h"

#include "core/backend/cpu/cpu.h"
#include "core/backend/scalar/scalar.h"
#include "proto/api/request.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIXTURE_MEMORY = 512 << 20, FIXTURE_THREADS = 3 };

int fixture_set_up(void **state)
{
    fixture *f = calloc(1, sizeof *f);
    if (!f)
        return -1;
    *state = f;
    f->heap = td_heap_new(FIXTURE_MEMORY);
    f->budget = td_budget_new(f->heap, SIZE_MAX);
    td_job_init(&f->job, "tenant", f->budget);
    assert_int_equal(td_cpu_open(FIXTURE_THREADS, NULL, &f->devices.all[0], &f->job.error), TD_OK);
    f->devices.count = 1;
    open_store(f, "memory");
    return 0;
}

void open_store(fixture *f, const char *place)
{
    td_store_close(f->store);
    f->store = NULL;
    td_job_finish(&f->job);
    td_job_init(&f->job, "tenant", f->budget);
    td_store_options options = {place, &f->devices, f->heap, f->budget};
    td_session_info info;
    bool created = false;
    if (td_store_open(&options, &f->store, &f->job.error) != TD_OK ||
        td_store_put_session(f->store, &f->job, "s", &(td_session_request){0}, NULL, &info,
                             &created) != TD_OK)
        fail_msg("%s", f->job.error.detail);
}

int fixture_tear_down(void **state)
{
    fixture *f = *state;
    td_job_finish(&f->job);
    td_store_close(f->store);
    f->devices.all[0]->close(f->devices.all[0]);
    size_t leaked = td_heap_measure(f->heap).live;
    td_budget_free(f->budget);
    td_heap_free(f->heap);
    free(f);
    return leaked != 0;
}

void prepare(fixture *f, const char *json)
{
    static const td_wire wire = {.accepted_count = 1};
    td_job_finish(&f->job);
    td_job_init(&f->job, "tenant", f->budget);
    td_body_plan plan = {TD_BODY_CALL, &wire, NULL, (int64_t)strlen(json), FIXTURE_MEMORY};
    td_body *body = NULL;
    if (td_body_begin(&f->job, &plan, &body) != TD_OK ||
        td_body_feed(body, json, strlen(json)) != TD_OK ||
        td_decode_program(body, &f->program) != TD_OK)
        fail_msg("%s", f->job.error.detail);
}

td_status run_prepared(fixture *f)
{
    return td_store_run(f->store, "s", &(td_run){&f->job, &f->program, NULL, &f->outcome});
}

void run(fixture *f, const char *json)
{
    prepare(f, json);
    if (run_prepared(f) != TD_OK)
        fail_msg("step %d: %s", f->job.error.step, f->job.error.detail);
}

static uint64_t absorb(uint64_t digest, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof digest) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        digest = td_scramble(digest ^ word) + 1;
    }
    return digest;
}

uint64_t session_digest(fixture *f)
{
    td_job job;
    td_job_init(&job, "tenant", f->budget);
    td_outcome outcome;
    td_page page = {.limit = 10000};
    td_descriptor *listed = NULL;
    assert_int_equal(td_store_export(f->store, &job, "s", &outcome), TD_OK);
    assert_int_equal(td_store_list_tensors(f->store, &job, "s", &page, &listed), TD_OK);
    assert_int_equal(page.count, outcome.result_count);

    uint64_t digest = 0;
    for (size_t i = 0; i < page.count; i++) {
        const td_tensor *exported = &outcome.results[i].tensor;
        td_tensor copy, *tensor = &copy;
        assert_int_equal(td_tensor_new(&job, exported->dtype, &exported->shape, &copy), TD_OK);
        assert_int_equal(
            td_tensor_read(exported, &job, 0, td_tensor_bytes(&copy), td_tensor_data(&copy)),
            TD_OK);
        const char *texts[] = {listed[i].name, listed[i].version, td_dtype_name(tensor->dtype)};
        for (size_t t = 0; t < TD_COUNT_OF(texts); t++)
            digest = absorb(digest, texts[t], strlen(texts[t]));
        digest = absorb(digest, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
        digest = absorb(digest, td_tensor_data(tensor), (size_t)td_tensor_bytes(tensor));
    }
    td_job_finish(&job);
    return digest;
}

/* Its buffer lasts for as long as the session keeps it. */
static td_tensor stored_tensor(fixture *f, const char *name)
{
    td_job job;
    td_job_init(&job, "tenant", f->budget);
    td_program read = {.returns = &name, .return_count = 1};
    td_outcome outcome;
    assert_int_equal(td_store_run(f->store, "s", &(td_run){&job, &read, NULL, &outcome}), TD_OK);
    td_tensor tensor = outcome.results[0].tensor;
    td_job_finish(&job);
    return tensor;
}

uint64_t tensor_digest(fixture *f, const char *name)
{
    td_tensor tensor = stored_tensor(f, name);
    return absorb(0, td_tensor_data(&tensor), (size_t)td_tensor_bytes(&tensor));
}

const void *address_of(fixture *f, const char *name)
{
    td_tensor tensor = stored_tensor(f, name);
    return td_tensor_data(&tensor);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void remove_folder(const char *path)
{
    assert_int_equal(nftw(path, remove_entry, 8, FTW_DEPTH), 0);
}
