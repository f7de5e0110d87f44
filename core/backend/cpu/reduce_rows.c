/* Reductions along a contiguous axis: computes a partial for each run, then merges each row's. */
#include "core/backend/cpu/reduction.h"

/* Part of a row. `run` is the index of its first run, counted through all the rows. */
typedef struct strip {
    const void *elements;
    int64_t count;
    int64_t position;
    int64_t run;
} strip;

typedef struct strip_reader {
    const td_reduction *work;
    td_segment_part part;
    int64_t run_length;
    int64_t runs_in_strip;
    int64_t runs_in_row;
    uint32_t strips_in_row;
    int64_t visits;
} strip_reader;

static strip_reader cut_into_strips(const td_reduction *work, td_segment_part part)
{
    int64_t length = td_max(work->interpreter->strip, TD_RUN);
    int64_t run = td_totals_floats(work->reducer) ? TD_RUN : length; /* order matters for floats */
    int64_t strips = td_ceil_div(part.end - part.first, length);
    return (strip_reader){work,
                          part,
                          run,
                          length / run,
                          td_ceil_div(part.end - part.first, run),
                          (uint32_t)strips,
                          part.count * strips};
}

static inline strip read_strip(const strip_reader *self, int64_t row, int64_t number)
{
    int64_t length = self->run_length * self->runs_in_strip;
    int64_t at = self->part.first + number * length;
    int64_t count = td_min(length, self->part.end - at);
    int64_t first = self->part.start + row * self->work->axis.length + at;
    return (strip){td_interpreter_read(self->work->interpreter, first, count, NULL), count, at,
                   row * self->runs_in_row + number * self->runs_in_strip};
}

static inline strip read_interleaved(const strip_reader *self, int64_t visit)
{
    uint32_t number =
        (uint32_t)td_interleaved(visit, self->visits, self->work->interpreter->stream_bits);
    return read_strip(self, number / self->strips_in_row, number % self->strips_in_row);
}

static void reduce_runs(const strip_reader *strips, td_partials runs)
{
    const td_reduce_kernels *reducer = strips->work->reducer;
    td_dtype dtype = td_expression_dtype(strips->work->interpreter->expression);
    for (int64_t visit = 0; visit < strips->visits; visit++) {
        strip next = read_interleaved(strips, visit);
        td_extent whole = {next.count / strips->run_length, strips->run_length};
        int64_t done = whole.rows * whole.columns;
        reducer->rows(td_partials_at(runs, next.run), next.elements, whole, next.position);
        if (done < next.count)
            reducer->rows(td_partials_at(runs, next.run + whole.rows),
                          td_element_at(next.elements, dtype, done),
                          (td_extent){1, next.count - done}, next.position + done);
    }
}

/* Moves the even slots to the front, and the odd ones to `odd`. */
static void unzip(td_accumulator *slots, td_accumulator *odd, int64_t count)
{
    for (int64_t i = 0; i < count / 2; i++) {
        odd[i] = slots[2 * i + 1];
        slots[i] = slots[2 * i];
    }
    if (count % 2)
        slots[count / 2] = slots[count - 1];
}

/* Merges pairwise, and leaves the total in the first partial. */
static void merge_runs(const td_reduce_kernels *reducer, td_partials runs, int64_t count)
{
    td_partial_row odd;
    for (; count > 1; count -= count / 2) {
        unzip(runs.values, odd.values, count);
        if (reducer->has_extras)
            unzip(runs.extras, odd.extras, count);
        reducer->merge(runs, td_partials_in(&odd), count / 2);
    }
}

/* Finds each run's largest key, as an int64. */
static void find_largest_keys(const strip_reader *strips, td_partial_row *keys)
{
    const td_reduction *work = strips->work;
    const td_kernels *kernels = work->interpreter->kernels;
    td_dtype dtype = work->interpreter->dtype;
    td_accumulator *largest = work->to_key ? keys->values : keys->extras;
    for (int64_t visit = 0; visit < strips->visits; visit++) {
        strip next = read_interleaved(strips, visit);
        kernels->largest[dtype](td_element_at(largest, dtype, next.run), next.elements, next.count);
    }
    if (work->to_key)
        work->to_key(keys->extras, largest, NULL, NULL, strips->visits);
    kernels->cast[td_expression_dtype(work->interpreter->expression)][TD_INT64](
        keys->values, keys->extras, NULL, NULL, strips->visits);
}

/* An argmax looks for its position only in the first run that has the largest key. */
static void choose_best(const strip_reader *strips, int64_t row, const td_accumulator *keys,
                        td_partials out)
{
    int64_t best = 0;
    for (int64_t i = 1; i < strips->runs_in_row; i++)
        best = keys[i].whole > keys[best].whole ? i : best;
    *out.values = keys[best];
    if (strips->work->kind == TD_REDUCE_ARGMAX) {
        strip again = read_strip(strips, row, best);
        alignas(TD_ALIGNMENT) char converted[TD_BLOCK_BYTES];
        if (strips->work->to_key) {
            strips->work->to_key(converted, again.elements, NULL, NULL, again.count);
            again.elements = converted;
        }
        strips->work->reducer->rows(out, again.elements, (td_extent){1, again.count},
                                    again.position);
    }
}

void td_reduce_rows(const td_reduction *work, td_segment_part part, td_partials out)
{
    strip_reader strips = cut_into_strips(work, part);
    td_partial_row runs;
    bool by_largest = work->kind == TD_REDUCE_MAX || work->kind == TD_REDUCE_ARGMAX;
    if (by_largest)
        find_largest_keys(&strips, &runs);
    else
        reduce_runs(&strips, td_partials_in(&runs));

    for (int64_t row = 0; row < part.count; row++) {
        td_partials own = td_partials_at(td_partials_in(&runs), row * strips.runs_in_row);
        if (by_largest) {
            choose_best(&strips, row, own.values, td_partials_at(out, row));
        } else {
            merge_runs(work->reducer, own, strips.runs_in_row);
            td_copy_partials(work->reducer, td_partials_at(out, row), own, 1);
        }
    }
}
