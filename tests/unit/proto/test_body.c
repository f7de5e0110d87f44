/* Bodies as they arrive: in any pieces, cut short, damaged, or with memory running out. */
#include "tests/unit/proto/fixture.h"

#include "proto/limits.h"

#include <string.h>

#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

/* Each is int16 [[1, 2, 3], [4, 5, 6]]. */
static const struct sample {
    bytes body;
    td_wire_text query;
} samples[] = {
    {BYTES("{\"dtype\": \"int16\", \"data\": [[1, 2, 3], [4, 5, 6]]}")},
    {BYTES("\1\0\2\0\3\0\4\0\5\0\6\0"), {.dtype = "int16", .shape = "2,3"}},
    {BYTES("\x93NUMPY\1\0\x3c\0{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }\n"
           "\1\0\2\0\3\0\4\0\5\0\6\0")},
    {BYTES("\x93NUMPY\3\0\x34\0\0\0{\"shape\":(2L,3L),\"fortran_order\":True,\"descr\":\">i2\"}"
           "\0\1\0\4\0\2\0\5\0\3\0\6")},
    {BYTES("\x3b\0\0\0\0\0\0\0 {\"t\":{\"dtype\":\"I16\",\"shape\":[2,3],\"data_offsets\":[0,12]}} "
           "\1\0\2\0\3\0\4\0\5\0\6\0")},
};

static void assert_is_the_sample(fixture *f, const td_tensor *tensor)
{
    assert_string_equal(as_json(f, tensor),
                        "{\"dtype\":\"int16\",\"shape\":[2,3],\"data\":[[1,2,3],[4,5,6]]}");
}

static void every_split_point_gives_the_same_tensor(void **state)
{
    fixture *f = *state;
    for (const struct sample *s = samples; s < samples + TD_COUNT_OF(samples); s++) {
        set_query(f, s->query);
        for (size_t split = 0; split <= s->body.size; split++) {
            td_tensor tensor;
            assert_int_equal(put_split(f, s->body, split, &tensor), TD_OK);
            assert_is_the_sample(f, &tensor);
            next_job(f);
        }
    }
}

static void assert_is_the_clients_fault(td_status status)
{
    assert_in_range(status, TD_BAD_REQUEST, TD_INVALID_VALUE);
}

static void every_other_length_is_refused(void **state)
{
    fixture *f = *state;
    for (const struct sample *s = samples; s < samples + TD_COUNT_OF(samples); s++) {
        set_query(f, s->query);
        for (size_t size = 0; size <= s->body.size + 1; size++) { /* the last adds the NUL */
            td_tensor tensor;
            bytes body = {s->body.data, size};
            if (size == s->body.size)
                continue;
            assert_is_the_clients_fault(put(f, body, &tensor));
            assert_is_the_clients_fault(put_split(f, body, size / 2, &tensor));
            next_job(f);
        }
    }
}

static void any_damaged_byte_is_read_or_refused(void **state)
{
    static const char replacements[] = "\0\xFF\"\\'[]{}(),:-9e. ";
    fixture *f = *state;
    for (const struct sample *s = samples; s < samples + TD_COUNT_OF(samples); s++) {
        set_query(f, s->query);
        for (size_t i = 0; i < s->body.size * sizeof replacements; i++) {
            char *damaged = td_job_copy_text(&f->job, s->body.data, s->body.size);
            damaged[i / sizeof replacements] = replacements[i % sizeof replacements];
            td_tensor tensor;
            td_status status = put(f, (bytes){damaged, s->body.size}, &tensor);
            if (status == TD_OK)
                assert_int_equal(td_shape_count(&tensor.shape), 6);
            else
                assert_is_the_clients_fault(status);
            next_job(f);
        }
    }
}

static void every_failed_allocation_is_reported(void **state)
{
    fixture *f = *state;
    for (const struct sample *s = samples; s < samples + TD_COUNT_OF(samples); s++) {
        set_query(f, s->query);
        td_tensor tensor;
        int64_t allowed = 0;
        for (;; allowed++) {
            next_job(f);
            td_heap_fail_after(f->heap, allowed);
            td_status status = put_split(f, s->body, 9, &tensor);
            if (status == TD_OK)
                break;
            assert_int_equal(status, TD_OUT_OF_MEMORY);
            assert_int_equal(f->job.error.code, TD_OUT_OF_MEMORY);
        }
        td_heap_fail_after(f->heap, -1);
        assert_true(allowed > 1);
        assert_is_the_sample(f, &tensor);
    }
}

static td_status begin_raw(fixture *f, const char *type, const char *shape, int64_t length)
{
    td_body *body = NULL;
    set_query(f, (td_wire_text){.dtype = "uint8", .shape = shape});
    td_body_plan plan = {TD_BODY_TENSOR, &f->wire, type, length, FIXTURE_MAX_REQUEST};
    return td_body_begin(&f->job, &plan, &body);
}

static void declared_sizes_are_checked_before_allocating(void **state)
{
    fixture *f = *state;
    const char *raw = "application/octet-stream";
    assert_int_equal(begin_raw(f, raw, "10000000", 5), TD_INVALID_SHAPE);
    assert_int_equal(begin_raw(f, raw, "2000000000", TD_UNKNOWN_LENGTH), TD_LIMIT_EXCEEDED);
    assert_detail(f, "--max-request");
    assert_int_equal(begin_raw(f, raw, "100000000", 100000000), TD_OUT_OF_MEMORY);
    assert_int_equal(begin_raw(f, NULL, "100000000", 100000000), TD_OUT_OF_MEMORY);

    td_body *body = NULL;
    td_body_plan plan = {TD_BODY_CALL, &f->wire, "application/json", TD_MAX_JSON_BYTES + 1,
                         FIXTURE_MAX_REQUEST};
    assert_int_equal(td_body_begin(&f->job, &plan, &body), TD_LIMIT_EXCEEDED);
    assert_true(td_heap_measure(f->heap).live < 100000);
}

static void a_nonblocking_job_leaves_long_work_for_a_worker(void **state)
{
    enum { COUNT = 1000000 };
    fixture *f = *state;
    char *twos = memset(td_job_alloc(&f->job, COUNT, 1), 2, COUNT);
    set_query(f, (td_wire_text){.dtype = "bool", .shape = "1000000"});

    td_body *body = NULL;
    td_tensor tensor;
    f->job.nonblocking = true;
    assert_int_equal(send_whole(f, TD_BODY_TENSOR, (bytes){twos, COUNT}, &body), TD_OK);
    assert_int_equal(finish_put(body, &tensor), TD_WOULD_BLOCK);
    f->job.nonblocking = false;
    assert_int_equal(finish_put(body, &tensor), TD_OK);
    assert_memory_equal(td_tensor_data(&tensor), memset(twos, 1, COUNT), COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_split_point_gives_the_same_tensor),
        FIXTURE_TEST(every_other_length_is_refused),
        FIXTURE_TEST(any_damaged_byte_is_read_or_refused),
        FIXTURE_TEST(every_failed_allocation_is_reported),
        FIXTURE_TEST(declared_sizes_are_checked_before_allocating),
        FIXTURE_TEST(a_nonblocking_job_leaves_long_work_for_a_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
