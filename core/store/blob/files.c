/* Blobs as the files of a folder. */
#include "core/base/pool.h"
#include "core/store/blob/blobs.h"
#include "core/store/db/folder.h"
#include "core/store/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Write-back starts for this much at a time, so a small commit's sync never waits behind more. */
enum { WRITE_BACK_BYTES = 4 << 20 };

static td_status logged(td_store *store, td_status status, const td_error *error)
{
    td_logger_write(&store->logger, TD_STORE_ERROR, "%s", error->detail);
    return status;
}

static td_status remove_files(td_store *store, td_job *job, const int64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (unlinkat(td_db_blob_folder(store->db), td_name_of_blob(ids[i]).text, 0) != 0 &&
            errno != ENOENT)
            return td_file_failure("delete a blob", &job->error);
    }
    return TD_OK;
}

/* Writing. */

static bool write_bytes(int file, const td_blob *blob)
{
    for (size_t done = 0, previous = 0; done < blob->size;) {
        size_t size = blob->size - done < WRITE_BACK_BYTES ? blob->size - done : WRITE_BACK_BYTES;
        ssize_t written = pwrite(file, (const char *)blob->data + done, size, (off_t)done);
        bool is_flowing =
            written >= 0 &&
            sync_file_range(file, (off_t)done, written, SYNC_FILE_RANGE_WRITE) == 0 &&
            (done == 0 || sync_file_range(file, (off_t)previous, (off_t)(done - previous),
                                          SYNC_FILE_RANGE_WAIT_BEFORE) == 0);
        if (!is_flowing && (written < 0 || errno != ENOSYS))
            return false;
        previous = done;
        done += (size_t)written;
    }
    return true;
}

/* Each file is synced after the next has been written, so that the disk is never idle. */
static td_status write_files(td_store *store, td_job *job, const td_blob *blobs, size_t count)
{
    int folder = td_db_blob_folder(store->db), unsynced = -1;
    td_status status = TD_OK;
    for (size_t i = 0; i <= count; i++) {
        int file = -1;
        if (status == TD_OK && i < count) {
            file = openat(folder, td_name_of_blob(blobs[i].id).text,
                          O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
            if (file < 0 || !write_bytes(file, &blobs[i]))
                status = td_file_failure("write a blob", &job->error);
        }
        if (status == TD_OK && unsynced >= 0 && fdatasync(unsynced) != 0)
            status = td_file_failure("write a blob", &job->error);
        if (unsynced >= 0)
            close(unsynced);
        unsynced = file;
    }
    if (status == TD_OK && fsync(folder) != 0)
        status = td_file_failure("write a blob", &job->error);
    if (status == TD_OK)
        return TD_OK;

    /* Delete them now, since on a full disk little else can be done until they are gone. */
    for (size_t i = 0; i < count; i++)
        unlinkat(folder, td_name_of_blob(blobs[i].id).text, 0);
    return logged(store, status, &job->error);
}

/* Reading. Each thread checks a chunk while that is still in its cache. */

typedef struct file_reads {
    int folder;
    const td_chunk_read *all;
    td_error *error;
    atomic_int status; /* of the first to fail, which fills the error */
} file_reads;

static void read_chunk(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    file_reads *reads = context;
    const td_chunk_read *read = &reads->all[number];
    int file = openat(reads->folder, td_name_of_blob(read->blob).text, O_RDONLY | O_CLOEXEC);
    ssize_t received = file < 0 ? -1 : pread(file, read->data, read->size, read->offset);
    td_error error;
    td_status status = received < 0 && errno != ENOENT /* no proof that the blob is lost */
                           ? td_file_failure("read a blob", &error)
                           : td_check_chunk(read, received, &error);
    if (file >= 0)
        close(file);
    if (status != TD_OK && atomic_compare_exchange_strong(&reads->status, &(int){TD_OK}, status))
        *reads->error = error;
}

static td_status read_files(td_store *store, td_job *job, const td_chunk_read *all, size_t count)
{
    td_error error;
    file_reads reads = {td_db_blob_folder(store->db), all, &error};
    TD_TRY(td_store_spread(job, (int64_t)count, read_chunk, &reads));
    td_status status = (td_status)reads.status;
    if (status != TD_OK)
        job->error = error;
    return status == TD_STORE_UNAVAILABLE ? logged(store, status, &error) : status;
}

const td_blob_place td_blobs_in_files = {write_files, read_files, remove_files};
