/* Tensors in JSON, both ways. */
#include "tests/unit/proto/fixture.h"

#include "core/tensor/half.h"
#include "proto/limits.h"

#include <stdio.h>

static void reads_what_it_should(void **state)
{
    static const struct {
        const char *dtype;
        const char *text;
        const char *as;
        const char *data;
    } cases[] = {
        {NULL, "true", "bool", "true"},
        {NULL, "[true, 2]", "int64", "[1,2]"},
        {NULL, "[true, 2, 0.5]", "float64", "[1.0,2.0,0.5]"},
        {NULL, "[3.0]", "float64", "[3.0]"},
        {NULL, "[1, -0]", "float64", "[1.0,-0.0]"},
        {NULL, " [ [ ] ,\r\n[ ] ] ", "float64", "[[],[]]"},
        {NULL, "-9223372036854775808", "int64", "-9223372036854775808"},
        {NULL, "[1, \"18446744073709551615\"]", "uint64", "[1,18446744073709551615]"},
        {NULL, "[100000000000000000000, 0.5]", "float64", "[1e20,0.5]"},
        {NULL, "[NaN, -Infinity, \"Infinity\"]", "float64", "[\"NaN\",\"-Infinity\",\"Infinity\"]"},
        {NULL, "\xEF\xBB\xBF[1.0E10, 1e+21, 1e-400]", "float64", "[10000000000.0,1e21,0.0]"},
        {NULL, "{\"data\": \"7\", \"dtype\": \"int8\", \"shape\": []}", "int8", "7"},
        {NULL, "{\"shape\": [2.0, 1], \"data\": [1, 2]}", "int64", "[[1],[2]]"},
        {NULL, "{\"shape\": [2, 0, 3], \"data\": [[], []]}", "float64", "[[],[]]"},
        {NULL, "{\"dtype\": \"uint8\", \"base64\": \"+\\/8=\"}", "uint8", "[251,255]"},
        {NULL, "{\"dtype\": \"bool\", \"base64\": \"AA\\r\\nf_\"}", "bool", "[false,true,true]"},
        {"int64", "[9007199254740993.0, 1.5e1, 1200e-2, 0e99999999999999999999, -0.0]", "int64",
         "[9007199254740993,15,12,0,0]"},
        {"bool", "[0, 1.0, false]", "bool", "[false,true,false]"},
        {"int8", "[-128, 127]", "int8", "[-128,127]"},
        /* By way of float64 this would be a tie, and round to 1. */
        {"float32", "1.00000005960464477539062500001", "float32", "1.0000001"},
        {"float16", "[65519.9999999999999999, 1e-9]", "float16", "[65504.0,0.0]"},
    };
    fixture *f = *state;
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        td_tensor tensor;
        set_query(f, (td_wire_text){.dtype = cases[i].dtype});
        if (put(f, text_bytes(cases[i].text), &tensor) != TD_OK)
            fail_msg("%s: %s", cases[i].text, f->job.error.detail);
        assert_string_equal(td_dtype_name(tensor.dtype), cases[i].as);
        assert_string_equal(strstr(as_json(f, &tensor), "\"data\""),
                            td_job_format(&f->job, "\"data\":%s}", cases[i].data));
    }
}

