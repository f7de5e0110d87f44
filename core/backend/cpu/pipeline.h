/* What pipeline.c shares with the engines that have stages of their own. See backend/tiling.h. */
#pragma once

#include "core/backend/cpu/matmul.h"

#include <stdatomic.h>

/* A stage, for as long as its pipeline runs. */
typedef struct td_running_stage {
    const td_cpu *cpu;
    td_job *job;
    const td_pipeline *pipeline;
    const td_stage *stage;
    int threads;

    void *state;              /* the stage's own, in the job's arena */
    struct td_screen *screen; /* a product's, or NULL */
    td_block memory;          /* the pipeline frees these two */
    td_packed packed;

    /* The slices in which tiles read `packed`, if `begin` lets other jobs share them; or 0. */
    int64_t shared_slices;

    bool takes_turns;     /* `begin` sets this */
    _Atomic int64_t turn; /* the tile that may go on from td_await_turn */
} td_running_stage;

/* One thread's work on one tile. */
typedef struct td_tile_task {
    td_device *serial;
    td_job *job; /* the thread's part of the request's */
    td_tile tile;
    char *scratch;
    int thread_index;
    const atomic_bool *is_abandoned;
} td_tile_task;

typedef struct td_stage_methods {
    /* Before and after all the tiles. Either may be NULL. */
    td_status (*begin)(td_running_stage *self);
    td_status (*finish)(td_running_stage *self);

    /* Any failure abandons the pipeline. */
    td_status (*run)(td_running_stage *self, const td_tile_task *task);
} td_stage_methods;

extern const td_stage_methods td_product_stage, td_product_sink, td_reduce_sink, td_top_sink,
    td_scatter_sink;

/* The status with which a stage gives up on a rare case. Nobody sees it. */
#define TD_ABANDONED TD_WOULD_BLOCK

/*
 * Waits until every earlier tile has ended its turn at this stage, so that a sink can combine the
 * tiles in order.
 */
TD_MUST_CHECK td_status td_await_turn(const td_running_stage *self, const td_tile_task *task);

static inline void td_end_turn(td_running_stage *self)
{
    self->turn++;
}

static inline td_view td_tile_of(const td_running_stage *self, const td_tile_task *task,
                                 const td_tiled_view *view)
{
    td_view part;
    td_narrow_view(self->pipeline, view, &task->tile, task->scratch, &part);
    return part;
}

/* Runs a map, a reduction, a scan or an argsort on the tile. */
TD_MUST_CHECK td_status td_run_on_expression(const td_pipeline *pipeline, const td_stage *stage,
                                             const td_tile_task *task);

/* These give the stage its `state`, and its `memory`. */
TD_MUST_CHECK td_status td_allocate_state(td_running_stage *self, size_t size);
TD_MUST_CHECK td_status td_allocate_memory(td_running_stage *self, int64_t bytes);
