#include "core/store/tensor/stored.h"

#include "core/base/checked.h"
#include "core/store/internal.h"

#include <xxhash.h>

enum { PAGE_BYTES = 1 << 20 }; /* of patches that are written, or read, at a time */

td_status td_stored_new(td_job *job, const char *name, const td_tensor_row *row, td_stored **stored)
{
    td_block memory;
    size_t name_size = strlen(name) + 1;
    TD_TRY(td_block_new(job->budget, sizeof **stored + name_size, &memory, &job->error));
    td_stored *made = memory.data;
    *made = (td_stored){memcpy(made + 1, name, name_size), *row, .references = 1, .memory = memory};
    made->row.storage.map = NULL;
    td_spell_version(row->version, made->version);
    *stored = made;
    return TD_OK;
}

td_stored *td_stored_retain(td_stored *stored)
{
    stored->references++;
    return stored;
}

void td_stored_release(td_stored *stored)
{
    if (!stored || --stored->references > 0)
        return;
    td_buffer_release(stored->buffer);
    td_buffer_release(stored->outdated.buffer);
    td_chunk_map_release(stored->row.storage.map);
    td_definition_release(stored->definition);
    td_block_free(&stored->memory);
}

/* The epoch in hex, a dash, and the number. printf would slow every small write. */
void td_spell_version(td_version version, char text[static TD_VERSION_SIZE])
{
    for (int shift = 60; shift >= 0; shift -= 4)
        *text++ = "0123456789abcdef"[version.epoch >> shift & 15];
    *text++ = '-';
    for (int64_t rest = version.number / 10; rest > 0; rest /= 10)
        text++;
    text[1] = '\0';
    do
        *text-- = (char)('0' + version.number % 10);
    while ((version.number /= 10) > 0);
}

/* Rows. */

static uint64_t seed_of(td_tensor_key key)
{
    return XXH3_64bits_withSeed(key.name, strlen(key.name), (uint64_t)key.session);
}

td_field td_encode_tensor_row(td_tensor_key key, const td_tensor_row *row,
                              uint8_t body[static TD_LONGEST_TENSOR_ROW])
{
    td_encoder out = {body, TD_SEAL_BYTES};
    td_put_dtype(&out, row->dtype);
    td_put_shape(&out, &row->shape);
    td_put_word(&out, (uint64_t)row->version.epoch);
    td_put_number(&out, row->version.number);
    td_put_word(&out, row->storage.checksum);
    td_put_number(&out, row->storage.map_id);
    td_put_number(&out, row->storage.patch_count);
    td_put_number(&out, row->storage.patch_bytes);
    td_seal(body, out.size, seed_of(key));
    return td_bytes_field(body, out.size);
}

td_status td_decode_tensor_row(td_tensor_key key, const td_field *body, td_tensor_row *row,
                               td_error *error)
{
    td_decoder in;
    TD_TRY(td_unseal(body, seed_of(key), &in, error));
    *row = (td_tensor_row){.dtype = td_get_dtype(&in)};
    row->shape = td_get_shape(&in);
    row->version.epoch = (int64_t)td_get_word(&in);
    row->version.number = td_get_below(&in, INT64_MAX);
    row->storage.checksum = td_get_word(&in);
    row->storage.map_id = td_get_number(&in);
    row->storage.patch_count = td_get_below(&in, INT64_MAX);
    row->storage.patch_bytes = td_get_below(&in, INT64_MAX);
    in.failed |= td_shape_check(&row->shape, error) != TD_OK;
    return td_check_decoded(&in, error);
}

/* Patches. */

void td_note_patch(td_storage *storage, const void *body, size_t size)
{
    enum { OVERHEAD_BYTES = 192 };
    storage->checksum = XXH3_64bits_withSeed(body, size, storage->checksum);
    storage->patch_bytes += (int64_t)size + OVERHEAD_BYTES;
    storage->patch_count++;
}

td_status td_encode_patches(td_job *job, const td_patch **next, td_field *body, int64_t *number)
{
    size_t room = 0;
    const td_patch *end = *next;
    for (; end && room < PAGE_BYTES; end = end->next)
        room += TD_LONGEST_NUMBER + end->size;
    td_encoder out = {td_job_alloc(job, room, 1)};
    if (!out.data)
        return TD_OUT_OF_MEMORY;
    for (; *next != end; *next = (*next)->next) {
        td_put_number(&out, (int64_t)(*next)->size);
        td_put_bytes(&out, (*next)->body, (*next)->size);
        *number = (*next)->number;
    }
    *body = td_bytes_field(out.data, out.size);
    return TD_OK;
}

typedef struct patch_scan {
    td_storage so_far;
    td_status (*visit)(void *context, const td_field *body);
    void *context;
} patch_scan;

/* A row that cannot be read leaves out a patch, which the checksum then shows. */
static td_status scan_row(void *context, const td_field *row)
{
    patch_scan *scan = context;
    for (td_decoder in = {row->data, (const uint8_t *)row->data + row->size}; in.at < in.end;) {
        size_t size = (size_t)td_get_below(&in, INT32_MAX);
        td_field body = {.data = td_get_bytes(&in, size), .size = size};
        if (in.failed)
            break;
        td_note_patch(&scan->so_far, body.data, body.size);
        TD_TRY(scan->visit(scan->context, &body));
    }
    return TD_OK;
}

td_status td_read_patches(td_db_handle *handle, const td_storage *storage,
                          const td_storage *skipped,
                          td_status (*visit)(void *context, const td_field *body), void *context)
{
    patch_scan scan = {skipped ? *skipped : (td_storage){0}, visit, context};
    int64_t page = 1 + PAGE_BYTES * storage->patch_count / (storage->patch_bytes + 1);
    for (int64_t first = scan.so_far.patch_count + 1; first <= storage->patch_count;
         first += page) {
        int64_t end = td_min(first + page, storage->patch_count + 1);
        TD_TRY(td_job_check(handle->job));
        TD_TRY(td_db_run(
            handle, &(td_statement){
                        TD_SQL_READ_PARTS, {{storage->map_id}, {first}, {end}}, scan_row, &scan}));
    }
    if (scan.so_far.checksum == storage->checksum)
        return TD_OK;
    return td_fail(&handle->job->error, TD_SESSION_DAMAGED,
                   "a patch is missing, or fails its checksum");
}

typedef struct patched_range {
    td_range range;
    void *to;
} patched_range;

static td_status apply_row(void *context, const td_field *body)
{
    const patched_range *wanted = context;
    td_apply_patch(body->data, body->size, wanted->range, wanted->to);
    return TD_OK;
}

/* Whatever lies past the end of the chunks was appended by a patch. */
td_status td_read_storage(td_store *store, td_job *job, const td_storage *storage, td_range range,
                          void *to)
{
    td_chunk_map *map = storage->map;
    td_range in_chunks = {range.first, td_min(range.count, map->size - range.first)};
    TD_TRY(td_read_chunks(store, job, map, in_chunks, to));
    if (!storage->is_spilled) {
        td_apply_patches(&map->patches, storage->patch_count, range, to);
        return TD_OK;
    }
    td_db_handle handle = td_handle_for(store, job);
    return td_read_patches(&handle, storage, NULL, apply_row, &(patched_range){range, to});
}