static void refuses_what_it_should(void **state)
{
    static const struct {
        const char *dtype;
        const char *text;
        td_status status;
        const char *detail;
    } cases[] = {
        {NULL, "[[1, 2], [3]]", TD_INVALID_SHAPE, "data[1] has length 1"},
        {NULL, "[[], [3]]", TD_INVALID_SHAPE, "data[1] has length 1"},
        {NULL, "[[1], 2]", TD_INVALID_SHAPE, "data[1] is not an array"},
        {NULL, "[1, [2]]", TD_INVALID_SHAPE, "data[1] is an array"},
        {NULL, "[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]", TD_INVALID_SHAPE, "at most 16"},
        {NULL, "[[1, 2], [3, null]]", TD_INVALID_VALUE, "data[1][1] is null"},
        {NULL, "[1, \"1.5\"]", TD_INVALID_VALUE, "data[1] is \"1.5\""},
        {NULL, "\"1\\\"\"", TD_INVALID_VALUE, "not a number"},
        {NULL, "[1, {}]", TD_INVALID_VALUE, "holds an object"},
        {NULL, "[1, 18446744073709551616]", TD_INVALID_VALUE, "data[1] is 18446744073709551616"},
        {NULL, "[-1, 9223372036854775808]", TD_INVALID_VALUE, "state a float dtype"},
        {NULL, "1e309", TD_INVALID_VALUE, "out of range for float64"},
        {"float32", "[3.5e38]", TD_INVALID_VALUE, "out of range for float32"},
        {"float16", "65520", TD_INVALID_VALUE, "out of range for float16"},
        {"bfloat16", "3.4e38", TD_INVALID_VALUE, "out of range for bfloat16"},
        {"int32", "[1, 2.5]", TD_INVALID_VALUE, "data[1] is 2.5, which is not an integer"},
        {"int64", "1.00000000000000000001", TD_INVALID_VALUE, "not an integer"},
        {"int64", "1e99999999999", TD_INVALID_VALUE, "out of range"},
        {"int32", "\"NaN\"", TD_INVALID_VALUE, "not an integer"},
        {"uint8", "[-1]", TD_INVALID_VALUE, "out of range for uint8"},
        {"int8", "[128]", TD_INVALID_VALUE, "out of range for int8"},
        {"bool", "2", TD_INVALID_VALUE, "out of range for bool"},
        {"int8", "{\"dtype\": \"uint8\", \"data\": 1}", TD_INVALID_DTYPE, "?cast="},
        {NULL, "{\"dtype\": \"flaot32\", \"data\": 1}", TD_INVALID_DTYPE, "'float32'"},
        {NULL, "{\"shape\": [3], \"data\": [1, 2]}", TD_INVALID_SHAPE, "3 elements"},
        {NULL, "{\"shape\": [1, 2], \"data\": [[1], [2]]}", TD_INVALID_SHAPE, "[2, 1]"},
        {NULL, "{\"shape\": [4294967296, 4294967296], \"data\": []}", TD_INVALID_SHAPE,
         "too large"},
        {NULL, "{\"Data\": 1}", TD_INVALID_PARAMETER, "did you mean 'data'"},
        {NULL, "{\"data\": 1, \"data\": 2}", TD_INVALID_PARAMETER, "repeated"},
        {NULL, "{}", TD_INVALID_PARAMETER, "exactly one"},
        {"int16", "{\"base64\": \"AAAA\"}", TD_INVALID_SHAPE, "3 bytes"},
        {"int8", "{\"base64\": \"AA*A\"}", TD_INVALID_VALUE, "offset 2"},
        {NULL, "{\"data\": [1, 2],\n \"shape\" [2]}", TD_INVALID_JSON, "line 2, column 10"},
        {NULL, "{\"data\": 1, }", TD_INVALID_JSON, "column 11: a comma follows"},
        {NULL, "[1,\n 2 3]", TD_INVALID_JSON, "line 2, column 4"},
        {NULL, "{\"da\\u0000ta\": 1}", TD_INVALID_JSON, "\\u0000"},
        {NULL, "{\"da\\uZZZZta\": 1}", TD_INVALID_JSON, "bad escape"},
        {NULL, "{\"da\xC3\x28\": 1}", TD_INVALID_JSON, "not UTF-8"},
        {NULL, "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", TD_LIMIT_EXCEEDED, "depth"},
    };
    fixture *f = *state;
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        td_tensor tensor;
        set_query(f, (td_wire_text){.dtype = cases[i].dtype});
        if (put(f, text_bytes(cases[i].text), &tensor) != cases[i].status)
            fail_msg("%s: %s", cases[i].text, f->job.error.detail);
        assert_detail(f, cases[i].detail);
        next_job(f);
    }
}

static void refuses_what_is_not_json(void **state)
{
    static const char *const texts[] = {
        " ",
        "01",
        "[01]",
        "1.",
        "[1.e3]",
        "[.5]",
        "[+1]",
        "1e",
        "[1e]",
        "[-]",
        "[0x10]",
        "[inf]",
        "[nan]",
        "[-NaN]",
        "[True]",
        "[1,]",
        "[,1]",
        "[[1],]",
        "[1]]",
        "[1] [2]",
        "[1]x",
        "[1}",
        "{'data': 1}",
        "{data: 1}",
        "{\"data\": 1,}",
        "{\"data\": 1} 2",
        "[1, /* c */ 2]",
        "[\"1\n\"]",
    };
    fixture *f = *state;
    for (size_t i = 0; i < TD_COUNT_OF(texts); i++) {
        td_tensor tensor;
        if (put(f, text_bytes(texts[i]), &tensor) != TD_INVALID_JSON)
            fail_msg("%s was not refused as JSON", texts[i]);
        next_job(f);
    }
}

