/* Number text, against the C library, and the facts about cJSON that the design rests on. */
#include "tests/unit/proto/fixture.h"

#include "core/tensor/half.h"
#include "proto/json/number_text.h"

#include <cJSON.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t next_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    return *state ^= *state << 17;
}

static void floats_are_laid_out_plainly_or_with_an_exponent(void **state)
{
    (void)state;
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0.0, "0.0"},
        {-0.0, "-0.0"},
        {1, "1.0"},
        {-12.5, "-12.5"},
        {0.1, "0.1"},
        {100, "100.0"},
        {1e-4, "0.0001"},
        {1.5e-5, "1.5e-5"},
        {1e15, "1000000000000000.0"},
        {1e16, "1e16"},
        {123456789.125, "123456789.125"},
        {0.30000000000000004, "0.30000000000000004"},
        {5e-324, "5e-324"},
        {-DBL_MAX, "-1.7976931348623157e308"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        char text[TD_NUMBER_ROOM];
        *td_f64_to_text(cases[i].value, text) = '\0';
        assert_string_equal(text, cases[i].text);
    }
}

static int significant_digits(const char *text)
{
    int count = 0;
    int zeros = 0;
    for (text += strspn(text, "-0."); *text != '\0' && *text != 'e'; text++) {
        count += *text != '.';
        zeros = *text == '0' ? zeros + 1 : *text == '.' ? zeros : 0;
    }
    return count - zeros;
}

static void check_text_of(double value, bool single)
{
    char text[TD_NUMBER_ROOM];
    char *end = single ? td_f32_to_text((float)value, text) : td_f64_to_text(value, text);
    *end = '\0';
    assert_non_null(strpbrk(text, ".e"));
    assert_true((single ? strtof(text, NULL) : strtod(text, NULL)) == value);

    float narrow = 0;
    double wide = 0;
    assert_ptr_equal(single ? td_text_to_f32(text, end, &narrow) : td_text_to_f64(text, end, &wide),
                     end);
    assert_true((single ? narrow : wide) == value);

    int digits = significant_digits(text);
    if (digits > 1) {
        (void)snprintf(text, sizeof text, "%.*e", digits - 2, value);
        assert_true((single ? strtof(text, NULL) : strtod(text, NULL)) != value);
    }
}

static void random_floats_read_back_from_the_fewest_digits(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 30000; i++) {
        uint64_t bits = next_random(&seed);
        if (isfinite(td_from_bits_f64(bits)))
            check_text_of(td_from_bits_f64(bits), false);
        if (isfinite(td_from_bits_f32((uint32_t)bits)))
            check_text_of(td_from_bits_f32((uint32_t)bits), true);
        check_text_of((double)(bits >> (i % 64)) / pow(10, i % 23), false);
    }
}

static void overflow_is_infinite_and_underflow_is_zero(void **state)
{
    (void)state;
    const char *text = "1e39 -1e-60 1e999 -1e-999";
    const char *end = text + strlen(text);
    float narrow = 1;
    double wide = 1;
    text = td_text_to_f32(text, end, &narrow);
    assert_true(isinf(narrow));
    text = td_text_to_f32(text + 1, end, &narrow);
    assert_int_equal(td_bits_f32(narrow), td_bits_f32(-0.0F));
    text = td_text_to_f64(text + 1, end, &wide);
    assert_true(isinf(wide));
    assert_ptr_equal(td_text_to_f64(text + 1, end, &wide), end);
    assert_int_equal(td_bits_f64(wide), td_bits_f64(-0.0));
}

static void cjson_keeps_repeated_keys_in_order_and_says_where_it_stops(void **state)
{
    (void)state;
    cJSON *object = cJSON_Parse("{\"a\": true, \"a\": null}");
    assert_true(cJSON_IsTrue(object->child) && cJSON_IsNull(object->child->next));
    cJSON_Delete(object);

    const char text[] = "{} true";
    const char *stop = NULL;
    assert_null(cJSON_ParseWithLengthOpts(text, sizeof text, &stop, true));
    assert_string_equal(stop, "true");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_are_laid_out_plainly_or_with_an_exponent),
        cmocka_unit_test(random_floats_read_back_from_the_fewest_digits),
        cmocka_unit_test(overflow_is_infinite_and_underflow_is_zero),
        cmocka_unit_test(cjson_keeps_repeated_keys_in_order_and_says_where_it_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
