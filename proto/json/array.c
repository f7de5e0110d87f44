#include "proto/json/array.h"

#include "core/base/checked.h"
#include "core/base/pool.h"
#include "proto/json/element.h"
#include "proto/json/token.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { UNSEEN = -1, QUOTED_BYTES = 48, ITEMS_BETWEEN_CHECKS = 1 << 13, PART_BYTES = 128 << 10 };

typedef struct array_reader {
    td_job *job;
    td_error *error; /* the job's, except when reading one part */
    const td_array_options *options;
    td_text_span span;
    td_element_reader elements;
    int64_t most_elements;

    /* The state of one attempt, at one dtype. */
    const char *at;
    td_shape shape; /* a dim is UNSEEN until its first row ends */
    int64_t index[TD_MAX_RANK];
    int64_t unchecked; /* items read since the deadline was last checked */
    td_block block;
    char *next;
    bool needs_wider_dtype; /* the guessed dtype did not fit; no error is set */
    bool rounded;
} array_reader;

/* Messages. */

/* The item being read, at `depth`: "data[1][2]". */
static td_short_text place(const array_reader *self, int depth)
{
    td_short_text text;
    size_t length = (size_t)snprintf(text.text, sizeof text.text, "%.64s", self->options->what);
    for (int d = 0; d < depth && length < sizeof text.text; d++)
        length += (size_t)snprintf(text.text + length, sizeof text.text - length, "[%" PRId64 "]",
                                   self->index[d]);
    return text;
}

static td_status fail_syntax(const array_reader *self, const char *problem)
{
    return td_fail_syntax(self->error, self->span.document, self->at, problem);
}

static td_status fail_ragged(const array_reader *self, int depth, const char *is, const char *are)
{
    return td_fail(self->error, TD_INVALID_SHAPE,
                   "the rows are ragged: %s is %s, but those before it are %s",
                   place(self, depth).text, is, are);
}

static td_status fail_value(const array_reader *self, const char *reason, const char *dtype,
                            const char *advice)
{
    size_t length = *self->at == '"' ? strcspn(self->at + 1, "\"") + 2
                                     : (size_t)(td_skip_token(self->at, self->span.end) - self->at);
    return td_fail(self->error, TD_INVALID_VALUE, "%s is %.*s%s, which is %s%s%s",
                   place(self, self->shape.rank).text, (int)td_min((int64_t)length, QUOTED_BYTES),
                   self->at, length > QUOTED_BYTES ? "..." : "", reason, dtype, advice);
}

static td_status refuse_element(array_reader *self, td_misfit misfit)
{
    td_dtype dtype = self->elements.dtype;
    bool is_float = td_dtype_is_float(dtype);
    if (misfit >= TD_MISFIT_KIND && self->elements.guessing && !is_float) {
        self->needs_wider_dtype = true;
        return TD_INVALID_VALUE;
    }

    switch (misfit) {
    case TD_MISFIT_NULL:
        return fail_value(self, "not a number", "",
                          is_float || !self->options->typed ? "; add ?null=nan to read it as NaN"
                                                            : "");
    case TD_MISFIT_STRING:
        return fail_value(self, "not a number", "",
                          "; a string may hold only an integer, NaN, Infinity or -Infinity");
    case TD_MISFIT_KIND:
        return fail_value(self, "not an integer, as needed for ", td_dtype_name(dtype), "");
    case TD_MISFIT_RANGE:
        return fail_value(self, "out of range for ", td_dtype_name(dtype),
                          self->options->typed || is_float ? ""
                                                           : "; state a float dtype to round it");
    default:
        if (*self->at == '[')
            return fail_ragged(self, self->shape.rank, "an array", "not");
        return fail_syntax(self, "expected a value");
    }
}

/* One attempt, at one dtype. */

