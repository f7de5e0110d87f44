/*
 * The routine TD_ROUTINE_TREES. A task takes its rows through one tree after another, so that each
 * is read from the cache. Several rows descend at once, with no branch that depends on a test, so
 * their loads overlap.
 */
#include "core/backend/cpu/engines.h"

#include <math.h>

enum {
    ROWS_AT_ONCE = 8,
    FEWEST_TASK_ROWS = 64,
    MOST_TASK_KEYS = 1 << 15,
    WORK_PER_CHECK = 1 << 16
};

typedef struct trees_work {
    const td_job *job;
    const uint64_t *keys;
    const td_tree_node *nodes;
    const td_tree_vote *votes;
    const int32_t *roots;
    double *tallies;
    td_aggregation aggregation;
    int64_t row_count, feature_count, tree_count, target_count;
    int64_t rows_in_task;
} trees_work;

/* A row that has reached its leaf goes on testing node 0, to no effect. Returns the depth. */
static int64_t descend(const td_tree_node *nodes, int32_t root, const uint64_t *const *rows,
                       int32_t *leaves)
{
    int32_t places[ROWS_AT_ONCE];
    for (int i = 0; i < ROWS_AT_ONCE; i++)
        places[i] = root;
    int64_t depth = 0;
    for (int32_t all = root; all >= 0; depth++) {
        all = -1;
#pragma GCC unroll 8
        for (int i = 0; i < ROWS_AT_ONCE; i++) {
            int32_t is_done = places[i] >> 31;
            const td_tree_node *node = &nodes[places[i] & ~is_done];
            int32_t child = node->children[rows[i][node->feature] - node->first <= node->span];
            places[i] = (places[i] & is_done) | (child & ~is_done);
            all &= places[i];
        }
    }
    for (int i = 0; i < ROWS_AT_ONCE; i++)
        leaves[i] = ~places[i];
    return depth;
}

/* Returns about how many there were. */
static int64_t count_votes(td_aggregation aggregation, const td_tree_vote *first, double *tallies)
{
    const td_tree_vote *vote = first;
    for (; vote->target >= 0; vote++) {
        double *own = &tallies[vote->target];
        *own = aggregation == TD_AGGREGATE_SUM
                   ? *own + vote->weight
                   : (aggregation == TD_AGGREGATE_MIN ? fmin : fmax)(*own, vote->weight);
        if (vote->is_last)
            break;
    }
    return vote - first + 1;
}

static void trees_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const trees_work *work = context;
    int64_t first = number * work->rows_in_task,
            end = td_min(first + work->rows_in_task, work->row_count);
    for (int64_t i = first * work->target_count; i < end * work->target_count; i++)
        work->tallies[i] = work->aggregation == TD_AGGREGATE_SUM ? 0 : NAN;

    int64_t unchecked = 0; /* a tree may be of any depth, and a leaf have any number of votes */
    for (int64_t tree = 0; tree < work->tree_count; tree++) {
        for (int64_t row = first; row < end; row += ROWS_AT_ONCE) {
            const uint64_t *rows[ROWS_AT_ONCE];
            int32_t leaves[ROWS_AT_ONCE];
            for (int i = 0; i < ROWS_AT_ONCE; i++)
                rows[i] = work->keys + td_min(row + i, end - 1) * work->feature_count;
            unchecked += descend(work->nodes, work->roots[tree], rows, leaves);
            for (int i = 0; i < td_min(ROWS_AT_ONCE, end - row); i++)
                unchecked += count_votes(work->aggregation, &work->votes[leaves[i]],
                                         work->tallies + (row + i) * work->target_count);
            if (unchecked < WORK_PER_CHECK)
                continue;
            if (td_job_should_stop(work->job))
                return;
            unchecked = 0;
        }
    }
}

td_status td_cpu_trees(td_device *device, td_job *job, const td_routine_call *call)
{
    const td_view *inputs = call->inputs;
    trees_work work = {job,
                       inputs[0].data,
                       inputs[1].data,
                       inputs[2].data,
                       inputs[3].data,
                       call->outputs->data,
                       call->options.aggregation,
                       inputs[0].layout.shape.dims[0],
                       inputs[0].layout.shape.dims[1],
                       inputs[3].layout.shape.dims[0]};
    work.target_count = call->outputs->layout.shape.dims[0] / work.row_count;
    int64_t most = td_max(MOST_TASK_KEYS / td_max(work.feature_count, 1), FEWEST_TASK_ROWS);
    int64_t tasks =
        td_ceil_div(td_ceil_div(work.row_count, most), device->threads) * device->threads;
    work.rows_in_task = td_max(td_ceil_div(work.row_count, tasks), FEWEST_TASK_ROWS);
    TD_TRY(td_pool_run(td_cpu_of(device)->pool, job, td_ceil_div(work.row_count, work.rows_in_task),
                       trees_task, &work));
    return td_job_check(job);
}
