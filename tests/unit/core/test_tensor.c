#include "tests/unit/core/fixture.h"

#include "core/tensor/half.h"
#include "core/tensor/slice.h"

static td_layout sliced(const td_shape *shape, const char *text)
{
    td_layout whole = td_layout_row_major(shape);
    td_layout part;
    td_error error;
    assert_int_equal(td_layout_slice(&whole, text, TD_SLICE_CLIP, &part, &error), TD_OK);
    return part;
}

static void assert_same_walk(const td_layout *a, const td_layout *b)
{
    assert_int_equal(td_shape_count(&a->shape), td_shape_count(&b->shape));
    for (int64_t i = 0; i < td_shape_count(&a->shape); i++)
        assert_int_equal(td_layout_locate(a, i), td_layout_locate(b, i));
}

static void test_merging_and_reshaping_keep_the_walk(void **state)
{
    (void)state;
    const struct {
        const char *slice;
        int merged_rank;
        bool flattens;
    } cases[] = {{"...", 1, true},    {"::-1,::-1,::-1", 1, true},    {":,:,::2", 1, true},
                 {":,1:3", 2, false}, {"::2,None,::2,1:5", 3, false}, {"1,2,3", 1, true}};
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
        td_layout view = sliced(&(td_shape){3, {4, 5, 6}}, cases[i].slice);
        td_layout other = view;
        td_layout_merge(&other, NULL);
        assert_int_equal(other.shape.rank, cases[i].merged_rank);
        assert_same_walk(&view, &other);

        td_shape flat = {3, {1, td_shape_count(&view.shape), 1}};
        assert_int_equal(td_layout_reshape(&view, &flat, &other), cases[i].flattens);
        assert_same_walk(&view, &other);
    }
    td_layout view = sliced(&(td_shape){2, {4, 9}}, ":,:6");
    td_layout split;
    assert_true(td_layout_reshape(&view, &(td_shape){4, {2, 2, 3, 2}}, &split));
    assert_same_walk(&view, &split);
    assert_false(td_layout_reshape(&view, &(td_shape){2, {6, 4}}, &split));
}

static void test_extreme_slice_bounds_do_not_overflow(void **state)
{
    (void)state;
    td_layout part = sliced(&(td_shape){2, {5, 3}},
                            "99999999999999999999:-99999999999999999999:-9223372036854775808");
    assert_string_equal(td_shape_text(&part.shape).text, "[1, 3]");
    assert_int_equal(part.offset, 12);
}

static void test_sizes_that_overflow_are_refused(void **state)
{
    (void)state;
    td_error error;
    const int64_t huge = INT64_C(1) << 40;
    assert_int_equal(td_shape_check(&(td_shape){2, {huge, 0}}, &error), TD_OK);
    assert_int_equal(td_shape_check(&(td_shape){3, {huge, 0, huge}}, &error), TD_INVALID_SHAPE);
    assert_int_equal(td_shape_check(&(td_shape){1, {-1}}, &error), TD_INVALID_SHAPE);
}

/* Just either side of each midpoint is where rounding through float32 would go wrong. */
static void assert_rounds_once(float (*widen)(uint16_t), uint16_t (*narrow)(double),
                               uint16_t highest)
{
    for (uint16_t bits = 0; bits < highest; bits++) {
        double midpoint = ((double)widen(bits) + widen(bits + 1)) / 2;
        assert_int_equal(narrow(widen(bits)), bits);
        assert_int_equal(narrow(nextafter(midpoint, 0)), bits);
        assert_int_equal(narrow(midpoint), bits + (bits & 1));
        assert_int_equal(narrow(-nextafter(midpoint, INFINITY)), (bits + 1) | 0x8000);
    }
    assert_true(isnan(widen(narrow(NAN))));
    assert_int_equal(narrow(1e300), highest + 1);
}

static void test_float64_rounds_once_to_16_bits(void **state)
{
    (void)state;
    assert_rounds_once(td_f16_to_f32, td_f64_to_f16, 0x7BFF);
    assert_rounds_once(td_bf16_to_f32, td_f64_to_bf16, 0x7F7F);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_merging_and_reshaping_keep_the_walk),
        cmocka_unit_test(test_extreme_slice_bounds_do_not_overflow),
        cmocka_unit_test(test_sizes_that_overflow_are_refused),
        cmocka_unit_test(test_float64_rounds_once_to_16_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
