#include "core/store/tensor/patches.h"

#include "core/base/checked.h"
#include "core/store/blob/blobs.h"
#include "core/store/codec.h"

/* A body is a series of runs, none of which crosses from one chunk into the next. */
typedef struct patch_run {
    td_range range;
    const uint8_t *bytes;
} patch_run;

/* The runs of one patch that lie in one chunk. */
typedef struct td_patch_section {
    int64_t chunk;
    const td_patch *patch;
    td_decoder runs;
    struct td_patch_section *_Atomic next; /* of the same chunk */
} patch_section;

typedef struct section_list {
    patch_section *first;
    patch_section *last;
} section_list;

/* Runs. */

static bool get_run(td_decoder *in, patch_run *run)
{
    if (in->at == in->end)
        return false;
    run->range.first = td_get_below(in, INT64_MAX - TD_CHUNK_BYTES);
    run->range.count = td_get_below(in, TD_CHUNK_BYTES - run->range.first % TD_CHUNK_BYTES + 1);
    run->bytes = td_get_bytes(in, (size_t)run->range.count);
    return !in->failed;
}

static void apply_runs(td_decoder in, td_range range, char *to)
{
    for (patch_run run; get_run(&in, &run);) {
        int64_t first = td_max(run.range.first, range.first);
        int64_t end = td_min(td_range_end(run.range), td_range_end(range));
        if (first < end)
            memcpy(to + (first - range.first), run.bytes + (first - run.range.first),
                   (size_t)(end - first));
    }
}

void td_apply_patch(const void *body, size_t size, td_range range, void *to)
{
    apply_runs((td_decoder){body, (const uint8_t *)body + size}, range, to);
}

/* Making patches. */

/* Fills `sections` if it is not NULL, and counts them. Gives −1 for a body that is not valid. */
static int64_t find_sections(td_decoder in, int64_t limit, patch_section *sections)
{
    int64_t count = 0, chunk = -1;
    patch_run run;
    for (const uint8_t *start = in.at; get_run(&in, &run); start = in.at) {
        if (run.range.count == 0 || td_range_end(run.range) > limit)
            return -1;
        bool is_new = run.range.first / TD_CHUNK_BYTES != chunk;
        chunk = run.range.first / TD_CHUNK_BYTES;
        count += is_new;
        if (sections && is_new)
            sections[count - 1] = (patch_section){chunk, .runs.at = start};
        if (sections)
            sections[count - 1].runs.end = in.at;
    }
    return in.failed ? -1 : count;
}

td_status td_patch_copy(td_job *job, const void *body, size_t size, int64_t limit, td_patch **patch)
{
    int64_t count = find_sections((td_decoder){body, (const uint8_t *)body + size}, limit, NULL);
    TD_TRY(td_check_decoded(&(td_decoder){.failed = count < 0}, &job->error));
    td_block memory;
    TD_TRY(td_block_new(job->budget, sizeof **patch + (size_t)count * sizeof(patch_section) + size,
                        &memory, &job->error));
    td_patch *made = memory.data;
    patch_section *sections = (patch_section *)(made + 1);
    const uint8_t *copy = memcpy(sections + count, body, size);
    *made = (td_patch){.body = copy, size, .memory = memory, sections, count};
    find_sections((td_decoder){copy, copy + size}, limit, sections);
    *patch = made;
    return TD_OK;
}

void td_patch_free(td_patch *patch)
{
    if (patch)
        td_block_free(&patch->memory);
}

/* A tensor that is not in host memory is read once for all of a chunk's runs. */
typedef struct chunk_source {
    td_job *job;
    const td_tensor *tensor;
    td_range held;
    char *bytes;
} chunk_source;

static td_status hold_chunk(chunk_source *source, int64_t first, const td_range *range,
                            const td_range *end)
{
    int64_t chunk_end = (first / TD_CHUNK_BYTES + 1) * TD_CHUNK_BYTES;
    while (range + 1 < end && range[1].first < chunk_end)
        range++;
    source->held = (td_range){first, td_min(td_range_end(*range), chunk_end) - first};
    return td_tensor_read(source->tensor, source->job, first, source->held.count, source->bytes);
}

static td_status put_runs(td_encoder *out, chunk_source *source, const td_range *ranges,
                          size_t count)
{
    for (const td_range *range = ranges; range < ranges + count; range++) {
        for (int64_t at = range->first, size = 0; at < td_range_end(*range); at += size) {
            size = td_min(td_range_end(*range) - at, TD_CHUNK_BYTES - at % TD_CHUNK_BYTES);
            if (out->data && at >= td_range_end(source->held))
                TD_TRY(hold_chunk(source, at, range, ranges + count));
            td_put_number(out, at);
            td_put_number(out, size);
            td_put_bytes(out, out->data ? source->bytes + (at - source->held.first) : NULL,
                         (size_t)size);
        }
    }
    return TD_OK;
}

