/*
 * Sorting and selection.
 *
 * Short rows are shared out among tasks, each of which ranks a whole row in its cache.
 *
 * A long row takes all the threads. The wanted ranks are bracketed between two keys, and only the
 * keys inside are collected and sorted. For a whole sort the bracket is everything. Otherwise it
 * comes from a sample, and if it turns out to have missed, it is everything after all. So the
 * sample decides the time taken, and never the result.
 */
#include "core/backend/cpu/interpreter.h"
#include "core/backend/scalar/scalar.h"

enum {
    MOST_SAMPLES = 4096,
    LONGEST_SHORT_ROW = 1 << 16,
    USUAL_CHUNKS = 64,
    MOST_CHUNKS = 4096,
};

typedef struct ranker {
    const td_cpu *cpu;
    td_job *job;
    const td_sort_kernels *sorter;
    const td_expression *keys;
    td_argsort_range ranking;
    td_bracket everything;
    int64_t *out;
    char *items; /* for short rows, two rows' worth for each thread_index */
} ranker;

static char *item_at(const ranker *work, char *items, int64_t number)
{
    return items + number * work->sorter->item_size;
}

/* Over positions [first, end) of a row. Either of `tally` and `items` may be NULL. */
static void sift_keys(const ranker *work, td_interpreter *interpreter, int64_t row, int64_t first,
                      int64_t end, td_bracket bracket, td_tally *tally, char *items)
{
    int strand_bits = items ? 0 : interpreter->strand_bits; /* items must stay in order */
    for (int64_t turn = 0, turns = td_ceil_div(end - first, interpreter->strip); turn < turns;
         turn++) {
        int64_t at = first + td_interleaved(turn, turns, strand_bits) * interpreter->strip;
        int64_t count = td_min(interpreter->strip, end - at);
        const void *keys =
            td_interpreter_read(interpreter, row * work->ranking.length + at, count, NULL);
        if (tally)
            work->sorter->sift(tally, keys, count, bracket);
        if (items)
            items = item_at(work, items, work->sorter->collect(items, keys, count, bracket, at));
    }
}

/* Short rows. */

static int64_t rows_in_task(const ranker *work)
{
    return td_max(TD_TASK_ELEMENTS / 4 / work->ranking.length, 1);
}

static void tiny_rows_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const ranker *work = context;
    td_argsort_range ranking = work->ranking;
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, &work->cpu->kernels, work->keys);

    int64_t end = td_min((number + 1) * rows_in_task(work), ranking.rows);
    for (int64_t row = number * rows_in_task(work), rows = 0; row < end; row += rows) {
        rows = td_min(interpreter.block / ranking.length, end - row);
        const void *keys =
            td_interpreter_read(&interpreter, row * ranking.length, rows * ranking.length, NULL);
        work->sorter->rank_by_counting(work->out + row * ranking.count, keys,
                                       (td_extent){rows, ranking.length}, ranking.first,
                                       ranking.count);
    }
}

/* Makes items of the keys that may have the wanted ranks, and moves `first` to count from those. */
static int64_t collect_row(const ranker *work, td_interpreter *interpreter, int64_t row,
                           char *items, int64_t *first)
{
    td_argsort_range ranking = work->ranking;
    td_dtype dtype = td_expression_dtype(work->keys);
    char *keys = item_at(work, items, ranking.length);
    for (int64_t at = 0; at < ranking.length; at += interpreter->block)
        td_interpreter_read_into(interpreter, row * ranking.length + at,
                                 td_min(interpreter->block, ranking.length - at),
                                 td_element_at(keys, dtype, at));
    td_bracket bracket = ranking.count > ranking.length / 4
                             ? work->everything
                             : work->sorter->bracket(keys, ranking.length, first, ranking.count);
    return work->sorter->collect(items, keys, ranking.length, bracket, 0);
}

static void short_rows_task(void *context, int64_t number, int thread_index)
{
    const ranker *work = context;
    td_argsort_range ranking = work->ranking;
    char *items = item_at(work, work->items, 2 * ranking.length * thread_index);
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, &work->cpu->kernels, work->keys);

    int64_t first = number * rows_in_task(work);
    for (int64_t row = first; row < td_min(first + rows_in_task(work), ranking.rows); row++) {
        int64_t first_rank = ranking.first;
        int64_t count = collect_row(work, &interpreter, row, items, &first_rank);
        work->sorter->argsort(work->job, work->out + row * ranking.count, items,
                              item_at(work, items, ranking.length), count, first_rank,
                              ranking.count);
    }
}

