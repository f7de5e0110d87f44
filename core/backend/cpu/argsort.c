/*
 * The argsort engine: sorting and selection. A key's rank is its index in the sorted row.
 *
 * Short rows are shared out among tasks, each of which sorts a whole row in its cache.
 *
 * A long row takes all the threads. The wanted ranks are bracketed between two keys, and only the
 * keys inside are collected and sorted. For a full sort the bracket covers every key. Otherwise it
 * is estimated from a sample, and widened to every key if it turns out to miss a wanted rank. So
 * the sample decides the time taken, and never the result.
 */
#include "core/backend/cpu/interpreter.h"
#include "core/backend/scalar/scalar.h"

enum {
    MOST_SAMPLES = 4096,
    LONGEST_SHORT_ROW = 1 << 16,
    USUAL_CHUNKS = 64,
    MOST_CHUNKS = 4096,
    KEYS_PER_CHECK = 1 << 22,
};

typedef struct sort_work {
    const td_cpu *cpu;
    td_job *job;
    const td_sort_kernels *kernels;
    const td_expression *keys;
    td_argsort_range range;
    td_bracket everything;
    int64_t *out;
    char *items; /* scratch for short rows: two rows of items for each thread */
} sort_work;

static char *item_at(const sort_work *work, char *items, int64_t number)
{
    return items + number * work->kernels->item_size;
}

/*
 * Counts and collects a row's keys [first, end) in the bracket. `tally` or `items` may be NULL.
 * Returns false if the job was stopped: a row that is computed has chunks of any length.
 */
static bool filter_keys(const sort_work *work, td_interpreter *interpreter, int64_t row,
                        int64_t first, int64_t end, td_bracket bracket, td_tally *tally,
                        char *items)
{
    int stream_bits = items ? 0 : interpreter->stream_bits; /* items must stay in order */
    for (int64_t visit = 0, visits = td_ceil_div(end - first, interpreter->strip); visit < visits;
         visit++) {
        int64_t at = first + td_interleaved(visit, visits, stream_bits) * interpreter->strip;
        int64_t count = td_min(interpreter->strip, end - at);
        const void *keys =
            td_interpreter_read(interpreter, row * work->range.length + at, count, NULL);
        if (tally)
            work->kernels->tally(tally, keys, count, bracket);
        if (items)
            items = item_at(work, items, work->kernels->collect(items, keys, count, bracket, at));
        if (at % KEYS_PER_CHECK < count && td_job_should_stop(work->job))
            return false;
    }
    return true;
}

/* Short rows. */

static int64_t rows_in_task(const sort_work *work)
{
    return td_max(TD_TASK_ELEMENTS / 4 / work->range.length, 1);
}

static void tiny_rows_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const sort_work *work = context;
    td_argsort_range range = work->range;
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, work->cpu->kernels, work->keys);

    int64_t end = td_min((number + 1) * rows_in_task(work), range.rows);
    for (int64_t row = number * rows_in_task(work), rows = 0; row < end; row += rows) {
        rows = td_min(interpreter.block / range.length, end - row);
        const void *keys =
            td_interpreter_read(&interpreter, row * range.length, rows * range.length, NULL);
        work->kernels->argsort_by_counting(work->out + row * range.count, keys,
                                           (td_extent){rows, range.length}, range.first,
                                           range.count);
    }
}

/* Collects the keys that may have the wanted ranks, and makes `first` relative to them. */
static int64_t collect_row(const sort_work *work, td_interpreter *interpreter, int64_t row,
                           char *items, int64_t *first)
{
    td_argsort_range range = work->range;
    td_dtype dtype = td_expression_dtype(work->keys);
    char *keys = item_at(work, items, range.length);
    for (int64_t at = 0; at < range.length; at += interpreter->block)
        td_interpreter_read_into(interpreter, row * range.length + at,
                                 td_min(interpreter->block, range.length - at),
                                 td_element_at(keys, dtype, at));
    td_bracket bracket = range.count > range.length / 4
                             ? work->everything
                             : work->kernels->bracket(keys, range.length, first, range.count);
    return work->kernels->collect(items, keys, range.length, bracket, 0);
}

