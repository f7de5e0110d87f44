/* A job on its own heap, and short ways to send it a body and read its reply. */
#pragma once

#include "proto/api/reply.h"
#include "proto/api/request.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

typedef struct fixture {
    td_heap *heap;
    td_budget *budget;
    td_job job;
    td_wire wire;
} fixture;

enum { FIXTURE_MEMORY = 64 << 20, FIXTURE_MAX_REQUEST = 1 << 30 };

int fixture_set_up(void **state);

/* Fails the test if the job leaves any memory charged. */
int fixture_tear_down(void **state);

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

/* Finishes the job, checks that it freed everything, and starts another. */
void next_job(fixture *f);

void set_query(fixture *f, td_wire_text query);

typedef struct bytes {
    const char *data;
    size_t size;
} bytes;

bytes text_bytes(const char *text);

/* Feeds a chunked body in two pieces, the first of `split` bytes. */
td_status send_split(fixture *f, td_body_role role, bytes body, size_t split, td_body **fed);

/* Feeds a body of known length in one piece. */
td_status send_whole(fixture *f, td_body_role role, bytes body, td_body **fed);

/* Decodes a PUT, and gives the tensor that it would store. */
td_status finish_put(td_body *body, td_tensor *tensor);
td_status put(fixture *f, bytes body, td_tensor *tensor);
td_status put_split(fixture *f, bytes body, size_t split, td_tensor *tensor);

/* A whole reply, pulled `piece` bytes at a time if it streams. The job owns it; a NUL follows. */
bytes collect(fixture *f, const td_reply *reply, size_t piece);

const char *as_json(fixture *f, const td_tensor *tensor);

void assert_detail(const fixture *f, const char *part);
