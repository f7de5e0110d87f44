/*
 * A store's folder, which one process owns:
 *
 *   format      the format's version, as text; the owner holds a lock on it
 *   store.db    SQLite, in WAL mode, syncing every commit
 *   blobs/<id>  one file for each blob
 *   spare       room that is set aside for when the disk is full
 */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct td_folder {
    char *database; /* its path */
    int64_t format; /* 0 until a new store has its tables */
    int64_t home;   /* identifies the folder's files, and differs in a copy of them */
    bool is_idle;   /* for a reader: no server has it, and none left work in its WAL */
    int format_file;
    int spare_file;
    int blobs;
} td_folder;

/* The owner creates the folder, or marks it as of today's format. Close it even if this fails. */
TD_MUST_CHECK td_status td_folder_open(const char *path, bool only_reads, td_folder *self,
                                       td_error *error);
void td_folder_close(td_folder *self);

/* For the owner, once the database has its tables. */
TD_MUST_CHECK td_status td_folder_mark_format(td_folder *self, td_error *error);

/* Makes the files of an empty store of some format, in a new folder. */
TD_MUST_CHECK td_status td_folder_create(const char *path, int64_t format, td_error *error);

/*
 * Even a deletion needs room for its commit, so without the spare file a store that had filled its
 * disk could never be emptied. It is released when the disk is full, and must be reserved again
 * before the store may grow. These accept NULL, and the last returns an error number or 0.
 */
bool td_is_nearly_full(const td_folder *folder);
bool td_lacks_spare(const td_folder *folder);
void td_release_spare(const td_folder *folder);
int td_reserve_spare(const td_folder *folder);

bool td_means_disk_full(int error_number);

/* Fails with what `errno` says. */
TD_MUST_CHECK td_status td_file_failure(const char *action, td_error *error);
