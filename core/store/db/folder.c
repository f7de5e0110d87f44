#include "core/store/db/folder.h"

#include "core/store/db/db.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

enum { SPARE_BYTES = 4 << 20 };

bool td_means_disk_full(int error_number)
{
    return error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
}

td_status td_file_failure(const char *action, td_error *error)
{
    return td_fail(error, td_means_disk_full(errno) ? TD_DISK_FULL : TD_STORE_UNAVAILABLE,
                   "the store cannot %s: %m", action);
}

/* The spare file. */

bool td_lacks_spare(const td_folder *folder)
{
    return folder && folder->spare_file >= 0 &&
           lseek(folder->spare_file, 0, SEEK_END) < SPARE_BYTES;
}

bool td_is_nearly_full(const td_folder *folder)
{
    struct statvfs disk;
    return folder && folder->spare_file >= 0 && fstatvfs(folder->spare_file, &disk) == 0 &&
           disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < SPARE_BYTES / 4;
}

void td_release_spare(const td_folder *folder)
{
    if (folder && folder->spare_file >= 0)
        (void)!ftruncate(folder->spare_file, 0);
}

int td_reserve_spare(const td_folder *folder)
{
    int number = td_lacks_spare(folder) ? posix_fallocate(folder->spare_file, 0, SPARE_BYTES) : 0;
    if (number != 0)
        td_release_spare(folder);
    return number;
}

/* Opening. */

static td_status write_format(int file, int64_t format, td_error *error)
{
    if (lseek(file, 0, SEEK_SET) < 0 || dprintf(file, "%" PRId64 "\n", format) < 0 ||
        fsync(file) != 0)
        return td_file_failure("write its format file", error);
    return TD_OK;
}

td_status td_folder_mark_format(td_folder *self, td_error *error)
{
    if (self->format == TD_STORE_FORMAT)
        return TD_OK;
    self->format = TD_STORE_FORMAT;
    return write_format(self->format_file, self->format, error);
}

/* A folder with no format yet gives 0. */
static td_status read_format(td_folder *self, td_error *error)
{
    char text[32] = "";
    ssize_t length = read(self->format_file, text, sizeof text - 1);
    if (length < 0)
        return td_file_failure("read its format file", error);
    self->format = strtoll(text, NULL, 10);
    return length > 0 ? td_check_format(self->format, error) : TD_OK;
}

/* SQLite would make its file readable by all, and gives its other files the same mode. */
static td_status create_files(int folder, td_error *error)
{
    int database = openat(folder, "store.db", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (database < 0 || close(database) != 0 ||
        (mkdirat(folder, "blobs", 0700) != 0 && errno != EEXIST) || fsync(folder) != 0)
        return td_file_failure("create its files", error);
    return TD_OK;
}

static td_status find_files(td_folder *self, int folder, const char *path, td_error *error)
{
    struct statx file;
    if (statx(folder, "store.db", 0, STATX_INO | STATX_BTIME, &file) != 0)
        return td_fail(error, TD_STORE_UNAVAILABLE,
                       "%s/store.db cannot be opened: %m. Restore the folder from a backup, or to "
                       "start empty, remove the folder",
                       path);
    uint64_t identity[] = {file.stx_ino, (uint64_t)file.stx_btime.tv_sec, file.stx_btime.tv_nsec};
    self->home = (int64_t)XXH3_64bits(identity, sizeof identity);
    self->blobs = openat(folder, "blobs", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (self->blobs < 0 || asprintf(&self->database, "%s/store.db", path) < 0)
        return td_file_failure("open its files", error);
    return TD_OK;
}

/*
 * The format is written last when a store is made, so a folder that has one must have the rest. It
 * is raised before a migration begins, so that no older release opens a store that is half changed.
 */
static td_status own(td_folder *self, int folder, const char *path, td_error *error)
{
    self->format_file = openat(folder, "format", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (self->format_file < 0)
        return td_file_failure("open its format file", error);
    if (flock(self->format_file, LOCK_EX | LOCK_NB) != 0)
        return td_fail(error, TD_STORE_UNAVAILABLE,
                       "another tensord is using %s; stop it, or give this one its own --store. "
                       "Replicas share a postgresql:// store, never a folder",
                       path);
    TD_TRY(read_format(self, error));
    if (self->format == 0)
        TD_TRY(create_files(folder, error));
    else /* some tools leave an empty folder out of a copy */
        mkdirat(folder, "blobs", 0700);
    TD_TRY(find_files(self, folder, path, error));
    if (self->format != 0)
        TD_TRY(td_folder_mark_format(self, error));
    self->spare_file = openat(folder, "spare", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (self->spare_file < 0)
        return td_file_failure("open its files", error);
    td_reserve_spare(self); /* may fail: a full disk can still be read */
    return TD_OK;
}

/*
 * While a reader holds its lock on the blobs, the owner deletes none. If there is no owner, the
 * reader keeps one from starting, and can then read the database without making SQLite's files.
 */
static td_status visit(td_folder *self, int folder, const char *path, td_error *error)
{
    self->format_file = openat(folder, "format", O_RDONLY | O_CLOEXEC);
    if (self->format_file < 0)
        return td_fail(error, TD_STORE_UNAVAILABLE, "%s is not a store: it has no format file",
                       path);
    TD_TRY(read_format(self, error));
    TD_TRY(find_files(self, folder, path, error));
    struct stat wal = {0};
    bool has_no_owner = flock(self->format_file, LOCK_SH | LOCK_NB) == 0;
    self->is_idle = has_no_owner && (fstatat(folder, "store.db-wal", &wal, 0) != 0 || !wal.st_size);
    return flock(self->blobs, LOCK_SH) == 0 ? TD_OK : td_file_failure("lock its blobs", error);
}

td_status td_folder_open(const char *path, bool only_reads, td_folder *self, td_error *error)
{
    *self = (td_folder){.format_file = -1, .spare_file = -1, .blobs = -1};
    bool created = !only_reads && mkdir(path, 0700) == 0;
    bool may_exist = only_reads || created || errno == EEXIST;
    int folder = may_exist ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return td_fail(error, TD_STORE_UNAVAILABLE, "cannot use the folder %s: %m", path);

    td_status status = (only_reads ? visit : own)(self, folder, path, error);
    int parent = status == TD_OK && created ? openat(folder, "..", O_RDONLY | O_CLOEXEC) : -1;
    if (parent >= 0 && (fsync(parent) | close(parent)) != 0)
        status = td_file_failure("sync its folder", error);
    close(folder);
    return status;
}

void td_folder_close(td_folder *self)
{
    const int files[] = {self->blobs, self->spare_file, self->format_file};
    for (size_t i = 0; i < TD_COUNT_OF(files); i++) {
        if (files[i] >= 0)
            close(files[i]);
    }
    free(self->database);
}

td_status td_folder_create(const char *path, int64_t format, td_error *error)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int file = folder < 0 ? -1 : openat(folder, "format", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    td_status status =
        file < 0 ? td_file_failure("create its files", error) : write_format(file, format, error);
    if (status == TD_OK)
        status = create_files(folder, error);
    if (file >= 0)
        close(file);
    if (folder >= 0)
        close(folder);
    return status;
}
