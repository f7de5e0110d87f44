/* Verifying and backing up a store that was opened with `only_reads`. A server may be using it. */
#pragma once

#include "core/store/store.h"

typedef struct td_inspection td_inspection;
struct td_inspection {
    void (*on_progress)(td_inspection *self); /* called often */
    void (*on_damage)(td_inspection *self, const char *tenant, const char *message);

    /* Out. */
    int64_t total_bytes; /* of the tensors, roughly */
    int64_t done_bytes;
    int64_t sessions;
    int64_t tensors;
    int64_t damaged;
};

/* Reads every tensor, and checks every checksum. Finding damage is not a failure. */
TD_MUST_CHECK td_status td_store_verify(td_store *store, td_job *job, td_inspection *inspection);

/*
 * Copies a folder store, as of one moment, to a folder that does not exist yet. The copy has the
 * blobs of any bucket as files. It appears under its name only once it is complete and synced.
 */
TD_MUST_CHECK td_status td_store_back_up(td_store *store, td_job *job, const char *target,
                                         td_inspection *inspection);
