/* Choosing a format, making replies, and problems. */
#include "tests/unit/proto/fixture.h"

#include "core/base/name.h"
#include "proto/api/problem.h"

#include <cJSON.h>
#include <string.h>

static void accept_ranks_the_formats(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {NULL, "jnsrzc"},
        {"*/*", "jnsrzc"},
        {"Application/X-NPY", "n"},
        {"*/*, application/x-npy", "njsrzc"},
        {"application/x-safetensors, application/json", "sj"},
        {"application/json;q=0.5, application/octet-stream ; v=1; Q=0.6", "rj"},
        {"application/*, application/json;q=0", "nsrz"},
        {"text/*", "c"},
        {"text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", "jnsrzc"},
        {"text/html", ""},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        td_format ranked[TD_FORMAT_COUNT];
        char initials[TD_FORMAT_COUNT + 1] = "";
        int count = td_formats_accepted(cases[i][0], ranked);
        for (int rank = 0; rank < count; rank++)
            initials[rank] = ranked[rank] == TD_FORMAT_NPZ ? 'z' : td_format_name(ranked[rank])[0];
        assert_string_equal(initials, cases[i][1]);
    }
}

static void bad_options_name_themselves(void **state)
{
    static const struct {
        td_wire_text query;
        const char *param;
    } cases[] = {
        {{.format = "xml"}, "format"},
        {{.header = "yes"}, "header"},
        {{.delimiter = ":"}, "delimiter"},
        {{.decimal = ""}, "decimal"},
        {{.skip = "-1"}, "skip"},
        {{.blank = "0"}, "blank"},
        {{.dtype = "float"}, "dtype"},
        {{.cast = ""}, "cast"},
        {{.shape = "2x3"}, "shape"},
        {{.shape = "-1"}, "shape"},
        {{.shape = "2,,3"}, "shape"},
        {{.shape = "99999999999999999999"}, "shape"},
        {{.shape = "4294967296,4294967296"}, "shape"},
        {{.shape = "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1"}, "shape"},
        {{.null = "0"}, "null"},
        {{.flat = "yes"}, "flat"},
        {{.int64 = "text"}, "int64"},
    };
    fixture *f = *state;
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        assert_int_not_equal(td_wire_parse(&cases[i].query, &f->wire, &f->job.error), TD_OK);
        assert_string_equal(f->job.error.param, cases[i].param);
    }
}

static td_tensor zeros(fixture *f, td_dtype dtype, int64_t count)
{
    td_tensor tensor;
    assert_int_equal(td_tensor_new(&f->job, dtype, &(td_shape){1, {count}}, &tensor), TD_OK);
    memset(td_tensor_data(&tensor), 0, (size_t)td_tensor_bytes(&tensor));
    return tensor;
}

static void binary_replies_point_at_the_tensor(void **state)
{
    fixture *f = *state;
    td_tensor tensor = zeros(f, TD_FLOAT32, 5);
    for (td_format format = TD_FORMAT_NPY; format <= TD_FORMAT_RAW; format++) {
        td_reply reply;
        set_query(f, (td_wire_text){.format = td_format_name(format)});
        assert_int_equal(td_reply_tensor(&f->job, &f->wire, "x", &tensor, &reply), TD_OK);
        assert_ptr_equal(reply.segments[reply.segment_count - 1].data, td_tensor_data(&tensor));
        assert_int_equal((reply.length - 20) % (format == TD_FORMAT_NPY ? 64 : 8), 0);
    }
}