static uint16_t read_half(fixture *f, const char *text)
{
    td_tensor tensor;
    assert_int_equal(put(f, text_bytes(text), &tensor), TD_OK);
    uint16_t bits = *(const uint16_t *)td_tensor_data(&tensor);
    next_job(f);
    return bits;
}

/* Each text is a midpoint, or so near to one that no double lies between. */
static void check_midpoints(fixture *f, const char *dtype, float (*widen)(uint16_t), int largest)
{
    set_query(f, (td_wire_text){.dtype = dtype});
    for (int bits = 0; bits < largest; bits += 37) {
        char text[400];
        double midpoint = ((double)widen((uint16_t)bits) + widen((uint16_t)(bits + 1))) / 2;
        int last = snprintf(text, sizeof text, "%.200f", midpoint) - 1;
        assert_int_equal(read_half(f, text), bits + bits % 2);
        text[last] = '1';
        assert_int_equal(read_half(f, text), bits + 1);

        text[last] = '0';
        for (; text[last] == '0' || text[last] == '.'; last--)
            text[last] = text[last] == '.' ? '.' : '9';
        text[last]--;
        assert_int_equal(read_half(f, text + (text[0] == '0' && text[1] != '.')), bits);
    }
}

static void sixteen_bit_floats_round_once(void **state)
{
    check_midpoints(*state, "float16", td_f16_to_f32, 0x7BFF);
    check_midpoints(*state, "bfloat16", td_bf16_to_f32, 0x7F7F);
}

static void values_are_limited_but_elements_are_not(void **state)
{
    fixture *f = *state;
    for (int objects = 0; objects <= 1; objects++) {
        td_writer text = {.job = &f->job};
        td_write_open(&text, '[');
        for (int i = 0; i <= TD_MAX_JSON_VALUES; i++)
            td_write_json(&text, objects ? "{}" : "0");
        td_write_close(&text, ']');
        td_tensor tensor;
        assert_int_equal(put(f, (bytes){text.text, text.length}, &tensor),
                         objects ? TD_LIMIT_EXCEEDED : TD_OK);
        next_job(f);
    }
}

static void a_stream_is_the_same_however_it_is_pulled(void **state)
{
    fixture *f = *state;
    td_tensor tensor;
    assert_int_equal(td_tensor_new(&f->job, TD_INT32, &(td_shape){3, {1000, 2, 3}}, &tensor),
                     TD_OK);
    td_writer expected = {.job = &f->job};
    td_write_json(&expected, "{\"dtype\":\"int32\",\"shape\":[1000,2,3],\"data\":[");
    for (int32_t i = 0; i < 6000; i++) {
        ((int32_t *)td_tensor_data(&tensor))[i] = i;
        if (i % 6 == 0)
            td_write_json(&expected, td_job_format(&f->job, "[[%d,%d,%d],[%d,%d,%d]]", i, i + 1,
                                                   i + 2, i + 3, i + 4, i + 5));
    }
    td_write_bytes(&expected, "]}", 3);

    for (size_t piece = 1; piece < 100000; piece += 1 + piece / 3) {
        td_reply reply;
        assert_int_equal(td_reply_tensor(&f->job, &f->wire, "x", &tensor, &reply), TD_OK);
        assert_non_null(reply.stream);
        assert_string_equal(collect(f, &reply, piece).data, expected.text);
    }
}

static void a_vast_empty_tensor_prints_flat(void **state)
{
    fixture *f = *state;
    td_tensor tensor;
    td_shape shape = {2, {INT64_C(1) << 40, 0}};
    assert_int_equal(td_tensor_new(&f->job, TD_INT8, &shape, &tensor), TD_OK);
    const char *text = as_json(f, &tensor);
    assert_string_equal(text, "{\"dtype\":\"int8\",\"shape\":[1099511627776,0],\"data\":[]}");
    assert_int_equal(put(f, text_bytes(text), &tensor), TD_OK);
    assert_true(td_shape_equal(&tensor.shape, &shape));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(reads_what_it_should),
        FIXTURE_TEST(refuses_what_it_should),
        FIXTURE_TEST(refuses_what_is_not_json),
        FIXTURE_TEST(sixteen_bit_floats_round_once),
        FIXTURE_TEST(values_are_limited_but_elements_are_not),
        FIXTURE_TEST(a_stream_is_the_same_however_it_is_pulled),
        FIXTURE_TEST(a_vast_empty_tensor_prints_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
