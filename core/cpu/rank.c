/*
 * Sorting and selection, as one procedure: bracket the wanted ranks between two keys, collect the
 * keys inside, and sort those. For a whole sort the bracket is everything. Otherwise it comes from
 * a sample, and if it turns out to have missed, it is everything after all. So the sample decides
 * the time taken, and never the result.
 *
 * Short rows are shared out among tasks. A long row is cut into chunks, and takes all the threads.
 */
#include "core/cpu/reader.h"
#include "core/ops/scalar/scalar.h"

enum {
    SHORTEST_SAMPLED = 512,
    MOST_SAMPLES = 4096,
    LONGEST_SHORT_ROW = 1 << 16,
    MOST_CHUNKS = 64,
};

typedef struct ranker {
    const td_cpu *cpu;
    td_job *job;
    const td_sort_kernels *sorter;
    const td_expression *keys;
    td_ranking ranking;
    td_bracket everything;
    int64_t *out;
    char *items; /* for short rows, two rows' worth for each seat */
} ranker;

static char *item_at(const ranker *work, char *items, int64_t number)
{
    return items + number * work->sorter->item_size;
}

/* `items` has room for two samples. */
static td_bracket guess_bracket(const ranker *work, td_reader *reader, int64_t row, char *items)
{
    td_ranking ranking = work->ranking;
    if (ranking.length < SHORTEST_SAMPLED || ranking.count > ranking.length / 2)
        return work->everything;

    int64_t count = td_min((int64_t)(1.5 * sqrt((double)ranking.length)), MOST_SAMPLES);
    int64_t stride = ranking.length / count;
    for (int64_t i = 0; i < count; i++) {
        uint64_t jitter = td_mul_high_u64(td_scramble((uint64_t)i + 1), (uint64_t)stride);
        int64_t position = row * ranking.length + i * stride + (int64_t)jitter;
        work->sorter->collect(item_at(work, items, i), td_reader_read(reader, position, 1, NULL), 1,
                              work->everything, 0);
    }
    work->sorter->sort(items, item_at(work, items, count), count);

    /* A rank's place in the sample is binomial; a long row can afford a wider margin. */
    double deviations = ranking.length > LONGEST_SHORT_ROW ? 4 : 2.5;
    double low = (double)ranking.first / (double)ranking.length;
    double high = (double)(ranking.first + ranking.count) / (double)ranking.length;
    double first =
        low * (double)count - deviations * sqrt(low * (1 - low) * (double)count) - deviations;
    double last =
        high * (double)count + deviations * sqrt(high * (1 - high) * (double)count) + deviations;
    return (td_bracket){first < 0 ? work->everything.lowest
                                  : work->sorter->key_at(items, (int64_t)first),
                        last >= (double)count ? work->everything.highest
                                              : work->sorter->key_at(items, (int64_t)last)};
}

static bool is_everything(const ranker *work, td_bracket bracket)
{
    return bracket.lowest == work->everything.lowest && bracket.highest == work->everything.highest;
}

static bool holds_wanted_ranks(const ranker *work, const td_tally *tally)
{
    return tally->below <= work->ranking.first &&
           work->ranking.first + work->ranking.count <= tally->below + tally->inside;
}

/* Over positions [first, end) of a row. Either of `tally` and `items` may be NULL. */
static void sift_keys(const ranker *work, td_reader *reader, int64_t row, int64_t first,
                      int64_t end, td_bracket bracket, td_tally *tally, char *items)
{
    for (int64_t at = first; at < end; at += reader->block) {
        int64_t count = td_min(reader->block, end - at);
        const void *keys = td_reader_read(reader, row * work->ranking.length + at, count, NULL);
        if (tally)
            work->sorter->sift(tally, keys, count, bracket);
        if (items)
            items = item_at(work, items, work->sorter->collect(items, keys, count, bracket, at));
    }
}

static const td_tally empty_tally = {.seen = {INT64_MAX, INT64_MIN}};

/* Short rows. */

static int64_t rows_in_task(const ranker *work)
{
    return td_max(TD_TASK_ELEMENTS / 4 / work->ranking.length, 1);
}

static void short_rows_task(void *context, int64_t number, int seat)
{
    const ranker *work = context;
    td_ranking ranking = work->ranking;
    char *items = item_at(work, work->items, 2 * ranking.length * seat);
    td_reader reader;
    td_reader_init(&reader, &work->cpu->kernels, work->keys);

    int64_t first = number * rows_in_task(work);
    for (int64_t row = first; row < td_min(first + rows_in_task(work), ranking.rows); row++) {
        td_bracket bracket = guess_bracket(work, &reader, row, items);
        td_tally tally = empty_tally;
        if (!is_everything(work, bracket))
            sift_keys(work, &reader, row, 0, ranking.length, bracket, &tally, items);
        if (!holds_wanted_ranks(work, &tally)) {
            sift_keys(work, &reader, row, 0, ranking.length, work->everything, NULL, items);
            tally = (td_tally){.inside = ranking.length};
        }
        work->sorter->sort(items, item_at(work, items, ranking.length), tally.inside);
        work->sorter->positions(work->out + row * ranking.count,
                                item_at(work, items, ranking.first - tally.below), ranking.count);
    }
}

