/* A store with one session on the CPU, and programs for it written as JSON. */
#pragma once

#include "core/store/store.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define JSON(...) #__VA_ARGS__

typedef struct fixture {
    td_heap *heap;
    td_budget *budget;
    td_devices devices;
    td_store *store;
    td_job job;
    td_program program;
    td_outcome outcome;
} fixture;

int fixture_set_up(void **state);

/* Fails the test if any memory is still charged once the store is freed. */
int fixture_tear_down(void **state);

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

/* Replaces the store, which starts out in memory, and makes sure that it has the session. */
void open_store(fixture *f, const char *place);

/* Starts a new job with this program, and runs it. */
void prepare(fixture *f, const char *json);
td_status run_prepared(fixture *f);

/* Both of those; it must succeed. */
void run(fixture *f, const char *json);

/* These use jobs of their own. The first covers every name, version, shape and byte. */
uint64_t session_digest(fixture *f);
uint64_t tensor_digest(fixture *f, const char *name); /* of its bytes */
const void *address_of(fixture *f, const char *name);

/* One program fills a session. The next uses every engine and every kind of write. */
extern const char *const first_contents;
extern const char *const every_change;

void remove_folder(const char *path);