td_status td_patch_make(td_job *job, const td_tensor *tensor, const td_range *ranges, size_t count,
                        td_patch **patch)
{
    int64_t size = td_tensor_bytes(tensor);
    bool is_on_host = tensor->buffer && !tensor->buffer->space;
    chunk_source source = {job, tensor, {0, is_on_host ? size : 0}};
    td_encoder out = {0};
    TD_TRY(put_runs(&out, &source, ranges, count));
    size_t staging_size = is_on_host ? 0 : TD_CHUNK_BYTES;
    td_block room;
    TD_TRY(td_block_new(job->budget, staging_size + out.size, &room, &job->error));
    source.bytes = is_on_host ? td_tensor_data(tensor) : room.data;
    out = (td_encoder){(uint8_t *)room.data + staging_size};
    td_status status = put_runs(&out, &source, ranges, count);
    if (status == TD_OK)
        status = td_patch_copy(job, out.data, out.size, size, patch);
    td_block_free(&room);
    return status;
}

/* The log. */

void td_patch_log_finish(td_patch_log *log)
{
    for (td_patch *patch = log->first, *next = NULL; patch; patch = next) {
        next = patch->next;
        td_patch_free(patch);
    }
    td_block_free(&log->by_chunk);
    pthread_mutex_destroy(&log->lock);
}

td_status td_patch_log_fit(td_patch_log *log, td_job *job, int64_t size)
{
    int64_t count = td_ceil_div(size, TD_CHUNK_BYTES);
    pthread_mutex_lock(&log->lock);
    bool fits = count <= log->chunk_count;
    pthread_mutex_unlock(&log->lock);
    if (fits)
        return TD_OK;

    td_block lists;
    count += count / 4;
    TD_TRY(td_block_new(job->budget, (size_t)count * sizeof(section_list), &lists, &job->error));
    memset(lists.data, 0, (size_t)count * sizeof(section_list));
    pthread_mutex_lock(&log->lock);
    if (count > log->chunk_count) {
        td_block old = log->by_chunk;
        if (old.data)
            memcpy(lists.data, old.data, (size_t)log->chunk_count * sizeof(section_list));
        log->by_chunk = lists;
        log->chunk_count = count;
        lists = old;
    }
    pthread_mutex_unlock(&log->lock);
    td_block_free(&lists);
    return TD_OK;
}

bool td_patch_log_add(td_patch_log *log, td_patch *patch, int64_t number)
{
    pthread_mutex_lock(&log->lock);
    bool is_next = number == (log->last ? log->last->number : 0) + 1;
    if (is_next) {
        patch->number = number;
        if (log->last)
            log->last->next = patch;
        else
            log->first = patch;
        log->last = patch;
    }
    for (int64_t i = 0; is_next && i < patch->section_count; i++) {
        patch_section *section = &patch->sections[i];
        section_list *list = (section_list *)log->by_chunk.data + section->chunk;
        section->patch = patch;
        if (list->last)
            list->last->next = section;
        else
            list->first = section;
        list->last = section;
    }
    pthread_mutex_unlock(&log->lock);
    return is_next;
}

const td_patch *td_patch_log_find(td_patch_log *log, int64_t number)
{
    pthread_mutex_lock(&log->lock);
    const td_patch *patch = log->last && log->last->number <= number ? log->last : log->first;
    pthread_mutex_unlock(&log->lock);
    while (patch && patch->number != number)
        patch = patch->next;
    return patch;
}

static const patch_section *first_section(td_patch_log *log, int64_t chunk)
{
    pthread_mutex_lock(&log->lock);
    const patch_section *first =
        chunk < log->chunk_count ? ((section_list *)log->by_chunk.data)[chunk].first : NULL;
    pthread_mutex_unlock(&log->lock);
    return first;
}

bool td_is_patched(td_patch_log *log, int64_t last, int64_t chunk)
{
    const patch_section *first = first_section(log, chunk);
    return first && first->patch->number <= last;
}

void td_apply_patches(td_patch_log *log, int64_t last, td_range range, void *to)
{
    int64_t end = last > 0 ? td_ceil_div(td_range_end(range), TD_CHUNK_BYTES) : 0;
    for (int64_t chunk = range.first / TD_CHUNK_BYTES; chunk < end; chunk++) {
        for (const patch_section *section = first_section(log, chunk);
             section && section->patch->number <= last; section = section->next)
            apply_runs(section->runs, range, to);
    }
}
