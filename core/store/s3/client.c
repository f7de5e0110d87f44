#include "core/store/s3/client.h"

#include "core/base/checked.h"
#include "core/store/s3/text.h"

#include <sys/random.h>

#define MILLISECOND_NS INT64_C(1000000)

/* A request is retried for this long after its first failure, with pauses that double. */
#define RETRY_FOR_NS (5000 * MILLISECOND_NS)
#define FIRST_PAUSE_NS (50 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS (1000 * MILLISECOND_NS)

/* An attempt has stalled after this much silence. A server gets longer to store an upload. */
#define STALL_NS (3000 * MILLISECOND_NS)
#define STORING_NS_PER_BYTE 500

/* Nothing wakes a call when its job is cancelled. */
#define CHECK_EVERY_NS (20 * MILLISECOND_NS)

enum { LANES = 8, MOST_STALLS = 2 };

typedef enum lane_state { LANE_FREE, LANE_PAUSED, LANE_RUNNING } lane_state;

/* Sees one request through all its attempts. */
typedef struct s3_lane {
    lane_state state;
    td_s3_request request;
    int64_t resume_ns;
    int64_t give_up_ns;
    int64_t pause_ns; /* 0 until it first fails */
    int stalls;
    td_s3_attempt attempt;
} s3_lane;

typedef struct s3_call {
    td_s3 *s3;
    td_job *job;
    CURLM *multi;
    td_s3_request first;
    size_t count, started, done;
    int64_t moved_ns; /* the latest of its attempts' */
    s3_lane lanes[LANES];
} s3_call;

td_status td_s3_fail(td_s3 *s3, td_job *job, td_status code, td_s3_action action, const char *cause)
{
    static const char *const deeds[] = {[TD_S3_PUT] = "store an object",
                                        [TD_S3_GET] = "read an object",
                                        [TD_S3_DELETE] = "delete an object",
                                        [TD_S3_LIST] = "list objects"};
    td_logger_write(s3->logger, TD_STORE_ERROR, "cannot %s in the S3 bucket %s, at %s: %s",
                    deeds[action], s3->settings.bucket, s3->settings.host, cause);
    return td_fail(&job->error, code, "cannot %s in S3: %s", deeds[action], cause);
}

/* Connections. */

static CURLM *take_multi(td_s3 *s3)
{
    pthread_mutex_lock(&s3->lock);
    CURLM *multi = s3->idle_count > 0 ? s3->idle[--s3->idle_count] : NULL;
    pthread_mutex_unlock(&s3->lock);
    if (multi)
        return multi;
    /* By default the number kept falls with the number of transfers under way. */
    multi = curl_multi_init();
    if (multi)
        curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)LANES);
    return multi;
}

static void return_multi(td_s3 *s3, CURLM *multi)
{
    pthread_mutex_lock(&s3->lock);
    bool is_kept = s3->idle_count < TD_S3_IDLE_MULTIS;
    if (is_kept)
        s3->idle[s3->idle_count++] = multi;
    pthread_mutex_unlock(&s3->lock);
    if (!is_kept)
        curl_multi_cleanup(multi);
}

/* One lane. */

static td_status start_attempt(s3_call *call, s3_lane *lane)
{
    lane->state = LANE_RUNNING;
    if (!td_s3_attempt_begin(&lane->attempt, &call->s3->settings, lane->request) ||
        curl_multi_add_handle(call->multi, lane->attempt.handle) != CURLM_OK)
        return td_s3_out_of_memory(&call->job->error);
    return TD_OK;
}

static void stop_attempt(s3_call *call, s3_lane *lane)
{
    if (lane->attempt.handle)
        curl_multi_remove_handle(call->multi, lane->attempt.handle);
    td_s3_attempt_end(&lane->attempt);
    lane->state = LANE_FREE;
}

/* From half of `ns` to all of it, so that requests that failed together do not return together. */
static int64_t jittered(int64_t ns)
{
    uint32_t chance = 0;
    (void)!getrandom(&chance, sizeof chance, GRND_NONBLOCK);
    return ns - chance % (ns / 2);
}

/* False once the request has had all its chances. */
static bool pause_lane(s3_lane *lane)
{
    int64_t now_ns = td_now_ns();
    if (lane->pause_ns == 0)
        lane->give_up_ns = now_ns + RETRY_FOR_NS;
    if (now_ns >= lane->give_up_ns || lane->stalls == MOST_STALLS)
        return false;
    lane->pause_ns = td_max(FIRST_PAUSE_NS, td_min(2 * lane->pause_ns, LONGEST_PAUSE_NS));
    lane->resume_ns = td_min(now_ns + jittered(lane->pause_ns), lane->give_up_ns);
    lane->state = LANE_PAUSED;
    return true;
}

