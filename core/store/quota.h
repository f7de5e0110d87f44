/*
 * A tenant's disk quota. It counts the bytes of the tenant's durable tensors, and a little for each
 * one's name. Use is measured in the database, at most a second ago, and this replica adds its own
 * writes since. Everything here is thread-safe, and a job with no quota passes every check.
 */
#pragma once

#include "core/store/db/db.h"

enum { TD_DISK_BYTES_OF_A_NAME = 512 };

typedef struct td_disk_quota td_disk_quota;

td_disk_quota *td_disk_quota_new(void);
void td_disk_quota_free(td_disk_quota *quota);

/* 0 is no limit. A limit below what is in use deletes nothing, but makes further growth fail. */
void td_disk_quota_set(td_disk_quota *quota, int64_t limit);
int64_t td_disk_quota_limit(const td_disk_quota *quota);

/*
 * An upload may replace a tensor, so its size alone says nothing of growth. But the uploads that
 * are in progress, each until its job finishes, may not together pass the limit either.
 */
TD_MUST_CHECK td_status td_quota_admit_upload(td_job *job, int64_t size);

/* Reserves room for a write that is about to run. Settle every reservation. */
TD_MUST_CHECK td_status td_quota_reserve(td_db_handle *handle, int64_t growth);
void td_quota_settle(td_disk_quota *quota, int64_t reserved, int64_t committed_growth);

/* Whether the replies kept for the hour's keys, which may take as much again, have room for `size`
 * more. */
bool td_quota_spend_on_key(td_disk_quota *quota, int64_t size);