static td_status rank_short_rows(ranker *work)
{
    int64_t tasks = td_ceil_div(work->ranking.rows, rows_in_task(work));
    if (work->ranking.length <= TD_LONGEST_COUNTED_ROW)
        return td_pool_run(work->cpu->pool, work->job, tasks, tiny_rows_task, work);
    int64_t items = 2 * work->ranking.length * td_pool_threads_for(work->cpu->pool, tasks);
    td_block scratch;
    TD_TRY(td_block_new(work->job->budget, (size_t)(items * work->sorter->item_size), &scratch,
                        &work->job->error));
    work->items = scratch.data;
    td_status status = td_pool_run(work->cpu->pool, work->job, tasks, short_rows_task, work);
    td_block_free(&scratch);
    return status;
}

/* Long rows: chunks collect their items, then deal them into buckets, which are sorted apart. */

typedef struct long_row {
    const ranker *ranker;
    int64_t row;
    int64_t chunks;
    td_bracket bracket;
    td_tally total;
    td_tally tallies[MOST_CHUNKS];
    bool overflowed[MOST_CHUNKS];
    int64_t starts[MOST_CHUNKS]; /* of each chunk's items */

    td_digit digit;
    int64_t (*next)[TD_BUCKETS]; /* for each chunk: its counts, then its places, in `dealt` */
    int64_t room; /* for each chunk to collect into while it tallies; 0 if some had too little */
    char *collected;
    char *dealt;
} long_row;

static const td_tally empty_tally = {.seen = {INT64_MAX, INT64_MIN}};

static int64_t chunk_start(const long_row *work, int64_t chunk)
{
    int64_t length = work->ranker->ranking.length;
    return td_min(chunk * td_ceil_div(length, work->chunks), length);
}

static char *collected_by(const long_row *work, int64_t chunk)
{
    return item_at(work->ranker, work->collected,
                   work->room > 0 ? chunk * work->room : work->starts[chunk]);
}

static void tally_task(void *context, int64_t chunk, int thread_index)
{
    (void)thread_index;
    long_row *work = context;
    const ranker *owner = work->ranker;
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, &owner->cpu->kernels, owner->keys);
    td_tally tally = empty_tally;
    int64_t at = chunk_start(work, chunk);
    int64_t end = chunk_start(work, chunk + 1);
    for (; at < end && tally.inside + interpreter.block <= work->room; at += interpreter.block)
        sift_keys(owner, &interpreter, work->row, at, td_min(at + interpreter.block, end),
                  work->bracket, &tally, item_at(owner, collected_by(work, chunk), tally.inside));
    if (at < end)
        sift_keys(owner, &interpreter, work->row, at, end, work->bracket, &tally, NULL);
    work->tallies[chunk] = tally;
    work->overflowed[chunk] = at < end;
}

static void collect_task(void *context, int64_t chunk, int thread_index)
{
    (void)thread_index;
    const long_row *work = context;
    const ranker *owner = work->ranker;
    char *items = collected_by(work, chunk);
    if (work->room == 0 && work->tallies[chunk].inside > 0) {
        td_interpreter interpreter;
        td_interpreter_init(&interpreter, &owner->cpu->kernels, owner->keys);
        sift_keys(owner, &interpreter, work->row, chunk_start(work, chunk),
                  chunk_start(work, chunk + 1), work->bracket, NULL, items);
    }
    memset(work->next[chunk], 0, sizeof work->next[chunk]);
    owner->sorter->count_digits(work->next[chunk], items, work->tallies[chunk].inside, work->digit);
}

static void deal_task(void *context, int64_t chunk, int thread_index)
{
    (void)thread_index;
    const long_row *work = context;
    work->ranker->sorter->distribute(work->dealt, work->next[chunk], collected_by(work, chunk),
                                     work->tallies[chunk].inside, work->digit);
}

/* Once dealt, the last chunk's places are the buckets' ends. Only wanted buckets are sorted. */
static void bucket_task(void *context, int64_t bucket, int thread_index)
{
    (void)thread_index;
    const long_row *work = context;
    const ranker *owner = work->ranker;
    const int64_t *ends = work->next[work->chunks - 1];
    int64_t start = bucket > 0 ? ends[bucket - 1] : 0;
    int64_t wanted = owner->ranking.first - work->total.below;
    int64_t first = td_max(start, wanted);
    int64_t end = td_min(ends[bucket], wanted + owner->ranking.count);
    if (first >= end)
        return;
    owner->sorter->argsort(
        owner->job, owner->out + work->row * owner->ranking.count + (first - wanted),
        item_at(owner, work->dealt, start), item_at(owner, work->collected, start),
        ends[bucket] - start, first - start, end - first);
}

