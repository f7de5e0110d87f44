/* Ops, programs and settings, from JSON. */
#include "tests/unit/proto/fixture.h"

#include <stdlib.h>
#include <string.h>

static td_status decode_op(fixture *f, const char *op, const char *text, td_program *program)
{
    *program = (td_program){0};
    td_body *body = NULL;
    TD_TRY(send_whole(f, TD_BODY_CALL, text_bytes(text), &body));
    return td_decode_op(body, op, program);
}

static td_status decode_program(fixture *f, const char *text, td_program *program)
{
    *program = (td_program){0};
    td_body *body = NULL;
    TD_TRY(send_whole(f, TD_BODY_CALL, text_bytes(text), &body));
    return td_decode_program(body, program);
}

static td_status decode_settings(fixture *f, const char *text, td_session_request *settings)
{
    *settings = (td_session_request){0};
    td_body *body = NULL;
    TD_TRY(send_whole(f, TD_BODY_SETTINGS, text_bytes(text), &body));
    return td_decode_settings(body, settings);
}

static td_program decoded_op(fixture *f, const char *op, const char *text)
{
    td_program program;
    if (decode_op(f, op, text, &program) != TD_OK) {
        fail_msg("%s", f->job.error.detail);
        abort();
    }
    return program;
}

static const td_arg *arg(const td_step *step, const char *name)
{
    return step->args[td_op_find_param(step->op, name)];
}

static void assert_literal(fixture *f, const td_arg *given, bool untyped, const char *json)
{
    assert_int_equal(given->kind, TD_ARG_LITERAL);
    assert_int_equal(given->literal->untyped, untyped);
    assert_non_null(strstr(as_json(f, &given->literal->tensor), json));
}

static void an_op_has_names_literals_and_conditions(void **state)
{
    fixture *f = *state;
    td_program program =
        decoded_op(f, "add_",
                   "{\"input\": \"NaNa\\/\\u00e9\", \"other\": \"-Infinity\", \"if\": "
                   "{\"a\": \"v1\", \"b\": null}}");
    const td_step *step = program.steps;
    assert_true(step->in_place && td_program_writes(&program));
    assert_string_equal(arg(step, "input")->text, "NaNa/\xC3\xA9");
    assert_literal(f, arg(step, "other"), true, "-Infinity");
    assert_null(arg(step, "alpha"));

    assert_int_equal(program.condition_count, 2);
    assert_string_equal(program.conditions[0].versions[0], "v1");
    assert_true(program.conditions[1].negated && program.conditions[1].version_count == 0);
}

static void a_parameters_type_decides_what_an_array_is(void **state)
{
    fixture *f = *state;
    td_program program = decoded_op(
        f, "index", "{\"input\": [\"1\", \"2\"], \"indices\": [null, \"1\", [[0], [1]], [2]]}");
    assert_literal(f, arg(program.steps, "input"), true, "[1,2]");
    const td_arg *list = arg(program.steps, "indices");
    assert_int_equal(list->item_count, 4);
    assert_int_equal(list->items[0].kind, TD_ARG_NULL);
    assert_string_equal(list->items[1].text, "1");
    assert_literal(f, &list->items[2], true, "[[0],[1]]");

    program = decoded_op(f, "cat", "{\"tensors\": [[1], {\"dtype\": \"int8\", \"data\": [2]}]}");
    assert_literal(f, &arg(program.steps, "tensors")->items[1], false, "int8");
}

static void null_is_nan_only_where_it_cannot_mean_omitted(void **state)
{
    fixture *f = *state;
    set_query(f, (td_wire_text){.null = "nan"});
    td_program program =
        decoded_op(f, "add", "{\"input\": [1, null], \"other\": null, \"alpha\": null}");
    assert_literal(f, arg(program.steps, "input"), true, "[1.0,\"NaN\"]");
    assert_literal(f, arg(program.steps, "other"), true, "\"NaN\"");
    assert_int_equal(arg(program.steps, "alpha")->kind, TD_ARG_NULL);
}

