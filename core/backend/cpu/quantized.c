#include "core/backend/cpu/quantized.h"

#include <math.h>

/* Quantizing takes as long as several searches, which a table that keeps changing never repays. */
enum { SEARCHES_TO_WAIT = 3, PANELS_IN_TASK = 8 };

/* So that a dot product fits an int32. */
static int highest_in_query(int64_t depth)
{
    return (int)td_min(INT16_MAX, INT32_MAX / INT8_MAX / depth);
}

static td_quantized_row quantize_row(const td_kernels *kernels, td_matrix matrix, int64_t row,
                                     int highest, int16_t *out)
{
    float widened[TD_DEEPEST_QUANTIZED];
    int64_t depth = matrix.extent.columns;
    for (int64_t first = 0; first < depth; first += TD_DEEPEST_TILE)
        td_copy_matrix(kernels, td_submatrix(matrix, row, first, (td_extent){1, TD_DEEPEST_TILE}),
                       TD_FLOAT32, widened + first);
    return kernels->quantized.quantize(out, widened, depth, highest);
}

bool td_quantize_queries(const td_kernels *kernels, td_matrix queries, int16_t *elements,
                         td_quantized_row *rows)
{
    int64_t depth = queries.extent.columns;
    for (int64_t i = 0; i < queries.extent.rows; i++, elements += depth + depth % 2) {
        rows[i] = quantize_row(kernels, queries, i, highest_in_query(depth), elements);
        if (rows[i].square == 0)
            return false;
    }
    return true;
}

typedef struct quantize_work {
    const td_cpu *cpu;
    td_job *job;
    td_matrix table;
    int64_t panel_count;
    char *panels;
} quantize_work;

static void quantize_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const quantize_work *work = context;
    const td_quantized_kernels *kernels = &work->cpu->kernels->quantized;
    td_extent extent = work->table.extent;
    int64_t depth = extent.columns, width = kernels->panel_width;

    /* A query's element is within half a step of its quantized form; 0.508, with rounding. */
    float query_share = 0.51F * sqrtf((float)depth) / (float)highest_in_query(depth);
    int64_t end = td_min((number + 1) * PANELS_IN_TASK, work->panel_count) * width;
    for (int64_t i = number * PANELS_IN_TASK * width; i < end; i++) {
        int16_t elements[TD_DEEPEST_QUANTIZED];
        td_quantized_row row = quantize_row(work->cpu->kernels, work->table,
                                            td_min(i, extent.rows - 1), INT8_MAX, elements);
        float share = query_share + td_rounding_share(depth);
        row.error = (row.error + share * (sqrtf(row.square) + row.error)) * 1.01F;
        kernels->put_row(work->panels + i / width * kernels->bytes_of_panel(depth), i % width,
                         elements, depth, row);
    }
}

static bool quantize_table(void *context, void *panels)
{
    quantize_work *work = context;
    work->panels = panels;
    return td_pool_run(work->cpu->pool, work->job, td_ceil_div(work->panel_count, PANELS_IN_TASK),
                       quantize_task, work) == TD_OK;
}

td_cache_entry *td_quantized_table(const td_cpu *cpu, td_job *job, const td_view *table)
{
    const td_quantized_kernels *kernels = &cpu->kernels->quantized;
    quantize_work work = {cpu, job, td_matrix_at(table, 0)};
    work.panel_count = td_ceil_div(work.table.extent.rows, kernels->panel_width);
    td_cache_request request = td_request_form(job, table, TD_FORM_QUANTIZED, TD_FLOAT32);
    request.size = (size_t)(work.panel_count * kernels->bytes_of_panel(work.table.extent.columns));
    request.uses_to_wait = SEARCHES_TO_WAIT;
    request.fill = quantize_table;
    request.context = &work;
    return td_cache_get(job->tenant_budget, &request);
}
