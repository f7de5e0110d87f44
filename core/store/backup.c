#include "core/base/checked.h"
#include "core/store/blob/blobs.h"
#include "core/store/db/folder.h"
#include "core/store/inspection.h"
#include "core/store/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPIED_AT_ONCE = TD_MOST_BLOB_CHUNKS * TD_CHUNK_BYTES };

typedef struct store_backup {
    td_store *store;
    td_job *job;
    td_inspection *inspection;
    td_db *copy;
    td_block window;
    int64_t last_blob;
} store_backup;

/* Blobs. One that is missing is reported, and the rest are still worth saving. */

/* `size` is −1 if the blob is absent, and otherwise short only at its end. */
static td_status read_piece(store_backup *self, int64_t blob, int64_t offset, int64_t *size)
{
    td_blob_name name = td_name_of_blob(blob);
    if (td_is_in_bucket(self->store, blob)) {
        td_s3_transfer get = {.data = self->window.data, .size = COPIED_AT_ONCE};
        memcpy(get.key, name.text, sizeof name);
        TD_TRY(offset > 0 ? TD_OK : td_s3_get(self->store->bucket.s3, self->job, &get, 1));
        *size = get.received;
        return TD_OK;
    }
    int file = openat(td_db_blob_folder(self->store->db), name.text, O_RDONLY | O_CLOEXEC);
    *size = file < 0 ? -1 : pread(file, self->window.data, COPIED_AT_ONCE, offset);
    td_status status =
        *size < 0 && errno != ENOENT ? td_file_failure("read a blob", &self->job->error) : TD_OK;
    if (file >= 0)
        close(file);
    return status;
}

static td_status fill_file(store_backup *self, int64_t blob, FILE *file)
{
    for (int64_t at = 0, size = COPIED_AT_ONCE; size == COPIED_AT_ONCE; at += size) {
        TD_TRY(read_piece(self, blob, at, &size));
        if (size < 0) {
            td_error error;
            (void)!td_check_chunk(&(td_chunk_read){blob}, -1, &error);
            self->inspection->damaged++;
            self->inspection->on_damage(self->inspection, NULL, error.detail);
            return TD_OK;
        }
        if (fwrite(self->window.data, 1, (size_t)size, file) != (size_t)size)
            return td_file_failure("write a blob", &self->job->error);
        self->inspection->done_bytes += size;
        self->inspection->on_progress(self->inspection);
    }
    return fflush(file) == 0 && fdatasync(fileno(file)) == 0
               ? TD_OK
               : td_file_failure("write a blob", &self->job->error);
}

static td_status copy_blob(void *context, const td_field *row)
{
    store_backup *self = context;
    self->last_blob = row->number;
    if (td_is_map_id(row->number))
        return TD_OK;
    int created = openat(td_db_blob_folder(self->copy), td_name_of_blob(row->number).text,
                         O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *file = created < 0 ? NULL : fdopen(created, "w");
    if (!file)
        return td_file_failure("write a blob", &self->job->error);
    td_status status = fill_file(self, row->number, file);
    (void)fclose(file);
    return status;
}

static td_status copy_blobs(store_backup *self)
{
    enum { PAGE = 256 };
    td_db_handle handle = {self->copy, self->job};
    td_statement measure = {TD_SQL_MEASURE_SESSIONS,
                            {td_text_field(""), td_text_field("\xFF"), {0}}};
    td_statement count = {TD_SQL_COUNT_DURABLE_SESSIONS};
    measure.then = &count;
    TD_TRY(td_db_run(&handle, &measure));
    self->inspection->total_bytes = measure.first;
    self->inspection->sessions = count.first;
    td_statement list = {TD_SQL_LIST_BLOBS_IN_USE, {{0}, {PAGE}}, copy_blob, self};
    do {
        list.params[0].number = self->last_blob;
        TD_TRY(td_db_run(&handle, &list));
    } while (list.rows == PAGE);
    return fsync(td_db_blob_folder(self->copy)) == 0
               ? TD_OK
               : td_file_failure("write a blob", &self->job->error);
}

/* The folder. */

static td_status forget_bucket(store_backup *self, const char *folder)
{
    td_status status =
        td_db_open(folder, false, &self->store->logger, &self->copy, &self->job->error);
    if (status == TD_OK)
        status = td_db_run(
            &(td_db_handle){self->copy, self->job},
            &(td_statement){TD_SQL_SET_BUCKET, {td_text_field(""), {self->store->bucket.tag}}});
    td_db_close(self->copy);
    return status;
}

static td_status fill_folder(store_backup *self, const char *folder)
{
    td_store *store = self->store;
    td_error *error = &self->job->error;
    TD_TRY(td_folder_create(folder, td_db_format(store->db), error));
    TD_TRY(td_db_copy(&(td_db_handle){store->db, self->job}, folder));
    TD_TRY(td_block_new(self->job->budget, COPIED_AT_ONCE, &self->window, error));
    td_status status = td_db_open(folder, true, &store->logger, &self->copy, error);
    if (status == TD_OK)
        status = copy_blobs(self);
    td_db_close(self->copy);
    self->copy = NULL;
    td_block_free(&self->window);
    return status == TD_OK && store->bucket.s3 ? forget_bucket(self, folder) : status;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static td_status refuse_target(const char *target, td_error *error)
{
    return td_fail(error, TD_INVALID_PARAMETER, "cannot make the backup %s: %m", target);
}

/* Renaming may replace only the empty folder that was made to claim the name. */
static td_status give_name(const char *partial, const char *target, td_error *error)
{
    if (mkdir(target, 0700) != 0 || rename(partial, target) != 0)
        return refuse_target(target, error);
    int folder = open(target, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int parent = folder < 0 ? -1 : openat(folder, "..", O_RDONLY | O_CLOEXEC);
    bool is_synced = parent >= 0 && fsync(folder) == 0 && fsync(parent) == 0;
    td_status status = is_synced ? TD_OK : td_file_failure("sync the backup", error);
    close(parent);
    close(folder);
    return status;
}

td_status td_store_back_up(td_store *store, td_job *job, const char *target,
                           td_inspection *inspection)
{
    if (td_db_blob_folder(store->db) < 0)
        return td_fail(&job->error, TD_INVALID_PARAMETER,
                       "only a folder is backed up this way; for PostgreSQL, use pg_dump");
    struct stat existing;
    if (lstat(target, &existing) == 0)
        return td_fail(&job->error, TD_INVALID_PARAMETER,
                       "%s exists already; a backup needs a new name", target);
    size_t length = strlen(target);
    while (length > 1 && target[length - 1] == '/')
        length--;
    char *partial = td_job_format(job, "%.*s.partial-XXXXXX", (int)length, target);
    if (!partial)
        return TD_OUT_OF_MEMORY;
    if (!mkdtemp(partial))
        return refuse_target(target, &job->error);

    td_status status = fill_folder(&(store_backup){store, job, inspection}, partial);
    if (status == TD_OK)
        status = give_name(partial, target, &job->error);
    if (status != TD_OK)
        nftw(partial, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return status;
}