/* Reads a run of elements, and moves `*index` to the last of them, or to the one at fault. */
static td_status read_elements(array_reader *self, int64_t *index, int64_t most)
{
    int64_t count = 0;
    td_misfit misfit = td_read_elements(&self->elements, &self->at, self->next, most, &count);
    self->next += count * self->elements.size;
    self->unchecked += count;
    *index += count - (misfit == TD_FITS);
    return misfit == TD_FITS ? TD_OK : refuse_element(self, misfit);
}

static td_status close_row(array_reader *self, int depth, int64_t length)
{
    int64_t *dim = &self->shape.dims[depth];
    if (*dim != UNSEEN && *dim != length)
        return td_fail(self->error, TD_INVALID_SHAPE,
                       "the rows are ragged: %s has length %" PRId64
                       ", but those before it have length %" PRId64,
                       place(self, depth).text, length, *dim);
    *dim = length;
    self->at++;
    return TD_OK;
}

static td_status read_row(array_reader *self, int depth);
static void read_in_parallel(array_reader *self);

/* Reads an item of a row, or a run of them, and any white space that follows. */
static td_status read_items(array_reader *self, int depth, int64_t most)
{
    TD_TRY(depth + 1 == self->shape.rank ? read_elements(self, &self->index[depth], most)
                                         : read_row(self, depth + 1));
    self->at = td_skip_space(self->at);
    if (++self->unchecked < ITEMS_BETWEEN_CHECKS)
        return TD_OK;
    self->unchecked = 0;
    if (!td_job_should_stop(self->job))
        return TD_OK;
    return self->error == &self->job->error ? td_job_check(self->job) : TD_CANCELLED;
}

static td_status read_row(array_reader *self, int depth)
{
    if (*self->at != '[') {
        if (*self->at != '"' && td_token_at(self->at) == TD_TOKEN_NONE)
            return fail_syntax(self, "expected a value");
        return fail_ragged(self, depth, "not an array", "arrays");
    }
    self->at = td_skip_space(self->at + 1);
    if (*self->at == ']')
        return close_row(self, depth, 0);

    int64_t *index = &self->index[depth];
    for (*index = 0;; ++*index) {
        bool is_first = *index == 0;
        TD_TRY(read_items(self, depth, ITEMS_BETWEEN_CHECKS));
        if (*self->at == ',' && depth == 0 && is_first)
            read_in_parallel(self);
        if (*self->at == ']')
            return close_row(self, depth, *index + 1);
        if (*self->at != ',')
            return fail_syntax(self, "expected ',' or ']'");
        self->at = td_skip_space(self->at + 1);
    }
}

/*
 * Parallel reading. Once the first item has shown how many elements each has, counting commas tells
 * which element is at any place in the text. So the text is cut into parts, and each task reads the
 * items that begin in its part. If any fails, they are read again serially, for the error message.
 */

typedef struct part {
    int64_t commas_before;
    const char *end; /* the comma after its last item; NULL if it has none */
    bool failed;
    bool saw_float;
} part;

typedef struct parts {
    const array_reader *reader; /* at the comma after an item */
    int64_t item_elements;
    int64_t item_count; /* of items known to be followed by a comma */
    part *all;
} parts;

/* The fixed inner length lets this vectorise. */
static int64_t count_commas(const char *at, const char *end)
{
    enum { STRIDE = 128 };
    int64_t commas = 0;
    for (; end - at >= STRIDE; at += STRIDE) {
        uint8_t some = 0;
        for (int i = 0; i < STRIDE; i++)
            some += at[i] == ',';
        commas += some;
    }
    for (; at < end; at++)
        commas += *at == ',';
    return commas;
}

static void count_part(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const parts *work = context;
    const char *start = work->reader->at + number * PART_BYTES;
    work->all[number + 1].commas_before = count_commas(start, start + PART_BYTES);
}

