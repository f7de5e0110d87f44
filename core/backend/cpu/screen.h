/*
 * An exact search that reads a quarter of the bytes.
 *
 * When a pipeline keeps only the best few of a product with a stored table, the product's stage
 * first bounds each score, from a quantized copy of the table. It computes a score exactly only if
 * it may reach the k-th best of the pessimistic bounds. Every other score is given a value that
 * loses too, so the later stages give the same bits as they would have.
 *
 * A map may come between the product and the selection, if it is monotonic in the score. It is then
 * applied to both bounds.
 */
#pragma once

#include "core/backend/cpu/pipeline.h"

typedef struct td_screen td_screen;

/* NULL if the stage is no such product, or the table has no quantized copy yet. */
td_screen *td_begin_screen(td_running_stage *self, const td_cpu_matmul *whole);

/* Writes the tile's scores; or gives `is_done` false, if too many must be computed exactly. */
TD_MUST_CHECK td_status td_run_screen(td_screen *screen, const td_tile_task *task,
                                      const td_cpu_matmul *part, bool *is_done);
