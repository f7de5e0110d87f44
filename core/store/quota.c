#include "core/store/quota.h"

#include "core/base/checked.h"
#include "core/store/session/directory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct td_disk_quota {
    _Atomic int64_t limit;
    _Atomic int64_t uploading;

    pthread_mutex_t lock; /* guards the rest */
    int64_t measured;
    int64_t measured_ns;
    int64_t grown;             /* by this replica's commits, ever */
    int64_t grown_at_measured; /* so a commit during a measurement may count twice, but not less */
    int64_t reserved;
    double key_bytes;
    int64_t key_bytes_ns;
};

td_disk_quota *td_disk_quota_new(void)
{
    td_disk_quota *quota = calloc(1, sizeof *quota);
    if (quota)
        pthread_mutex_init(&quota->lock, NULL);
    return quota;
}

void td_disk_quota_free(td_disk_quota *quota)
{
    if (quota)
        pthread_mutex_destroy(&quota->lock);
    free(quota);
}

void td_disk_quota_set(td_disk_quota *quota, int64_t limit)
{
    quota->limit = limit;
}

int64_t td_disk_quota_limit(const td_disk_quota *quota)
{
    return quota ? quota->limit : 0;
}

static td_status refuse(td_job *job, int64_t size)
{
    return td_fail(&job->error, TD_DISK_FULL,
                   "%" PRId64 " more bytes would pass the tenant's disk quota, which is %" PRId64
                   "; nothing was changed, and deleting tensors makes room",
                   size, td_disk_quota_limit(job->disk_quota));
}

/* Uploads. */

typedef struct admitted_upload {
    td_disk_quota *quota;
    int64_t size;
} admitted_upload;

static void end_upload(void *object)
{
    const admitted_upload *upload = object;
    upload->quota->uploading -= upload->size;
}

td_status td_quota_admit_upload(td_job *job, int64_t size)
{
    td_disk_quota *quota = job->disk_quota;
    int64_t limit = td_disk_quota_limit(quota);
    if (limit == 0)
        return TD_OK;
    admitted_upload *upload = td_job_alloc(job, 1, sizeof *upload);
    if (!upload)
        return TD_OUT_OF_MEMORY;
    *upload = (admitted_upload){quota, size};

    /* One client's next upload may begin before the last one's job has finished. */
    if (size <= limit && (quota->uploading += size) - size <= limit)
        return td_job_defer(job, end_upload, upload);
    quota->uploading -= size <= limit ? size : 0;
    return refuse(job, size);
}

/* Growth. */

static bool try_to_reserve(td_disk_quota *quota, int64_t growth, int64_t measured_since_ns)
{
    pthread_mutex_lock(&quota->lock);
    int64_t used = quota->measured + quota->grown - quota->grown_at_measured + quota->reserved;
    bool fits = quota->measured_ns >= measured_since_ns && growth <= quota->limit - used;
    quota->reserved += fits ? growth : 0;
    pthread_mutex_unlock(&quota->lock);
    return fits;
}

static td_status measure(td_db_handle *handle, td_disk_quota *quota)
{
    td_key start = td_join_key(handle->job->tenant, ""),
           end = td_past_every_name(handle->job->tenant);
    td_statement sum = {
        TD_SQL_MEASURE_SESSIONS,
        {td_text_field(start.text), td_text_field(end.text), {TD_DISK_BYTES_OF_A_NAME}}};
    pthread_mutex_lock(&quota->lock);
    int64_t grown = quota->grown;
    pthread_mutex_unlock(&quota->lock);
    TD_TRY(td_db_run(handle, &sum));
    pthread_mutex_lock(&quota->lock);
    quota->measured = sum.first;
    quota->measured_ns = td_now_ns();
    quota->grown_at_measured = grown;
    pthread_mutex_unlock(&quota->lock);
    return TD_OK;
}

td_status td_quota_reserve(td_db_handle *handle, int64_t growth)
{
    td_disk_quota *quota = handle->job->disk_quota;
    if (try_to_reserve(quota, growth, td_now_ns() - TD_SECOND_NS))
        return TD_OK;
    TD_TRY(measure(handle, quota));
    return try_to_reserve(quota, growth, 0) ? TD_OK : refuse(handle->job, growth);
}

void td_quota_settle(td_disk_quota *quota, int64_t reserved, int64_t committed_growth)
{
    if (!quota || (reserved == 0 && committed_growth <= 0))
        return;
    pthread_mutex_lock(&quota->lock);
    quota->reserved -= reserved;
    quota->grown += td_max(committed_growth, 0); /* room that is freed is found by measuring */
    pthread_mutex_unlock(&quota->lock);
}

/* Keys. Their count drains at the limit's worth an hour, as they expire. */

bool td_quota_spend_on_key(td_disk_quota *quota, int64_t size)
{
    double limit = (double)td_disk_quota_limit(quota);
    if (limit == 0)
        return true;
    pthread_mutex_lock(&quota->lock);
    int64_t now_ns = td_now_ns();
    double hours = (double)(now_ns - quota->key_bytes_ns) / TD_SECOND_NS / TD_IDEMPOTENCY_SECONDS;
    quota->key_bytes = fmax(quota->key_bytes - hours * limit, 0);
    quota->key_bytes_ns = now_ns;
    bool fits = quota->key_bytes + (double)size <= limit;
    quota->key_bytes += fits ? (double)size : 0;
    pthread_mutex_unlock(&quota->lock);
    return fits;
}
