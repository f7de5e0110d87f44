#include "core/store/s3/s3.h"

#include "core/store/s3/client.h"
#include "core/store/s3/text.h"

#include <stdlib.h>

td_status td_s3_open(const char *url, td_logger *logger, td_s3 **s3, td_error *error)
{
    *s3 = NULL;
    CURLcode result = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (result != CURLE_OK)
        return td_fail(error, TD_STORE_UNAVAILABLE, "cannot start libcurl: %s",
                       curl_easy_strerror(result));
    td_s3 *self = calloc(1, sizeof *self);
    if (!self) {
        curl_global_cleanup();
        return td_s3_out_of_memory(error);
    }
    self->logger = logger;
    pthread_mutex_init(&self->lock, NULL);

    td_status status = td_s3_settings_read(url, &self->settings, error);
    if (status == TD_OK)
        *s3 = self;
    else
        td_s3_close(self);
    return status;
}

void td_s3_close(td_s3 *s3)
{
    if (!s3)
        return;
    for (int i = 0; i < s3->idle_count; i++)
        curl_multi_cleanup(s3->idle[i]);
    pthread_mutex_destroy(&s3->lock);
    td_s3_settings_free(&s3->settings);
    free(s3);
    curl_global_cleanup();
}

td_status td_s3_put(td_s3 *s3, td_job *job, td_s3_transfer *all, size_t count)
{
    return td_s3_run(s3, job, (td_s3_request){TD_S3_PUT, all}, count);
}

td_status td_s3_get(td_s3 *s3, td_job *job, td_s3_transfer *all, size_t count)
{
    return td_s3_run(s3, job, (td_s3_request){TD_S3_GET, all}, count);
}

td_status td_s3_delete(td_s3 *s3, td_job *job, td_s3_transfer *all, size_t count)
{
    return td_s3_run(s3, job, (td_s3_request){TD_S3_DELETE, all}, count);
}