static td_status conclude(s3_call *call, s3_lane *lane, td_s3_verdict verdict, const char *cause)
{
    stop_attempt(call, lane);
    call->done += verdict == TD_S3_DONE;
    if (verdict == TD_S3_DONE || (verdict == TD_S3_TRY_AGAIN && pause_lane(lane)))
        return TD_OK;
    td_status code = verdict == TD_S3_FULL ? TD_DISK_FULL : TD_STORE_UNAVAILABLE;
    return td_s3_fail(call->s3, call->job, code, lane->request.action, cause);
}

/* On a full link one transfer may starve, so silence counts only while the whole call is silent. */
static bool has_stalled(const s3_call *call, const s3_lane *lane)
{
    const td_s3_request *request = &lane->request;
    size_t sent = lane->attempt.sent;
    bool is_storing = request->action == TD_S3_PUT && sent == request->transfer->size;
    int64_t patience_ns = STALL_NS + (is_storing ? (int64_t)sent * STORING_NS_PER_BYTE : 0);
    return td_now_ns() - call->moved_ns > patience_ns;
}

/* All the lanes. */

static td_status start_what_is_due(s3_call *call)
{
    for (s3_lane *lane = call->lanes; lane < call->lanes + LANES; lane++) {
        if (lane->state == LANE_FREE && call->started < call->count) {
            *lane = (s3_lane){LANE_PAUSED, call->first};
            if (lane->request.transfer)
                lane->request.transfer += call->started;
            call->started++;
        }
        if (lane->state == LANE_PAUSED && lane->resume_ns <= td_now_ns())
            TD_TRY(start_attempt(call, lane));
    }
    return TD_OK;
}

static td_status conclude_finished(s3_call *call)
{
    int left;
    for (const CURLMsg *message; (message = curl_multi_info_read(call->multi, &left));) {
        s3_lane *lane = call->lanes;
        while (lane->attempt.handle != message->easy_handle)
            lane++;
        td_s3_verdict verdict = td_s3_attempt_judge(&lane->attempt, message->data.result);
        TD_TRY(conclude(call, lane, verdict, lane->attempt.cause));
    }
    return TD_OK;
}

static td_status conclude_stalled(s3_call *call)
{
    for (int i = 0; i < LANES; i++)
        call->moved_ns = td_max(call->moved_ns, call->lanes[i].attempt.moved_ns);
    for (s3_lane *lane = call->lanes; lane < call->lanes + LANES; lane++) {
        if (lane->state != LANE_RUNNING || !has_stalled(call, lane))
            continue;
        lane->stalls++;
        TD_TRY(conclude(call, lane, TD_S3_TRY_AGAIN, "the server stopped answering"));
    }
    return TD_OK;
}

static td_status check_multi(s3_call *call, CURLMcode result)
{
    if (result == CURLM_OK)
        return TD_OK;
    return td_s3_fail(call->s3, call->job, TD_STORE_UNAVAILABLE, call->first.action,
                      curl_multi_strerror(result));
}

/* The poll returns at once while libcurl has a transfer to start. */
static td_status advance(s3_call *call)
{
    int running;
    TD_TRY(td_job_check(call->job));
    TD_TRY(start_what_is_due(call));
    TD_TRY(check_multi(
        call, curl_multi_poll(call->multi, NULL, 0, CHECK_EVERY_NS / MILLISECOND_NS, NULL)));
    TD_TRY(check_multi(call, curl_multi_perform(call->multi, &running)));
    TD_TRY(conclude_finished(call));
    return conclude_stalled(call);
}

td_status td_s3_run(td_s3 *s3, td_job *job, td_s3_request first, size_t count)
{
    if (count == 0)
        return TD_OK;
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "S3 needs a worker");
    s3_call call = {s3, job, take_multi(s3), first, count};
    if (!call.multi)
        return td_s3_out_of_memory(&job->error);

    td_status status = TD_OK;
    while (status == TD_OK && call.done < count)
        status = advance(&call);
    for (int i = 0; i < LANES; i++)
        stop_attempt(&call, &call.lanes[i]);
    return_multi(s3, call.multi);
    return status;
}
