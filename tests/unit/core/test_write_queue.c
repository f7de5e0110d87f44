/* Submitted writes, with this file in the place of the server. */
#include "tests/unit/core/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WRITERS = 16, NOT_CALLED = -1, HUNG_SECONDS = 60 };

static const char *const increment =
    JSON({"steps" : [ {"op" : "add_", "input" : "x", "other" : 1} ]});
static const char *const refused =
    JSON({"steps" : [ {"op" : "add_", "input" : "absent", "other" : 1} ]});

typedef struct writer {
    fixture own; /* shares the store, and has a job and a program of its own */
    td_run run;
    pthread_t thread;
    int status;
} writer;

/* A batch closes after a few milliseconds, which a busy machine may spend on anything. */
static _Atomic int64_t frozen_ns;

int64_t __real_td_now_ns(void);
int64_t __wrap_td_now_ns(void);

int64_t __wrap_td_now_ns(void)
{
    int64_t frozen = frozen_ns;
    return frozen ? frozen : __real_td_now_ns();
}

static void note_status(void *self, td_status status)
{
    ((writer *)self)->status = (int)status;
}

static void prepare_writer(writer *self, const fixture *shared, const char *json)
{
    *self = (writer){{.budget = shared->budget, .store = shared->store}, .status = NOT_CALLED};
    prepare(&self->own, json);
    self->run = (td_run){&self->own.job, &self->own.program, NULL, &self->own.outcome};
}

static void submit(writer *self, const fixture *shared, const char *json)
{
    prepare_writer(self, shared, json);
    self->run.on_ready = note_status;
    self->run.context = self;
    td_store_submit(shared->store, "s", &self->run);
}

static void *run_on_thread(void *context)
{
    writer *self = context;
    note_status(self, td_store_run(self->own.store, "s", &self->run));
    return NULL;
}

static void finish(writer *self)
{
    td_store_end_submission(&self->run);
    td_job_finish(&self->own.job);
}

static void open_folder(fixture *f, char *folder)
{
    assert_non_null(mkdtemp(folder));
    open_store(f, folder);
    run(f, JSON({"steps" : [ {"op" : "clone", "input" : 0, "out" : "x"} ]}));
}

static int64_t close_folder_and_get_x(fixture *f, const char *folder)
{
    run(f, JSON({"steps" : [], "return" : ["x"]}));
    int64_t x = *(const int64_t *)td_tensor_data(&f->outcome.results[0].tensor);
    open_store(f, "memory");
    remove_folder(folder);
    return x;
}

static void only_the_first_write_and_a_failing_one_need_a_thread(void **state)
{
    char folder[] = P_tmpdir "/store-XXXXXX";
    open_folder(*state, folder);
    writer writers[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        submit(&writers[i], *state, i == 2 ? refused : increment);
        assert_int_equal(writers[i].status, i == 0 ? TD_WOULD_BLOCK : NOT_CALLED);
    }
    frozen_ns = __real_td_now_ns();
    run_on_thread(&writers[0]);
    frozen_ns = 0;
    for (int i = 0; i < WRITERS; i++)
        assert_int_equal(writers[i].status, i == 2 ? TD_WOULD_BLOCK : TD_OK);
    run_on_thread(&writers[2]);
    assert_int_equal(writers[2].status, TD_TENSOR_NOT_FOUND);
    for (int i = 0; i < WRITERS; i++)
        finish(&writers[i]);
    assert_int_equal(close_folder_and_get_x(*state, folder), WRITERS - 1);
}

/* Half of them fail, so they are taken into a batch, and then have to lead their own. */
static void writes_with_threads_do_not_wait_for_a_nominee_that_gets_none(void **state)
{
    char folder[] = P_tmpdir "/store-XXXXXX";
    open_folder(*state, folder);
    writer nominee, writers[WRITERS];
    submit(&nominee, *state, increment);
    for (writer *each = writers; each != writers + WRITERS; each++) {
        prepare_writer(each, *state, (each - writers) % 2 ? refused : increment);
        assert_int_equal(pthread_create(&each->thread, NULL, run_on_thread, each), 0);
    }
    for (writer *each = writers; each != writers + WRITERS; each++) {
        pthread_join(each->thread, NULL);
        assert_int_equal(each->status, (each - writers) % 2 ? TD_TENSOR_NOT_FOUND : TD_OK);
        finish(each);
    }
    run_on_thread(&nominee);
    finish(&nominee);
    assert_int_equal(close_folder_and_get_x(*state, folder), WRITERS / 2 + 1);
}

int main(void)
{
    alarm(HUNG_SECONDS);
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(only_the_first_write_and_a_failing_one_need_a_thread),
        FIXTURE_TEST(writes_with_threads_do_not_wait_for_a_nominee_that_gets_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