static td_status run(long_row *work, int64_t count, td_task *task)
{
    TD_TRY(td_pool_run(work->ranker->cpu->pool, work->ranker->job, count, task, work));
    return td_job_check(work->ranker->job);
}

static td_status tally_row(long_row *work, td_bracket bracket)
{
    work->bracket = bracket;
    TD_TRY(run(work, work->chunks, tally_task));
    td_tally *total = &work->total;
    *total = empty_tally;
    for (int64_t chunk = 0; chunk < work->chunks; chunk++) {
        const td_tally *tally = &work->tallies[chunk];
        work->room = work->overflowed[chunk] ? 0 : work->room;
        work->starts[chunk] = total->inside;
        total->below += tally->below;
        total->inside += tally->inside;
        total->seen.lowest = td_min(total->seen.lowest, tally->seen.lowest);
        total->seen.highest = td_max(total->seen.highest, tally->seen.highest);
    }
    return TD_OK;
}

static td_status sort_inside(long_row *work)
{
    work->digit = work->ranker->sorter->top_digit(work->total.seen);
    TD_TRY(run(work, work->chunks, collect_task));
    for (int64_t bucket = 0, place = 0; bucket < TD_BUCKETS; bucket++) {
        for (int64_t chunk = 0; chunk < work->chunks; chunk++) {
            int64_t count = work->next[chunk][bucket];
            work->next[chunk][bucket] = place;
            place += count;
        }
    }
    TD_TRY(run(work, work->chunks, deal_task));
    return run(work, TD_BUCKETS, bucket_task);
}

/* Where in a sample a share of the row ends, moved by a margin: its place there is binomial. */
static int64_t place_in_sample(double share, int64_t samples, double deviations)
{
    double count = (double)samples;
    return (int64_t)floor(share * count + deviations * (1 + sqrt(share * (1 - share) * count)));
}

static td_bracket guess_bracket(const ranker *work, int64_t row)
{
    td_argsort_range ranking = work->ranking;
    if (ranking.count > ranking.length / 2)
        return work->everything;

    td_wide_item room[2][MOST_SAMPLES];
    char *samples = (char *)room[0];
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, &work->cpu->kernels, work->keys);
    int64_t count = td_min((int64_t)(2 * sqrt((double)ranking.length)), MOST_SAMPLES);
    int64_t stride = ranking.length / count;
    for (int64_t i = 0; i < count; i++) {
        int64_t at =
            i * stride + (int64_t)td_mul_high_u64(td_scramble((uint64_t)i + 1), (uint64_t)stride);
        sift_keys(work, &interpreter, row, at, at + 1, work->everything, NULL,
                  item_at(work, samples, i));
    }
    work->sorter->sort(work->job, samples, room[1], count);

    double length = (double)ranking.length;
    int64_t low = place_in_sample((double)ranking.first / length, count, -3.5);
    int64_t high = place_in_sample((double)(ranking.first + ranking.count) / length, count, 3.5);
    return (td_bracket){low < 0 ? work->everything.lowest : work->sorter->key_at(samples, low),
                        high >= count ? work->everything.highest
                                      : work->sorter->key_at(samples, high)};
}

/* Equal keys are ranked in the order that they come, so they need no memory, however many they are.
 */
static void ties_task(void *context, int64_t chunk, int thread_index)
{
    (void)thread_index;
    const long_row *work = context;
    const ranker *owner = work->ranker;
    int64_t place = work->total.below + work->starts[chunk] - owner->ranking.first;
    int64_t end = td_min(place + work->tallies[chunk].inside, owner->ranking.count);
    td_interpreter interpreter;
    td_interpreter_init(&interpreter, &owner->cpu->kernels, owner->keys);
    for (int64_t at = chunk_start(work, chunk); end > 0 && place < end; at += TD_SMALLEST_BLOCK) {
        td_wide_item items[2][TD_SMALLEST_BLOCK];
        td_tally found = empty_tally;
        sift_keys(owner, &interpreter, work->row, at,
                  td_min(at + TD_SMALLEST_BLOCK, chunk_start(work, chunk + 1)), work->bracket,
                  &found, (char *)items[0]);
        int64_t first = td_max(place, 0);
        int64_t wanted = td_min(place + found.inside, end) - first;
        if (wanted > 0)
            owner->sorter->argsort(owner->job,
                                   owner->out + work->row * owner->ranking.count + first, items[0],
                                   items[1], found.inside, first - place, wanted);
        place += found.inside;
    }
}