static void short_rows_task(void *context, int64_t number, int thread_index)
{
    const sort_work *work = context;
    td_argsort_range range = work->range;
    char *items = item_at(work, work->items, 2 * range.length * thread_index);
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, work->cpu->kernels, work->keys);

    int64_t first = number * rows_in_task(work);
    for (int64_t row = first; row < td_min(first + rows_in_task(work), range.rows); row++) {
        int64_t first_rank = range.first;
        int64_t count = collect_row(work, &interpreter, row, items, &first_rank);
        work->kernels->argsort(work->job, work->out + row * range.count, items,
                               item_at(work, items, range.length), count, first_rank, range.count);
    }
}

static td_status sort_short_rows(sort_work *work)
{
    int64_t tasks = td_ceil_div(work->range.rows, rows_in_task(work));
    if (work->range.length <= TD_LONGEST_COUNTED_ROW)
        return td_pool_run(work->cpu->pool, work->job, tasks, tiny_rows_task, work);
    int64_t items = 2 * work->range.length * td_pool_threads_for(work->cpu->pool, tasks);
    td_block scratch;
    TD_TRY(td_block_new(work->job->budget, (size_t)(items * work->kernels->item_size), &scratch,
                        &work->job->error));
    work->items = scratch.data;
    td_status status = td_pool_run(work->cpu->pool, work->job, tasks, short_rows_task, work);
    td_block_free(&scratch);
    return status;
}

/* Long rows: chunks collect items and distribute them into buckets, each then sorted alone. */

typedef struct long_row {
    const sort_work *sort;
    int64_t row;
    int64_t chunks;
    td_bracket bracket;
    td_tally total;
    td_tally tallies[MOST_CHUNKS];
    bool overflowed[MOST_CHUNKS];
    int64_t starts[MOST_CHUNKS]; /* of each chunk's items */

    td_digit digit;
    int64_t (*next)[TD_BUCKETS]; /* per chunk: bucket sizes, then write cursors into `bucketed` */
    int64_t capacity;            /* items a chunk may collect while tallying; 0 if one overflowed */
    char *collected;
    char *bucketed;
} long_row;

static const td_tally empty_tally = {.seen = {INT64_MAX, INT64_MIN}};

static int64_t chunk_start(const long_row *work, int64_t chunk)
{
    int64_t length = work->sort->range.length;
    return td_min(chunk * td_ceil_div(length, work->chunks), length);
}

static char *collected_by(const long_row *work, int64_t chunk)
{
    return item_at(work->sort, work->collected,
                   work->capacity > 0 ? chunk * work->capacity : work->starts[chunk]);
}

static void tally_task(void *context, int64_t chunk, int thread_index)
{
    (void)thread_index;
    long_row *work = context;
    const sort_work *sort = work->sort;
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, sort->cpu->kernels, sort->keys);
    td_tally tally = empty_tally;
    int64_t at = chunk_start(work, chunk);
    int64_t end = chunk_start(work, chunk + 1);
    for (; at < end && tally.inside + interpreter.block <= work->capacity;
         at += interpreter.block) {
        if (!filter_keys(sort, &interpreter, work->row, at, td_min(at + interpreter.block, end),
                         work->bracket, &tally,
                         item_at(sort, collected_by(work, chunk), tally.inside)))
            return;
    }
    if (at < end)
        filter_keys(sort, &interpreter, work->row, at, end, work->bracket, &tally, NULL);
    work->tallies[chunk] = tally;
    work->overflowed[chunk] = at < end;
}

static void collect_task(void *context, int64_t chunk, int thread_index)
{
    (void)thread_index;
    const long_row *work = context;
    const sort_work *sort = work->sort;
    char *items = collected_by(work, chunk);
    if (work->capacity == 0 && work->tallies[chunk].inside > 0) {
        td_interpreter interpreter;
        td_interpreter_init(&interpreter, sort->cpu->kernels, sort->keys);
        if (!filter_keys(sort, &interpreter, work->row, chunk_start(work, chunk),
                         chunk_start(work, chunk + 1), work->bracket, NULL, items))
            return;
    }
    memset(work->next[chunk], 0, sizeof work->next[chunk]);
    sort->kernels->count_digits(work->next[chunk], items, work->tallies[chunk].inside, work->digit);
}

static void distribute_task(void *context, int64_t chunk, int thread_index)
{
    (void)thread_index;
    const long_row *work = context;
    work->sort->kernels->distribute(work->bucketed, work->next[chunk], collected_by(work, chunk),
                                    work->tallies[chunk].inside, work->digit);
}

