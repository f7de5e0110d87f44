/* Defaults are JSON, and mean what the same JSON means in a request. */
#include "core/graph/element.h"
#include "core/run/defaults.h"
#include "tests/unit/core/fixture.h"

static td_number element_of(const td_default *parsed, int position)
{
    const td_tensor *tensor = &parsed->arg.literal->tensor;
    const char *elements = td_tensor_data(tensor);
    return td_element_read(tensor->dtype, elements + position * td_dtype_size(tensor->dtype));
}

static void test_each_kind_of_default(void **state)
{
    (void)state;
    td_default parsed;
    const td_tensor *tensor = &parsed.literal.tensor;
    assert_true(td_parse_default("[1, -2, 3]", &parsed));
    assert_true(tensor->dtype == TD_INT64 && tensor->shape.rank == 1 && tensor->shape.dims[0] == 3);
    assert_true(element_of(&parsed, 1) == -2);
    assert_true(td_parse_default("1e-5", &parsed));
    assert_true(tensor->dtype == TD_FLOAT64 && tensor->shape.rank == 0);
    assert_true(element_of(&parsed, 0) == 1e-5);
    assert_true(td_parse_default("true", &parsed));
    assert_true(tensor->dtype == TD_BOOL && element_of(&parsed, 0) == 1);
    assert_true(td_parse_default("\"a\\\"b\"", &parsed));
    assert_int_equal(parsed.arg.kind, TD_ARG_TEXT);
    assert_string_equal(parsed.arg.text, "a\"b");
    assert_true(td_parse_default("null", &parsed));
    assert_int_equal(parsed.arg.kind, TD_ARG_NULL);

    const char *const refused[] = {"", "mean", "[[1]]", "[1, \"2\"]", "{}"};
    for (size_t i = 0; i < TD_COUNT_OF(refused); i++)
        assert_false(td_parse_default(refused[i], &parsed));
}

static void test_every_default_in_the_table_parses(void **state)
{
    (void)state;
    td_default parsed;
    for (size_t i = 0; i < td_op_count(); i++) {
        for (const td_param *param = td_op_at(i)->params; param->name; param++) {
            if (param->default_json && !td_parse_default(param->default_json, &parsed))
                fail_msg("%s of %s", param->name, td_op_at(i)->name);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_kind_of_default),
        cmocka_unit_test(test_every_default_in_the_table_parses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
