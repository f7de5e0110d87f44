/* A product or a table of distances, whole or as one tile of a pipeline. */
#pragma once

#include "core/backend/cpu/matrix.h"

typedef struct td_cpu_matmul {
    td_matmul call;
    bool is_distance;
    td_product_method method; /* the whole product's */
    bool is_upper_only;       /* results below the diagonal may be left out */
    int64_t out_step;         /* from row to row, through all the batches */

    /* The right operand, if it is packed already, and the elements from batch to batch. */
    const void *panels;
    int64_t panels_step;
} td_cpu_matmul;

/* With no panels. */
td_cpu_matmul td_cpu_matmul_of(td_routine routine, const td_routine_call *call);

/* Packs the right operand if that pays, as td_pack_view does. Free the result after the product. */
td_packed td_pack_right(const td_cpu *cpu, td_job *job, td_cpu_matmul *matmul, bool is_reused);

/* Whether its first batch is a matrix times its own transpose, and so symmetric bit for bit. */
bool td_is_symmetric(const td_cpu_matmul *matmul);

/* If it `is_upper_only`, gives the results that were left out. */
void td_fill_lower_triangle(const td_cpu *cpu, const td_cpu_matmul *matmul);

TD_MUST_CHECK td_status td_run_matmul(const td_cpu *cpu, td_job *job, const td_cpu_matmul *matmul);
