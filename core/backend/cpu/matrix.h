/* The operands of products: their tiles, converted and packed as the kernels need them. */
#pragma once

#include "core/backend/cpu/engines.h"

/* The most columns that are converted at once. */
enum { TD_DEEPEST_TILE = 8 * TD_CHUNK };

static inline td_matrix td_transposed(td_matrix matrix)
{
    return (td_matrix){matrix.data,
                       matrix.dtype,
                       {matrix.extent.columns, matrix.extent.rows},
                       {matrix.steps.column, matrix.steps.row}};
}

static inline bool td_is_column_major(const td_matrix *matrix)
{
    return matrix->steps.row == 1 && matrix->steps.column != 1 && matrix->extent.rows > 1;
}

/* The part that starts at [row, column], and is no larger than `most`. */
static inline td_matrix td_submatrix(td_matrix matrix, int64_t row, int64_t column, td_extent most)
{
    matrix.data = td_element_at(matrix.data, matrix.dtype,
                                row * matrix.steps.row + column * matrix.steps.column);
    matrix.extent = (td_extent){td_min(most.rows, matrix.extent.rows - row),
                                td_min(most.columns, matrix.extent.columns - column)};
    return matrix;
}

/* One matrix of a view of rank 2 or more. */
td_matrix td_matrix_at(const td_view *view, int64_t batch);

/* Copies a matrix into `buffer`, as row-major elements of `dtype`. */
td_matrix td_copy_matrix(const td_kernels *kernels, td_matrix matrix, td_dtype dtype, void *buffer);

/* The elements that packing takes. */
int64_t td_packed_count(const td_kernels *kernels, td_dtype dtype, td_extent extent);

/* Packs a matrix into panels of `dtype`, as td_gemm_block describes. */
void td_pack_matrix(const td_kernels *kernels, td_matrix matrix, td_dtype dtype, void *panels);

/* Every matrix of a view, packed; in the cache, if it views a stored tensor. */
typedef struct td_packed {
    const void *panels; /* NULL if it was not packed */
    td_cache_entry *entry;
    td_block block;
} td_packed;

/*
 * Unless `is_reused`, this packs only what can be cached. It never fails, since a product can pack
 * tile by tile instead.
 */
td_packed td_pack_view(const td_cpu *cpu, td_job *job, const td_view *view, td_dtype dtype,
                       bool is_reused);
void td_free_packed(td_packed *packed);

/* What is cached for a view of a stored tensor. */
typedef enum td_cached_form {
    TD_FORM_PANELS,
    TD_FORM_QUANTIZED,
    TD_FORM_POSITIONS,
    TD_FORM_WINOGRAD
} td_cached_form;

/* Starts a request, which makes the form only if that could not bring the job near its deadline. */
td_cache_request td_request_form(const td_job *job, const td_view *view, td_cached_form form,
                                 td_dtype dtype);