/* The last chunk's write cursors now mark the buckets' ends. Only wanted buckets are sorted. */
static void bucket_task(void *context, int64_t bucket, int thread_index)
{
    (void)thread_index;
    const long_row *work = context;
    const sort_work *sort = work->sort;
    const int64_t *ends = work->next[work->chunks - 1];
    int64_t start = bucket > 0 ? ends[bucket - 1] : 0;
    int64_t wanted = sort->range.first - work->total.below;
    int64_t first = td_max(start, wanted);
    int64_t end = td_min(ends[bucket], wanted + sort->range.count);
    if (first >= end)
        return;
    sort->kernels->argsort(sort->job, sort->out + work->row * sort->range.count + (first - wanted),
                           item_at(sort, work->bucketed, start),
                           item_at(sort, work->collected, start), ends[bucket] - start,
                           first - start, end - first);
}

static td_status run(long_row *work, int64_t count, td_task *task)
{
    TD_TRY(td_pool_run(work->sort->cpu->pool, work->sort->job, count, task, work));
    return td_job_check(work->sort->job);
}

static td_status tally_row(long_row *work, td_bracket bracket)
{
    work->bracket = bracket;
    TD_TRY(run(work, work->chunks, tally_task));
    td_tally *total = &work->total;
    *total = empty_tally;
    for (int64_t chunk = 0; chunk < work->chunks; chunk++) {
        const td_tally *tally = &work->tallies[chunk];
        work->capacity = work->overflowed[chunk] ? 0 : work->capacity;
        work->starts[chunk] = total->inside;
        total->below += tally->below;
        total->inside += tally->inside;
        total->seen.lowest = td_min(total->seen.lowest, tally->seen.lowest);
        total->seen.highest = td_max(total->seen.highest, tally->seen.highest);
    }
    return TD_OK;
}

static td_status sort_buckets(long_row *work)
{
    work->digit = work->sort->kernels->top_digit(work->total.seen);
    TD_TRY(run(work, work->chunks, collect_task));
    for (int64_t bucket = 0, place = 0; bucket < TD_BUCKETS; bucket++) {
        for (int64_t chunk = 0; chunk < work->chunks; chunk++) {
            int64_t count = work->next[chunk][bucket];
            work->next[chunk][bucket] = place;
            place += count;
        }
    }
    TD_TRY(run(work, work->chunks, distribute_task));
    return run(work, TD_BUCKETS, bucket_task);
}

/* The sample index of quantile `share`, moved by some binomial standard deviations. */
static int64_t place_in_sample(double share, int64_t samples, double deviations)
{
    double count = (double)samples;
    return (int64_t)floor(share * count + deviations * (1 + sqrt(share * (1 - share) * count)));
}

static td_bracket guess_bracket(const sort_work *work, int64_t row)
{
    td_argsort_range range = work->range;
    if (range.count > range.length / 2)
        return work->everything;

    td_wide_item items[2][MOST_SAMPLES];
    char *samples = (char *)items[0];
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, work->cpu->kernels, work->keys);
    int64_t count = td_min((int64_t)(2 * sqrt((double)range.length)), MOST_SAMPLES);
    int64_t stride = range.length / count;
    for (int64_t i = 0; i < count; i++) {
        int64_t at =
            i * stride + (int64_t)td_mul_high_u64(td_scramble((uint64_t)i + 1), (uint64_t)stride);
        filter_keys(work, &interpreter, row, at, at + 1, work->everything, NULL,
                    item_at(work, samples, i));
    }
    work->kernels->sort(work->job, samples, items[1], count);

    double length = (double)range.length;
    int64_t low = place_in_sample((double)range.first / length, count, -3.5);
    int64_t high = place_in_sample((double)(range.first + range.count) / length, count, 3.5);
    return (td_bracket){low < 0 ? work->everything.lowest : work->kernels->key_at(samples, low),
                        high >= count ? work->everything.highest
                                      : work->kernels->key_at(samples, high)};
}

/* Equal keys rank in order of position, so any number of them needs no allocation. */
static void ties_task(void *context, int64_t chunk, int thread_index)
{
    (void)thread_index;
    const long_row *work = context;
    const sort_work *sort = work->sort;
    int64_t place = work->total.below + work->starts[chunk] - sort->range.first;
    int64_t end = td_min(place + work->tallies[chunk].inside, sort->range.count);
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, sort->cpu->kernels, sort->keys);
    for (int64_t at = chunk_start(work, chunk); end > 0 && place < end; at += TD_SMALLEST_BLOCK) {
        td_wide_item items[2][TD_SMALLEST_BLOCK];
        td_tally found = empty_tally;
        if (!filter_keys(sort, &interpreter, work->row, at,
                         td_min(at + TD_SMALLEST_BLOCK, chunk_start(work, chunk + 1)),
                         work->bracket, &found, (char *)items[0]))
            return;
        int64_t first = td_max(place, 0);
        int64_t wanted = td_min(place + found.inside, end) - first;
        if (wanted > 0)
            sort->kernels->argsort(sort->job, sort->out + work->row * sort->range.count + first,
                                   items[0], items[1], found.inside, first - place, wanted);
        place += found.inside;
    }
}