static void errors_name_the_step_and_the_parameter(void **state)
{
    static const struct {
        const char *text;
        td_status status;
        int step;
        const char *param;
        const char *detail;
    } cases[] = {
        {"{\"step\": []}", TD_INVALID_PARAMETER, TD_NO_STEP, "step", "did you mean 'steps'"},
        {"{\"steps\": [1]}", TD_INVALID_PARAMETER, 0, NULL, "must be an object"},
        {"{\"steps\": [{}]}", TD_INVALID_PARAMETER, 0, "op", "needs 'op'"},
        {"{\"steps\": [{\"op\": \"sum\"}, {\"op\": \"summ\"}]}", TD_OP_NOT_FOUND, 1, "op", "sum"},
        {"{\"steps\": [{\"op\": \"sum\", \"keepdin\": 1}]}", TD_INVALID_PARAMETER, 0, "keepdin",
         "'keepdim'"},
        {"{\"steps\": [{\"op\": \"sum\", \"dim\": 0, \"dim\": 1}]}", TD_INVALID_PARAMETER, 0, "dim",
         "repeated"},
        {"{\"steps\": [{\"op\": \"cat\", \"tensors\": [1, [[1], []]]}]}", TD_INVALID_SHAPE, 0,
         "tensors", "tensors[1][1]"},
        {"{\"steps\": [{\"op\": \"sum\", \"as\": [1]}]}", TD_INVALID_PARAMETER, 0, "as",
         "a name or null"},
        {"{\"steps\": [{\"op\": \"sum\", \"out\": [null, null, null, null]}]}",
         TD_INVALID_PARAMETER, 0, "out", "has 4"},
        {"{\"steps\": [], \"inputs\": {\"q\": 1, \"q\": 2}}", TD_INVALID_PARAMETER, TD_NO_STEP, "q",
         "repeated"},
        {"{\"steps\": [], \"if\": {\"a\": 3}}", TD_INVALID_PARAMETER, TD_NO_STEP, "if", "version"},
        {"{\"return\": [null]}", TD_INVALID_PARAMETER, TD_NO_STEP, "return", "a name"},
    };
    fixture *f = *state;
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        td_program program;
        assert_int_equal(decode_program(f, cases[i].text, &program), cases[i].status);
        assert_int_equal(f->job.error.step, cases[i].step);
        assert_string_equal(f->job.error.param ? f->job.error.param : "",
                            cases[i].param ? cases[i].param : "");
        assert_detail(f, cases[i].detail);
        next_job(f);
    }
}

/* It is long, so that the arena takes new pages all through it, some of them inside cJSON. */
static void a_program_survives_every_failed_allocation(void **state)
{
    enum { STEPS = 150 };
    static char text[STEPS * 100];
    char *end = stpcpy(text, "{\"inputs\": {\"q\": [true, 1, 0.5]}, \"if\": [], \"return\": "
                             "[\"t\", \"q\", \"t\"], \"steps\": [");
    for (int i = 0; i < STEPS; i++)
        end = stpcpy(end, "{\"op\": \"cat\", \"tensors\": [\"q\", [1]], \"as\": [\"t\"]},");
    memcpy(end - 1, "]}", 3);

    fixture *f = *state;
    td_program program;
    for (int64_t allowed = 0;; allowed++) {
        next_job(f);
        td_heap_fail_after(f->heap, allowed);
        td_status status = decode_program(f, text, &program);
        if (status == TD_OK)
            break;
        assert_int_equal(status, TD_OUT_OF_MEMORY);
        assert_int_equal(f->job.error.code, TD_OUT_OF_MEMORY);
    }
    assert_int_equal(program.step_count, STEPS);
    assert_int_equal(program.return_count, 2);
    assert_string_equal(program.steps[STEPS - 1].as.names[0], "t");
}

static void settings_say_only_what_was_stated(void **state)
{
    fixture *f = *state;
    td_session_request settings;
    assert_int_equal(decode_settings(f, "", &settings), TD_OK);
    assert_false(settings.states_durable || settings.states_ttl || settings.device);
    assert_int_equal(decode_settings(f, "{\"ttl_seconds\": null}", &settings), TD_OK);
    assert_true(settings.states_ttl && settings.ttl_seconds == 0);
    assert_int_equal(
        decode_settings(f, "{\"ttl_seconds\": 1.5, \"durable\": false, \"device\": \"cuda\"}",
                        &settings),
        TD_OK);
    assert_true(settings.ttl_seconds == 1.5 && settings.states_durable && !settings.durable);
    assert_string_equal(settings.device, "cuda");

    static const char *const wrong[] = {"{\"ttl_seconds\": 0}", "{\"ttl_seconds\": NaN}",
                                        "{\"ttl\": 1}",         "{\"durable\": 1}",
                                        "{\"device\": 0}",      "3"};
    for (size_t i = 0; i < TD_COUNT_OF(wrong); i++)
        assert_int_equal(decode_settings(f, wrong[i], &settings), TD_INVALID_PARAMETER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(an_op_has_names_literals_and_conditions),
        FIXTURE_TEST(a_parameters_type_decides_what_an_array_is),
        FIXTURE_TEST(null_is_nan_only_where_it_cannot_mean_omitted),
        FIXTURE_TEST(errors_name_the_step_and_the_parameter),
        FIXTURE_TEST(a_program_survives_every_failed_allocation),
        FIXTURE_TEST(settings_say_only_what_was_stated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