/* Writes those of the wanted ranks that lie inside the bracket, which has been tallied. */
static td_status rank_inside(long_row *work)
{
    const ranker *owner = work->ranker;
    int64_t first = owner->ranking.first - work->total.below;
    if (work->total.inside == 0 || first >= work->total.inside || first + owner->ranking.count <= 0)
        return TD_OK;
    if (work->total.seen.lowest == work->total.seen.highest)
        return run(work, work->chunks, ties_task);

    size_t count_bytes = (size_t)work->chunks * sizeof *work->next;
    size_t item_bytes = (size_t)(work->total.inside * owner->sorter->item_size);
    td_block scratch;
    TD_TRY(td_block_new(owner->job->budget, count_bytes + (work->room > 0 ? 1 : 2) * item_bytes,
                        &scratch, &owner->job->error));
    work->next = scratch.data;
    work->dealt = (char *)scratch.data + count_bytes;
    if (work->room == 0)
        work->collected = work->dealt + item_bytes;
    td_status status = sort_inside(work);
    td_block_free(&scratch);
    return status;
}

static td_status rank_guessed(long_row *work)
{
    const ranker *owner = work->ranker;
    td_argsort_range ranking = owner->ranking;
    TD_TRY(tally_row(work, guess_bracket(owner, work->row)));
    int64_t first = ranking.first - work->total.below;
    if (first < 0 || first + ranking.count > work->total.inside)
        TD_TRY(tally_row(work, owner->everything));

    /* A bracket holds far more than its share when its ends are common keys, so those go apart. */
    td_bracket ends = work->total.seen;
    if (work->total.inside <= 2 * ranking.count + ranking.length / 8 || ends.lowest == ends.highest)
        return rank_inside(work);
    td_bracket parts[] = {{ends.lowest, ends.lowest},
                          {ends.lowest + 1, ends.highest - 1},
                          {ends.highest, ends.highest}};
    for (size_t i = 0; i < TD_COUNT_OF(parts); i++) {
        if (parts[i].lowest > parts[i].highest)
            continue;
        TD_TRY(tally_row(work, parts[i]));
        TD_TRY(rank_inside(work));
    }
    return TD_OK;
}

/* For a few ranks, each chunk has room for somewhat more than its share of a usual bracket. */
static td_status rank_long_row(const ranker *owner, int64_t row)
{
    td_argsort_range ranking = owner->ranking;
    int64_t chunks = td_max(td_min(ranking.length / (LONGEST_SHORT_ROW / 2), USUAL_CHUNKS),
                            td_min(ranking.length / TD_SORTED_AT_ONCE, MOST_CHUNKS));
    long_row work = {owner, row, chunks};
    int64_t room = ranking.length / work.chunks / 12 + TD_BLOCK_BYTES;
    td_block early = {0};
    td_error ignored;
    if (ranking.count <= ranking.length / 64 &&
        td_block_new(owner->job->budget, (size_t)(work.chunks * room * owner->sorter->item_size),
                     &early, &ignored) == TD_OK) {
        work.room = room;
        work.collected = early.data;
    }
    td_status status = rank_guessed(&work);
    td_block_free(&early);
    return status;
}

td_status td_cpu_argsort(td_device *device, td_job *job, const td_expression *keys,
                         td_argsort_range ranking, int64_t *out)
{
    const td_cpu *cpu = td_cpu_of(device);
    td_dtype dtype = td_expression_dtype(keys);
    ranker work = {
        cpu,  job,     dtype == TD_INT32 ? &cpu->kernels.narrow_sort : &cpu->kernels.wide_sort,
        keys, ranking, {td_dtype_lowest(dtype), (int64_t)td_dtype_highest(dtype)},
        out};
    if (ranking.length <= LONGEST_SHORT_ROW)
        return rank_short_rows(&work);
    for (int64_t row = 0; row < ranking.rows; row++)
        TD_TRY(rank_long_row(&work, row));
    return TD_OK;
}