static void a_write_is_answered_even_where_its_format_fails(void **state)
{
    fixture *f = *state;
    td_step step = {0};
    assert_int_equal(td_op_find("clone", &step.op, &step.in_place, &f->job.error), TD_OK);
    td_program program = {.steps = &step, .step_count = 1, .return_count = 1};
    td_result result = {"x", zeros(f, TD_BFLOAT16, 1)};
    td_outcome outcome = {.results = &result, .result_count = 1};
    td_reply reply;

    set_query(f, (td_wire_text){.format = "npy"});
    assert_int_equal(td_reply_outcome(&f->job, &f->wire, &program, &outcome, &reply),
                     TD_NOT_ACCEPTABLE);
    step.out = (td_targets){(const char *[]){"y"}, 1};
    assert_int_equal(td_reply_check(&f->job, &f->wire, &program), TD_OK);
    assert_int_equal(td_reply_outcome(&f->job, &f->wire, &program, &outcome, &reply), TD_OK);
    assert_string_equal(reply.media_type, "application/json");
    program.return_count = 2;
    assert_int_equal(td_reply_check(&f->job, &f->wire, &program), TD_NOT_ACCEPTABLE);
}

static void a_reply_survives_every_failed_allocation(void **state)
{
    enum { COUNT = 400 };
    static td_result results[COUNT];
    static td_descriptor stored[COUNT];
    fixture *f = *state;
    td_tensor tensor = zeros(f, TD_INT8, 100);
    for (int i = 0; i < COUNT; i++) {
        results[i] = (td_result){td_job_format(&f->job, "r%d", i), tensor};
        stored[i].name = results[i].label;
    }
    td_outcome outcome = {results, COUNT, stored, COUNT};

    for (int binary = 0; binary <= 1; binary++) {
        set_query(f, (td_wire_text){.format = binary ? "safetensors" : "json"});
        td_status status = TD_OUT_OF_MEMORY;
        for (int64_t allowed = 0; status == TD_OUT_OF_MEMORY; allowed++) {
            td_job job;
            td_reply reply;
            td_job_init(&job, "", f->budget);
            td_heap_fail_after(f->heap, allowed);
            status = td_reply_outcome(&job, &f->wire, &(td_program){0}, &outcome, &reply);
            assert_int_equal(job.error.code, status);
            td_job_finish(&job);
        }
        assert_int_equal(status, TD_OK);
    }
}

static void every_status_has_its_own_code_and_none_is_500(void **state)
{
    (void)state;
    for (td_status status = TD_OK + 1; status < TD_WOULD_BLOCK; status++) {
        const td_problem_type *type = td_problem_type_of(status);
        assert_true(type->http_status >= 400 && type->http_status != 500);
        for (td_status earlier = TD_OK + 1; earlier < status; earlier++)
            assert_string_not_equal(type->code, td_problem_type_of(earlier)->code);
    }
}

static void a_problem_is_valid_whatever_it_quotes(void **state)
{
    (void)state;
    for (int byte = 1; byte < 256; byte++) {
        char quoted[2000] = "";
        memset(quoted, byte, sizeof quoted - 1);
        td_error error;
        assert_int_equal(td_fail_param(&error, TD_INVALID_VALUE, quoted, "%s", quoted),
                         TD_INVALID_VALUE);
        error.step = 3;

        char text[TD_PROBLEM_SIZE];
        size_t length = td_problem_write(&error, true, text);
        assert_int_equal(td_utf8_prefix(text, length), length);
        cJSON *problem = cJSON_ParseWithLength(text, length);
        assert_non_null(problem);
        assert_int_equal(cJSON_GetObjectItem(problem, "step")->valueint, 3);
        if (byte < 0x80)
            assert_string_equal(cJSON_GetObjectItem(problem, "detail")->valuestring, error.detail);
        cJSON_Delete(problem);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accept_ranks_the_formats),
        FIXTURE_TEST(bad_options_name_themselves),
        FIXTURE_TEST(binary_replies_point_at_the_tensor),
        FIXTURE_TEST(a_write_is_answered_even_where_its_format_fails),
        FIXTURE_TEST(a_reply_survives_every_failed_allocation),
        cmocka_unit_test(every_status_has_its_own_code_and_none_is_500),
        cmocka_unit_test(a_problem_is_valid_whatever_it_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