/* Writes those of the wanted ranks that lie inside the bracket, which has been tallied. */
static td_status sort_bracket(long_row *work)
{
    const sort_work *sort = work->sort;
    int64_t first = sort->range.first - work->total.below;
    if (work->total.inside == 0 || first >= work->total.inside || first + sort->range.count <= 0)
        return TD_OK;
    if (work->total.seen.lowest == work->total.seen.highest)
        return run(work, work->chunks, ties_task);

    size_t count_bytes = (size_t)work->chunks * sizeof *work->next;
    size_t item_bytes = (size_t)(work->total.inside * sort->kernels->item_size);
    td_block scratch;
    TD_TRY(td_block_new(sort->job->budget, count_bytes + (work->capacity > 0 ? 1 : 2) * item_bytes,
                        &scratch, &sort->job->error));
    work->next = scratch.data;
    work->bucketed = (char *)scratch.data + count_bytes;
    if (work->capacity == 0)
        work->collected = work->bucketed + item_bytes;
    td_status status = sort_buckets(work);
    td_block_free(&scratch);
    return status;
}

static td_status guess_and_sort(long_row *work)
{
    const sort_work *sort = work->sort;
    td_argsort_range range = sort->range;
    TD_TRY(tally_row(work, guess_bracket(sort, work->row)));
    int64_t first = range.first - work->total.below;
    if (first < 0 || first + range.count > work->total.inside)
        TD_TRY(tally_row(work, sort->everything));

    /* Keys repeated at a bracket's ends can inflate it, so those are then handled separately. */
    td_bracket ends = work->total.seen;
    if (work->total.inside <= 2 * range.count + range.length / 8 || ends.lowest == ends.highest)
        return sort_bracket(work);
    td_bracket parts[] = {{ends.lowest, ends.lowest},
                          {ends.lowest + 1, ends.highest - 1},
                          {ends.highest, ends.highest}};
    for (size_t i = 0; i < TD_COUNT_OF(parts); i++) {
        if (parts[i].lowest > parts[i].highest)
            continue;
        TD_TRY(tally_row(work, parts[i]));
        TD_TRY(sort_bracket(work));
    }
    return TD_OK;
}

/* When few ranks are wanted, chunks collect while they tally, which usually saves a pass. */
static td_status sort_long_row(const sort_work *sort, int64_t row)
{
    td_argsort_range range = sort->range;
    int64_t chunks = td_max(td_min(range.length / (LONGEST_SHORT_ROW / 2), USUAL_CHUNKS),
                            td_min(range.length / TD_SORTED_AT_ONCE, MOST_CHUNKS));
    long_row work = {sort, row, chunks};
    int64_t capacity = range.length / work.chunks / 12 + TD_BLOCK_BYTES;
    td_block early = {0};
    td_error ignored;
    if (range.count <= range.length / 64 &&
        td_block_new(sort->job->budget, (size_t)(work.chunks * capacity * sort->kernels->item_size),
                     &early, &ignored) == TD_OK) {
        work.capacity = capacity;
        work.collected = early.data;
    }
    td_status status = guess_and_sort(&work);
    td_block_free(&early);
    return status;
}

td_status td_cpu_argsort(td_device *device, td_job *job, const td_expression *keys,
                         td_argsort_range range, int64_t *out)
{
    const td_cpu *cpu = td_cpu_of(device);
    td_dtype dtype = td_expression_dtype(keys);
    sort_work work = {
        cpu,  job,   dtype == TD_INT32 ? &cpu->kernels->narrow_sort : &cpu->kernels->wide_sort,
        keys, range, {td_dtype_lowest(dtype), (int64_t)td_dtype_highest(dtype)},
        out};
    if (range.length <= LONGEST_SHORT_ROW)
        return sort_short_rows(&work);
    for (int64_t row = 0; row < range.rows; row++)
        TD_TRY(sort_long_row(&work, row));
    return TD_OK;
}