static void read_part(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const parts *work = context;
    part *own = &work->all[number];
    int64_t first = td_ceil_div(own->commas_before, work->item_elements);
    int64_t end = td_min(td_ceil_div(own[1].commas_before, work->item_elements), work->item_count);
    if (first >= end)
        return;

    td_error ignored;
    array_reader self = *work->reader;
    self.error = &ignored;
    self.next += first * work->item_elements * self.elements.size;
    self.at = strchr(self.at + number * PART_BYTES, ',');
    for (int64_t comma = own->commas_before; comma < first * work->item_elements; comma++)
        self.at = strchr(self.at + 1, ',');
    for (self.index[0] = first; self.index[0] < end && !own->failed; self.index[0]++) {
        self.at = td_skip_space(self.at + 1);
        own->failed = read_items(&self, 0, end - self.index[0]) != TD_OK || *self.at != ',';
    }
    own->end = self.at;
    own->saw_float = self.elements.saw_float;
}

static bool read_parts(parts *work, int64_t count)
{
    const array_reader *reader = work->reader;
    td_job *job = reader->job;
    if (td_pool_run(job->pool, job, count, count_part, work) != TD_OK)
        return false;
    for (int64_t i = 0; i < count; i++)
        work->all[i + 1].commas_before += work->all[i].commas_before;

    /* A bad item may run on to the end of the text, so the buffer needs room for every comma. */
    int64_t commas = work->all[count].commas_before;
    int64_t done = (reader->next - (char *)reader->block.data) / reader->elements.size;
    if (done + commas + count_commas(reader->at + count * PART_BYTES, reader->span.end) >
        reader->most_elements)
        return false;
    work->item_count = (commas - 1) / work->item_elements;
    bool succeeded = td_pool_run(job->pool, job, count, read_part, work) == TD_OK;
    for (int64_t i = 0; i < count; i++)
        succeeded &= !work->all[i].failed;
    return succeeded;
}

/* Advances from the comma after one item to the comma after a later one, or does nothing. */
static void read_in_parallel(array_reader *self)
{
    int64_t count = (self->span.end - self->at) / PART_BYTES;
    parts work = {self, td_shape_span(&self->shape, 1, self->shape.rank)};
    if (!self->job->pool || td_pool_threads_for(self->job->pool, count) < 2 ||
        work.item_elements <= 0)
        return;
    work.all = td_job_alloc(self->job, (size_t)count + 1, sizeof *work.all);
    if (!work.all || !read_parts(&work, count))
        return;
    for (int64_t i = 0; i < count; i++) {
        self->at = work.all[i].end ? work.all[i].end : self->at;
        self->elements.saw_float |= work.all[i].saw_float;
    }
    self->index[0] += work.item_count;
    self->next += work.item_count * work.item_elements * self->elements.size;
}

/* Choosing the dtype. */

static td_status read_as(array_reader *self, td_dtype dtype)
{
    td_element_reader_set_dtype(&self->elements, dtype);
    size_t size = (size_t)(self->most_elements * self->elements.size);
    TD_TRY(self->block.data
               ? td_block_resize(&self->block, size, &self->job->error)
               : td_block_new(self->job->budget, size, &self->block, &self->job->error));

    self->at = self->span.start;
    self->next = self->block.data;
    self->needs_wider_dtype = false;
    for (int d = 0; d < self->shape.rank; d++)
        self->shape.dims[d] = UNSEEN;
    return self->shape.rank > 0 ? read_row(self, 0) : read_elements(self, self->index, 1);
}

/* Guesses the dtype from the first element, and starts again in a wider one when that fails. */
static td_status read_untyped(array_reader *self, td_token first)
{
    self->elements.guessing = true;
    self->elements.saw_float = first == TD_TOKEN_DECIMAL;

    static const td_dtype guesses[] = {TD_BOOL, TD_INT64, TD_UINT64};
    for (size_t i = first != TD_TOKEN_BOOL; i < TD_COUNT_OF(guesses) && !self->elements.saw_float;
         i++) {
        td_status status = read_as(self, guesses[i]);
        if (!self->needs_wider_dtype)
            return status;
    }
    TD_TRY(read_as(self, TD_FLOAT64));
    self->rounded = !self->elements.saw_float;
    if (!self->rounded || self->options->may_round)
        return TD_OK;

    /* They are all integers, so rounding would surprise. Reread as int64 to report a misfit. */
    self->elements.guessing = false;
    return read_as(self, TD_INT64);
}

