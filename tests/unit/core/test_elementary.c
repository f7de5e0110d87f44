/*
 * The float32 transcendentals against the C library's float64 ones, at every level. A sample of the
 * bit patterns is checked; with TEST_EVERY_FLOAT set, all of them, which takes some minutes.
 */
#include "core/backend/cpu/cpu.h"
#include "tests/unit/core/fixture.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { AT_ONCE = 1 << 14, SAMPLE_STEP = 20011 };

static double gelu(double x)
{
    return x == -INFINITY ? 0 : x / 2 * erfc(-x * M_SQRT1_2);
}

static const struct checked_function {
    const char *name;
    td_fn fn;
    double (*exact)(double);
    double ulps;
} functions[] = {{"exp", TD_FN_EXP, exp, 1},      {"log", TD_FN_LOG, log, 1},
                 {"erf", TD_FN_ERF, erf, 2},      {"tanh", TD_FN_TANH, tanh, 2},
                 {"sin", TD_FN_SIN, sin, 2},      {"cos", TD_FN_COS, cos, 2},
                 {"gelu", TD_FN_GELU, gelu, 2},   {"expm1", TD_FN_EXPM1, expm1, 1},
                 {"log1p", TD_FN_LOG1P, log1p, 1}};

static double error_in_ulps(float got, double exact)
{
    if (isnan(exact) || isinf((float)exact) || !isfinite(got))
        return (isnan(exact) ? isnan(got) : got == (float)exact) ? 0 : INFINITY;
    return fabs(got - exact) / ldexp(FLT_EPSILON, ilogb(fmax(fabs(exact), FLT_MIN)));
}

static double worst_error(td_device *cpu, td_job *job, const struct checked_function *function,
                          int64_t step)
{
    static float in[AT_ONCE], out[AT_ONCE];
    td_view from = td_flat_view(in, TD_FLOAT32, AT_ONCE),
            to = td_flat_view(out, TD_FLOAT32, AT_ONCE);
    td_expression expression;
    td_expression_of_view(&from, NULL, &expression);
    expression.instructions[1] =
        (td_instruction){function->fn, TD_FLOAT32, TD_FLOAT32, .result = 1};
    expression.instruction_count = expression.register_count = 2;

    double worst = 0;
    for (int64_t next = 0; next <= UINT32_MAX;) {
        for (int i = 0; i < AT_ONCE; i++, next += step)
            memcpy(&in[i], &(uint32_t){(uint32_t)next}, sizeof *in);
        assert_int_equal(cpu->map(cpu, job, &expression, &to), TD_OK);
        for (int i = 0; i < AT_ONCE; i++)
            worst = fmax(worst, error_in_ulps(out[i], function->exact(in[i])));
    }
    return worst;
}

static void test_float32_is_within_its_stated_ulps(void **state)
{
    fixture *f = *state;
    int64_t step = getenv("TEST_EVERY_FLOAT") ? 1 : SAMPLE_STEP;
    for (int level = 0; td_cpu_level_at(level); level++) {
        td_device *cpu = NULL;
        assert_int_equal(td_cpu_open(1, td_cpu_level_at(level), &cpu, &f->job.error), TD_OK);
        for (size_t i = 0; i < TD_COUNT_OF(functions); i++) {
            double worst = worst_error(cpu, &f->job, &functions[i], step);
            print_message("%s at %s: %.3f ulps\n", functions[i].name, td_cpu_level(cpu), worst);
            assert_true(worst <= functions[i].ulps);
        }
        cpu->close(cpu);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {FIXTURE_TEST(test_float32_is_within_its_stated_ulps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
