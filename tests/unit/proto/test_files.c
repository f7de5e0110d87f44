/* CSV, npz and gzip, in the cases that HTTP cannot arrange. */
#include "tests/unit/proto/fixture.h"

#include <string.h>

#define MATRIX "{\"dtype\":\"float64\",\"shape\":[2,2],\"data\":[[1.0,2.5],[\"NaN\",-4.0]]}"

static const char csv[] = "\uFEFFTitle\r\n\"a\r\nb\";c\r\n1;2,5\r\n;-4";

/* A header, one block that is stored as it is, and the checksum and length. */
static const char gzip[] = "\37\213\10\0\0\0\0\0\4\3\1\14\0\363\377"
                           "1,2.5\nNA,-4\n"
                           "\116\155\370\346\14\0\0\0";

static bytes written_as(fixture *f, const char *format, size_t piece)
{
    td_tensor tensor;
    td_reply reply;
    set_query(f, (td_wire_text){.format = format});
    assert_int_equal(put(f, text_bytes(csv), &tensor), TD_OK);
    assert_int_equal(td_reply_tensor(&f->job, &f->wire, "x", &tensor, &reply), TD_OK);
    return collect(f, &reply, piece);
}

/* The files outlive the job. */
static void make_files(fixture *f, bytes files[static 3])
{
    static char npz[1024];
    bytes made = written_as(f, "npz", sizeof npz);
    assert_true(made.size < sizeof npz);
    files[0] = text_bytes(csv);
    files[1] = (bytes){gzip, sizeof gzip - 1};
    files[2] = (bytes){memcpy(npz, made.data, made.size), made.size};
}

static void every_split_point_gives_the_same_tensor(void **state)
{
    fixture *f = *state;
    bytes files[3];
    make_files(f, files);
    for (size_t i = 0; i < TD_COUNT_OF(files); i++) {
        for (size_t split = 0; split <= files[i].size; split++) {
            td_tensor tensor;
            next_job(f);
            assert_int_equal(put_split(f, files[i], split, &tensor), TD_OK);
            assert_string_equal(as_json(f, &tensor), MATRIX);
        }
    }
}

static void every_failed_allocation_is_reported(void **state)
{
    fixture *f = *state;
    bytes files[3];
    make_files(f, files);
    for (size_t i = 0; i < TD_COUNT_OF(files); i++) {
        td_tensor tensor;
        int64_t allowed = 0;
        for (;; allowed++) {
            next_job(f);
            td_heap_fail_after(f->heap, allowed);
            td_status status = put(f, files[i], &tensor);
            if (status == TD_OK)
                break;
            assert_int_equal(status, TD_OUT_OF_MEMORY);
            assert_int_equal(f->job.error.code, TD_OUT_OF_MEMORY);
        }
        td_heap_fail_after(f->heap, -1);
        assert_true(allowed > 3);
        assert_string_equal(as_json(f, &tensor), MATRIX);
    }
}

static void unpacking_waits_for_a_worker_and_stops_with_its_job(void **state)
{
    fixture *f = *state;
    bytes files[3];
    make_files(f, files);
    for (size_t i = 0; i < TD_COUNT_OF(files); i++) {
        td_body *body = NULL;
        td_tensor tensor;
        next_job(f);
        f->job.nonblocking = true;
        assert_int_equal(send_whole(f, TD_BODY_TENSOR, files[i], &body), TD_OK);
        if (files[i].data != csv)
            assert_int_equal(finish_put(body, &tensor), TD_WOULD_BLOCK);
        f->job.nonblocking = false;
        td_job_cancel(&f->job);
        assert_int_equal(finish_put(body, &tensor), TD_CANCELLED);
    }
}

static void a_reply_is_the_same_in_pieces_of_any_size(void **state)
{
    fixture *f = *state;
    bytes whole = written_as(f, "npz", 4096);
    for (size_t piece = 1; piece < 130; piece += 8) {
        assert_string_equal(written_as(f, "csv", piece).data, "1.0,2.5\nNaN,-4.0\n");
        bytes npz = written_as(f, "npz", piece);
        assert_int_equal(npz.size, whole.size);
        assert_memory_equal(npz.data, whole.data, whole.size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_split_point_gives_the_same_tensor),
        FIXTURE_TEST(every_failed_allocation_is_reported),
        FIXTURE_TEST(unpacking_waits_for_a_worker_and_stops_with_its_job),
        FIXTURE_TEST(a_reply_is_the_same_in_pieces_of_any_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