/* Entry points. */

/* An upper bound on the element count: every element but the first follows a comma. */
static int64_t bound_elements(td_text_span span)
{
    return td_min(count_commas(span.start, span.end), (span.end - span.start) / 2) + 1;
}

static td_status find_text(td_job *job, const td_json *value, td_text_span *span)
{
    if (value->kind != TD_JSON_NULL && value->kind != TD_JSON_STRING) {
        *span = value->span;
        return TD_OK;
    }

    /* Requote a string as JSON text. A quote inside it must not be mistaken for its end. */
    const char *text = value->kind == TD_JSON_NULL  ? "null"
                       : strchr(value->string, '"') ? "\"...\""
                                                    : td_job_format(job, "\"%s\"", value->string);
    if (!text)
        return TD_OUT_OF_MEMORY;
    *span = (td_text_span){text, text, text + strlen(text)};
    return TD_OK;
}

/* Leaves the elements in `self->block`, which the caller frees whatever happens. */
static td_status read_value(array_reader *self, const td_json *value)
{
    const td_array_options *options = self->options;
    if (value->kind == TD_JSON_LIST || value->kind == TD_JSON_OBJECT)
        return td_fail(&self->job->error, TD_INVALID_VALUE,
                       "%s %s an object, where a number must be", options->what,
                       value->kind == TD_JSON_LIST ? "holds" : "is");
    TD_TRY(find_text(self->job, value, &self->span));
    self->elements =
        (td_element_reader){.end = self->span.end, .null_is_nan = options->null_is_nan};
    self->most_elements = bound_elements(self->span);

    const char *first = self->span.start;
    for (; *first == '['; first = td_skip_space(first + 1)) {
        if (self->shape.rank++ == TD_MAX_RANK)
            return td_fail(&self->job->error, TD_INVALID_SHAPE,
                           "%s is nested too deeply: a tensor's rank is at most %d", options->what,
                           TD_MAX_RANK);
    }
    if (options->typed)
        return read_as(self, options->dtype);
    return *first == ']' ? read_as(self, TD_FLOAT64) : read_untyped(self, td_token_at(first));
}

td_status td_read_array(td_job *job, const td_json *value, const td_array_options *options,
                        td_literal *literal)
{
    array_reader self = {.job = job, .error = &job->error, .options = options};
    td_status status = read_value(&self, value);
    if (status != TD_OK) {
        td_block_free(&self.block);
        return status;
    }
    *literal = (td_literal){.tensor = {.dtype = self.elements.dtype, .shape = self.shape},
                            .untyped = !options->typed,
                            .rounded = self.rounded};
    TD_TRY(td_buffer_adopt(job, &self.block, &literal->tensor.buffer));
    return td_buffer_give_to_job(job, literal->tensor.buffer);
}

td_status td_read_dims(td_job *job, const td_json *value, const char *what, td_shape *dims)
{
    td_array_options options = {.what = what, .typed = true, .dtype = TD_INT64};
    td_literal list;
    TD_TRY(td_read_array(job, value, &options, &list));
    int64_t count = td_shape_count(&list.tensor.shape);
    if (list.tensor.shape.rank > 1 || count > TD_MAX_RANK)
        return td_fail(&job->error, TD_INVALID_SHAPE,
                       "%s must be a flat list of at most %d integers", what, TD_MAX_RANK);
    *dims = (td_shape){.rank = (int)count};
    memcpy(dims->dims, td_tensor_data(&list.tensor), (size_t)count * sizeof(int64_t));
    return TD_OK;
}
