/*
 * Bounds on dot products and distances from an int8 copy of a table, on x86-64. See ../screen.c.
 *
 * A panel holds three floats for each of its rows, and then their elements, two columns at a time:
 * the order in which one instruction multiplies and adds pairs of 16-bit integers.
 */
#include "core/backend/cpu/kernels/vectors.h"

#ifdef TD_X86

enum { WIDTH = TD_VECTOR_BYTES / sizeof(float), PANEL = 2 * WIDTH, MOST_QUERIES = 6 };
enum { BYTES_AHEAD = 2048 };

typedef struct quantized_panel {
    float scales[PANEL];
    float errors[PANEL];
    float squares[PANEL];
    int8_t pairs[][PANEL][2];
} quantized_panel;

static int64_t bytes_of_panel(int64_t depth)
{
    return (int64_t)sizeof(quantized_panel) + td_ceil_div(depth, 4) * 4 * PANEL;
}

/* The sums may be added in any order, since the caller allows for the worst. */
static td_quantized_row quantize(int16_t *out, const float *row, int64_t depth, int highest)
{
    uint32_t largest = 0;
    for (int64_t i = 0; i < depth; i++)
        largest = td_maximum_u32(largest, td_bits_f32(fabsf(row[i])));
    memset(out, 0, (size_t)(depth + depth % 2) * sizeof *out);
    float size = td_from_bits_f32(largest);
    if (size != 0 && !(size > 0x1p-40F && size < 0x1p40F))
        return (td_quantized_row){.error = INFINITY};

    float scale = size / (float)highest, inverse = size == 0 ? 0 : 1 / scale, misses = 0,
          squares = 0;
#pragma omp simd simdlen(TD_VECTOR_BYTES) reduction(+ : misses, squares)
    for (int64_t i = 0; i < depth; i++) {
        float steps = nearbyintf(row[i] * inverse), miss = fmaf(steps, -scale, row[i]);
        out[i] = (int16_t)(int32_t)steps;
        misses += miss * miss;
        squares += row[i] * row[i];
    }
    return (td_quantized_row){scale, sqrtf(misses), squares};
}

static void put_row(void *panel, int64_t number, const int16_t *elements, int64_t depth,
                    td_quantized_row row)
{
    quantized_panel *out = panel;
    out->scales[number] = row.scale;
    out->errors[number] = row.error;
    out->squares[number] = row.square;
    int8_t narrow[TD_DEEPEST_QUANTIZED];
    for (int64_t i = 0; i < depth + depth % 2; i++)
        narrow[i] = (int8_t)elements[i];
#pragma GCC unroll 4
    for (int64_t i = 0; i < depth; i += 2)
        memcpy(out->pairs[i / 2][number], narrow + i, 2);
}

INLINE void put_bounds(const td_bounds_block *block, const quantized_panel *panel, int64_t query,
                       int64_t column, td_vector_i32 dots)
{
    td_quantized_row own = block->queries[query];
    int64_t lane = column % PANEL;
    td_vector_f32 middle = __builtin_convertvector(dots, td_vector_f32) *
                           td_load_f32(panel->scales + lane) * own.scale;
    td_vector_f32 margin = td_load_f32(panel->errors + lane) * sqrtf(own.square) + FLT_MIN;
    if (block->is_distance) {
        td_vector_f32 squares = td_load_f32(panel->squares + lane) + own.square;
        middle = squares - 2 * middle;
        margin = 2 * margin + squares * block->rounding;
    }
    td_store_f32(block->lower + query * block->step + column, middle - margin);
    td_store_f32(block->upper + query * block->step + column, middle + margin);
}

INLINE void bound_patch(int count, const td_bounds_block *block, const quantized_panel *panel,
                        int64_t first, int64_t column)
{
    td_vector_i32 dots[MOST_QUERIES][2] = {0};
    int64_t pairs = td_ceil_div(block->depth, 2);
    const int16_t *queries = block->elements + first * 2 * pairs;
#pragma GCC unroll 2
    for (int64_t p = 0; p < pairs; p++) {
        __builtin_prefetch((const char *)panel->pairs[p] +
                           (count == 1 ? BYTES_AHEAD : 2 * PANEL * pairs));
        __auto_type low = TD_X86(cvtepi8_epi16)(TD_LOAD_HALF_VECTOR(panel->pairs[p]));
        __auto_type high = TD_X86(cvtepi8_epi16)(TD_LOAD_HALF_VECTOR(panel->pairs[p][WIDTH]));
        TD_UNROLLED
        for (int q = 0; q < count; q++) {
            float bits = 0; /* since only a float is broadcast by the load alone */
            memcpy(&bits, queries + (q * pairs + p) * 2, sizeof bits);
            __typeof__(low) pair = (__typeof__(low))TD_X86(set1_ps)(bits);
            dots[q][0] += (td_vector_i32)TD_X86(madd_epi16)(low, pair);
            dots[q][1] += (td_vector_i32)TD_X86(madd_epi16)(high, pair);
        }
    }
    TD_UNROLLED
    for (int q = 0; q < count; q++) {
        put_bounds(block, panel, first + q, column, dots[q][0]);
        put_bounds(block, panel, first + q, column + WIDTH, dots[q][1]);
    }
}

static void bound(const td_bounds_block *block)
{
    const char *next = block->panels;
    for (int64_t column = 0; column < block->columns; column += PANEL) {
        for (int64_t first = 0; first < block->query_count; first += MOST_QUERIES) {
            TD_UNROLLED
            for (int count = MOST_QUERIES; count > 0; count--) {
                if (count == td_min(block->query_count - first, MOST_QUERIES))
                    bound_patch(count, block, (const quantized_panel *)next, first, column);
            }
        }
        next += bytes_of_panel(block->depth);
    }
}

void TD_AT_LEVEL(td_load_quantized)(td_kernels *kernels)
{
    kernels->quantized = (td_quantized_kernels){PANEL, bytes_of_panel, quantize, put_row, bound};
}

#else
void TD_AT_LEVEL(td_load_quantized)(td_kernels *kernels)
{
    (void)kernels;
}
#endif
