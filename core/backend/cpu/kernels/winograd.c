/* The transforms of Winograd's F(2 × 2, 3 × 3), on whole vectors of channels. */
#include "core/backend/cpu/kernels/vectors.h"

enum { WIDTH = TD_VECTOR_BYTES / sizeof(float) };

INLINE void spread(td_vector_f32 *line, int step)
{
    td_vector_f32 a = line[0], b = line[step], c = line[2 * step], d = line[3 * step];
    line[0] = a - c;
    line[step] = b + c;
    line[2 * step] = c - b;
    line[3 * step] = b - d;
}

INLINE void combine(td_vector_f32 *line, int step)
{
    td_vector_f32 a = line[0], b = line[step], c = line[2 * step], d = line[3 * step];
    line[0] = a + b + c;
    line[step] = b - c - d;
}

static void to_points(const td_winograd_patch *given)
{
    const td_winograd_patch patch = *given;
    for (int64_t at = 0; at < patch.count; at += WIDTH) {
        td_vector_f32 values[TD_WINOGRAD_POINTS];
        TD_UNROLLED
        for (int i = 0; i < TD_WINOGRAD_POINTS; i++)
            values[i] = td_load_f32(patch.pixels + i / 4 * patch.steps.row +
                                    i % 4 * patch.steps.column + at);
        TD_UNROLLED
        for (int i = 0; i < 4; i++)
            spread(values + i, 4);
        TD_UNROLLED
        for (int i = 0; i < 4; i++)
            spread(values + 4 * i, 1);
        TD_UNROLLED
        for (int i = 0; i < TD_WINOGRAD_POINTS; i++)
            td_store_f32(patch.points + i * patch.point_step + at, values[i]);
    }
}

static bool to_results(const td_winograd_patch *given, const float *bias)
{
    const td_winograd_patch patch = *given;
    td_vector_f32 zero_if_finite = {0};
    for (int64_t at = 0; at < patch.count; at += WIDTH) {
        td_vector_f32 values[TD_WINOGRAD_POINTS];
        TD_UNROLLED
        for (int i = 0; i < TD_WINOGRAD_POINTS; i++)
            values[i] = td_load_f32(patch.points + i * patch.point_step + at);
        TD_UNROLLED
        for (int i = 0; i < 4; i++)
            combine(values + i, 4);
        combine(values, 1);
        combine(values + 4, 1);
        TD_UNROLLED
        for (int i = 0; i < 4; i++) {
            td_vector_f32 result = values[i / 2 * 4 + i % 2] + td_load_f32(bias + at);
            zero_if_finite += result * 0;
            td_store_f32(patch.pixels + i / 2 * patch.steps.row + i % 2 * patch.steps.column + at,
                         result);
        }
    }
    return !td_any_lane(zero_if_finite != 0);
}

void TD_AT_LEVEL(td_load_winograd)(td_kernels *kernels)
{
    kernels->winograd = (td_winograd_kernels){to_points, to_results};
}