static td_status rank_short_rows(ranker *work)
{
    int64_t tasks = td_ceil_div(work->ranking.rows, rows_in_task(work));
    int64_t items = 2 * work->ranking.length * td_pool_seats(work->cpu->pool, tasks);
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
    int64_t starts[MOST_CHUNKS]; /* of each chunk's items */

    td_digit digit;
    int64_t (*next)[TD_BUCKETS]; /* for each chunk: its counts, then its places, in `dealt` */
    char *collected;
    char *dealt;
} long_row;

static void sift_chunk(const long_row *work, int64_t chunk, td_tally *tally, char *items)
{
    const ranker *owner = work->ranker;
    int64_t size = td_ceil_div(owner->ranking.length, work->chunks);
    td_reader reader;
    td_reader_init(&reader, &owner->cpu->kernels, owner->keys);
    sift_keys(owner, &reader, work->row, chunk * size,
              td_min((chunk + 1) * size, owner->ranking.length), work->bracket, tally, items);
}

static void tally_task(void *context, int64_t chunk, int seat)
{
    (void)seat;
    long_row *work = context;
    td_tally tally = empty_tally;
    sift_chunk(work, chunk, &tally, NULL);
    work->tallies[chunk] = tally;
}

static void collect_task(void *context, int64_t chunk, int seat)
{
    (void)seat;
    const long_row *work = context;
    char *items = item_at(work->ranker, work->collected, work->starts[chunk]);
    if (work->tallies[chunk].inside > 0)
        sift_chunk(work, chunk, NULL, items);
    memset(work->next[chunk], 0, sizeof work->next[chunk]);
    work->ranker->sorter->count_digits(work->next[chunk], items, work->tallies[chunk].inside,
                                       work->digit);
}

static void deal_task(void *context, int64_t chunk, int seat)
{
    (void)seat;
    const long_row *work = context;
    work->ranker->sorter->distribute(work->dealt, work->next[chunk],
                                     item_at(work->ranker, work->collected, work->starts[chunk]),
                                     work->tallies[chunk].inside, work->digit);
}

/* Once dealt, the last chunk's places are the buckets' ends. Only wanted buckets are sorted. */
static void bucket_task(void *context, int64_t bucket, int seat)
{
    (void)seat;
    const long_row *work = context;
    const ranker *owner = work->ranker;
    const int64_t *ends = work->next[work->chunks - 1];
    int64_t start = bucket > 0 ? ends[bucket - 1] : 0;
    int64_t wanted = owner->ranking.first - work->total.below;
    int64_t first = td_max(start, wanted);
    int64_t end = td_min(ends[bucket], wanted + owner->ranking.count);
    if (first >= end)
        return;
    owner->sorter->sort(item_at(owner, work->dealt, start), item_at(owner, work->collected, start),
                        ends[bucket] - start);
    owner->sorter->positions(owner->out + work->row * owner->ranking.count + (first - wanted),
                             item_at(owner, work->dealt, first), end - first);
}

static td_status run(long_row *work, int64_t count, td_task *task)
{
    return td_pool_run(work->ranker->cpu->pool, work->ranker->job, count, task, work);
}

static td_status tally_row(long_row *work, td_bracket bracket)
{
    work->bracket = bracket;
    TD_TRY(run(work, work->chunks, tally_task));
    td_tally *total = &work->total;
    *total = empty_tally;
    for (int64_t chunk = 0; chunk < work->chunks; chunk++) {
        const td_tally *tally = &work->tallies[chunk];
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

static td_bracket guess_long_bracket(const ranker *work, int64_t row)
{
    td_wide_item samples[2 * MOST_SAMPLES];
    td_reader reader;
    td_reader_init(&reader, &work->cpu->kernels, work->keys);
    return guess_bracket(work, &reader, row, (char *)samples);
}

static td_status rank_long_row(const ranker *owner, int64_t row)
{
    long_row work = {owner, row,
                     td_min(owner->ranking.length / (LONGEST_SHORT_ROW / 2), MOST_CHUNKS)};
    TD_TRY(tally_row(&work, guess_long_bracket(owner, row)));
    if (!holds_wanted_ranks(owner, &work.total))
        TD_TRY(tally_row(&work, owner->everything));

    size_t count_bytes = (size_t)work.chunks * sizeof *work.next;
    size_t item_bytes = (size_t)(work.total.inside * owner->sorter->item_size);
    td_block scratch;
    TD_TRY(td_block_new(owner->job->budget, count_bytes + 2 * item_bytes, &scratch,
                        &owner->job->error));
    work.next = scratch.data;
    work.collected = (char *)scratch.data + count_bytes;
    work.dealt = work.collected + item_bytes;
    td_status status = sort_inside(&work);
    td_block_free(&scratch);
    return status;
}

td_status td_cpu_rank(td_device *device, td_job *job, const td_expression *keys, td_ranking ranking,
                      int64_t *out)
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
