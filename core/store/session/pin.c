#include "core/store/session/pin.h"

#include "core/base/wait.h"
#include "core/store/internal.h"
#include "core/store/session/checkpoint.h"

#include <stddef.h>

static td_pin *pin_of(td_backing *backing)
{
    return (td_pin *)((char *)backing - offsetof(td_pin, backing));
}

static td_status read_pinned(td_backing *backing, td_job *job, int64_t offset, int64_t size,
                             void *to)
{
    const td_pin *pin = pin_of(backing);
    td_stored *stored = pin->stored;
    stored->read_bytes += size + TD_CHUNK_BYTES;
    td_status status =
        td_read_storage(pin->store, job, &stored->row.storage, (td_range){offset, size}, to);
    return td_explain_damage(pin->session, stored->name, status, &job->error);
}

/* Loading. */

/* A tensor that is read in small parts is loaded once that has cost as much as loading would. */
static bool is_worth_loading(const td_stored *stored, const td_job *job, int64_t wanted)
{
    int64_t size = td_row_bytes(&stored->row);
    size_t ceiling = td_budget_ceiling(job->budget);
    return (size_t)size <= ceiling - ceiling / 8 &&
           (stored->outdated.buffer || wanted >= size / 4 || size <= TD_CHUNK_BYTES ||
            stored->read_bytes >= size);
}

/* Brings a host buffer up to date with the patches that another replica has added. */
static td_status catch_up(const td_stored *stored, td_job *job, struct td_outdated outdated,
                          td_buffer **buffer)
{
    int64_t size = td_row_bytes(&stored->row);
    td_block *old = &outdated.buffer->block;
    if (td_buffer_references(outdated.buffer) > 1) {
        TD_TRY(td_buffer_new(job, NULL, (size_t)size, buffer));
        memcpy((*buffer)->block.data, old->data, (size_t)outdated.size);
    } else {
        if ((size_t)size > old->capacity)
            TD_TRY(td_block_resize(old, (size_t)(size + size / 8), &job->error));
        td_cache_drop(&outdated.buffer->cached);
        *buffer = td_buffer_retain(outdated.buffer);
    }
    (*buffer)->end = size;
    const td_storage *storage = &stored->row.storage;
    for (const td_patch *patch =
             td_patch_log_find(&storage->map->patches, outdated.patch_count + 1);
         patch && patch->number <= storage->patch_count; patch = patch->next)
        td_apply_patch(patch->body, patch->size, (td_range){0, size}, (*buffer)->block.data);
    return TD_OK;
}

static td_status fill_buffer(td_pin *pin, td_job *job, struct td_outdated outdated,
                             td_buffer **buffer)
{
    int64_t began_ns = td_now_ns();
    bool catches_up = outdated.buffer && !outdated.buffer->space;
    td_status status = catches_up ? catch_up(pin->stored, job, outdated, buffer) : TD_OK;
    td_buffer_release(outdated.buffer);
    if (catches_up)
        return status;

    /* Loads have no deadline, or a tensor that takes longer than a request's would never load. */
    bool was_irrevocable = job->irrevocable;
    td_job_set_irrevocable(job, true);
    status = td_backing_copy(&pin->backing, job, pin->session->device->space,
                             td_row_bytes(&pin->stored->row), buffer);
    td_job_set_irrevocable(job, was_irrevocable);
    if (status == TD_OK) /* other threads will use the buffer */
        status = pin->session->device->finish(pin->session->device, job);
    if (status != TD_OUT_OF_MEMORY)
        td_count_store_op(&pin->store->activity, TD_LOAD, began_ns, status);
    return status;
}

/* If a write is overwriting the buffer, or if memory is short, the tensor is streamed instead. */
static td_status load_pinned(td_backing *backing, td_job *job, int64_t wanted, td_buffer **buffer)
{
    td_pin *pin = pin_of(backing);
    td_session *session = pin->session;
    td_stored *stored = pin->stored;
    td_status status = TD_OK;
    pthread_mutex_lock(&session->lock);
    while (status == TD_OK && stored->is_loading && is_worth_loading(stored, job, wanted))
        status = td_wait(&session->changed, &session->lock, job);
    if (status == TD_OK && !stored->buffer && !stored->is_claimed &&
        is_worth_loading(stored, job, wanted)) {
        struct td_outdated outdated = stored->outdated;
        td_buffer *loaded = NULL;
        stored->outdated.buffer = NULL;
        stored->is_loading = true;
        pthread_mutex_unlock(&session->lock);
        status = fill_buffer(pin, job, outdated, &loaded);
        if (status != TD_OK)
            td_buffer_release(loaded);
        pthread_mutex_lock(&session->lock);
        stored->buffer = status == TD_OK ? loaded : NULL;
        stored->is_loading = false;
        stored->read_bytes = 0;
        pthread_cond_broadcast(&session->changed);
    }
    bool is_ready = status == TD_OK && stored->buffer && !stored->is_claimed;
    *buffer = is_ready ? td_buffer_retain(stored->buffer) : NULL;
    pthread_mutex_unlock(&session->lock);
    return status == TD_OUT_OF_MEMORY ? TD_OK : status;
}

/* Pinning. */

void td_pin_take(td_pin *pin, td_stored *stored, td_pin_mode mode)
{
    td_chunk_map *map = stored->row.storage.map;
    pin->stored = td_stored_retain(stored);
    pin->entry = (td_entry){{stored->row.dtype, stored->row.shape}, stored->version};
    stored->used_ns = pin->session->last_used_ns;
    if (mode == TD_PIN_NAME)
        return;

    td_tensor *tensor = &pin->entry.tensor;
    bool streams = mode == TD_PIN_CHUNKS && map;
    tensor->buffer = streams || stored->is_claimed ? NULL : stored->buffer;
    pin->is_reading = tensor->buffer && mode != TD_PIN_WRITER;
    pin->is_borrowing = tensor->buffer && mode == TD_PIN_WRITER;
    pin->blobs.is_for_write = mode == TD_PIN_WRITER;
    stored->is_borrowed |= pin->is_borrowing;
    if (pin->is_reading) {
        td_buffer_retain(tensor->buffer);
        stored->readers++;
    }
    if (map) {
        pin->backing = (td_backing){read_pinned, load_pinned, td_blobs_are_local(pin->store)};
        tensor->backing = &pin->backing;
    }
    if (map && !tensor->buffer)
        td_pin_blobs(pin->store, &pin->blobs, map);
}

void td_pin_drop_buffer(td_pin *pin)
{
    if (pin->is_borrowing)
        pin->is_borrowing = pin->stored->is_borrowed = false;
    if (!pin->is_reading)
        return;
    pin->is_reading = false;
    td_buffer_release(pin->entry.tensor.buffer);
    if (--pin->stored->readers == 0 && pin->stored->is_claimed)
        pthread_cond_broadcast(&pin->session->changed);
}

void td_pin_release(td_pin *pin)
{
    if (!pin->stored)
        return;
    if (pin->is_reading || pin->is_borrowing) {
        pthread_mutex_lock(&pin->session->lock);
        td_pin_drop_buffer(pin);
        pthread_mutex_unlock(&pin->session->lock);
    }
    td_unpin_blobs(pin->store, &pin->blobs);
    if (pin->stored->row.storage.is_spilled) /* reading it is slow until its patches are folded */
        td_queue_checkpoint(pin->store, pin->session, pin->stored->name);
    td_stored_release(pin->stored);
    pin->stored = NULL;
}
