#include "core/store/session/write_queue.h"

#include "core/base/wait.h"
#include "core/plan/cost.h"
#include "core/store/log/batch.h"
#include "core/store/log/checkpoint.h"
#include "core/store/session/directory.h"
#include "core/store/session/idempotency.h"

#include <math.h>

/* A costlier write would keep the earlier members of a batch from their replies. */
#define MOST_SHARED_COST (10e6 * TD_COST_OF_A_NS)

/* Passing on the lead. */

/* Call with the lock held, whenever the queue may have been left with no leader. Releases it. */
static void find_leader_and_unlock(td_write_queue *queue)
{
    td_run *sleeper = queue->has_leader ? NULL : TAILQ_FIRST(&queue->waiting), *nominee = sleeper;
    while (sleeper && !sleeper->wake)
        sleeper = TAILQ_NEXT(sleeper, place);
    if (sleeper)
        pthread_cond_signal(sleeper->wake);
    if (nominee == sleeper || queue->nominee) {
        pthread_mutex_unlock(&queue->lock);
        return;
    }
    TAILQ_REMOVE(&queue->waiting, nominee, place);
    nominee->state = TD_RUN_OUTSIDE;
    queue->nominee = nominee;
    pthread_mutex_unlock(&queue->lock);
    nominee->on_ready(nominee->context, TD_WOULD_BLOCK);
}

/* Leading. */

static td_run *take_follower(td_write_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    td_run *run = TAILQ_FIRST(&queue->waiting);
    while (run && run->must_lead)
        run = TAILQ_NEXT(run, place);
    if (run) {
        TAILQ_REMOVE(&queue->waiting, run, place);
        run->state = TD_RUN_TAKEN;
    }
    pthread_mutex_unlock(&queue->lock);
    return run;
}

/* With `followers`, takes other writes into the batch, and lists them there. */
static td_status run_batch(td_store *store, td_session *session, td_run *leader,
                           td_run_list *followers)
{
    td_batch batch;
    TD_TRY(td_batch_open(&batch, store, session, leader->job));
    td_batch_add(&batch, leader, INFINITY);
    td_run *run = NULL;
    while (followers && td_batch_has_room(&batch) && (run = take_follower(&session->queue))) {
        TAILQ_INSERT_TAIL(followers, run, place);
        run->status = TD_WOULD_BLOCK;
        if (run->wake || td_idempotency_try_hold(store, run->job, run->idempotency))
            td_batch_add(&batch, run, MOST_SHARED_COST);
    }
    td_batch_commit(&batch);
    return leader->status;
}

/* A follower that must run again goes back to the front of the queue. */
static void resign(td_store *store, td_write_queue *queue, td_run_list *followers)
{
    td_run *run = NULL;
    TAILQ_FOREACH(run, followers, place)
        td_idempotency_release(store, run->wake ? NULL : run->idempotency);

    td_run_list to_call = TAILQ_HEAD_INITIALIZER(to_call);
    pthread_mutex_lock(&queue->lock);
    while ((run = TAILQ_LAST(followers, td_run_list))) {
        TAILQ_REMOVE(followers, run, place);
        run->must_lead = run->status == TD_WOULD_BLOCK;
        run->state = run->must_lead ? TD_RUN_WAITING : TD_RUN_DONE;
        if (run->must_lead || !run->wake)
            TAILQ_INSERT_HEAD(run->must_lead ? &queue->waiting : &to_call, run, place);
        if (run->wake)
            pthread_cond_signal(run->wake);
    }
    queue->has_leader = false;
    find_leader_and_unlock(queue);

    while ((run = TAILQ_FIRST(&to_call))) {
        TAILQ_REMOVE(&to_call, run, place);
        run->on_ready(run->context, run->status);
    }
}

static td_status lead(td_store *store, td_session *session, td_run *run)
{
    td_run_list followers = TAILQ_HEAD_INITIALIZER(followers);
    td_status status = run_batch(store, session, run, &followers);
    if (status == TD_WOULD_BLOCK)
        status = run_batch(store, session, run, NULL);
    resign(store, &session->queue, &followers);
    return status;
}

/* Writes with a thread. */

/* True if the write is to lead. Otherwise it has its status, from a leader or from its deadline. */
static bool await_turn(td_write_queue *queue, td_run *run)
{
    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
    td_status waited = TD_OK;
    pthread_mutex_lock(&queue->lock);
    if (queue->nominee == run)
        queue->nominee = NULL;
    run->wake = &wake;
    run->state = TD_RUN_WAITING;
    TAILQ_INSERT_TAIL(&queue->waiting, run, place);
    while (run->state == TD_RUN_TAKEN ||
           (run->state == TD_RUN_WAITING && queue->has_leader && waited == TD_OK)) {
        if (run->state == TD_RUN_TAKEN)
            pthread_cond_wait(&wake, &queue->lock);
        else
            waited = td_wait(&wake, &queue->lock, run->job);
    }

    bool leads = run->state == TD_RUN_WAITING && waited == TD_OK;
    if (run->state == TD_RUN_WAITING) {
        TAILQ_REMOVE(&queue->waiting, run, place);
        run->status = waited;
    }
    run->state = TD_RUN_OUTSIDE;
    run->wake = NULL;
    queue->has_leader |= leads;
    find_leader_and_unlock(queue);
    pthread_cond_destroy(&wake);
    return leads;
}

static const td_tensor *large_upload_of(const td_step *step)
{
    const td_tensor *upload = td_step_upload(step);
    return upload && td_tensor_bytes(upload) >= TD_SMALLEST_BLOB ? upload : NULL;
}

/* An upload's bytes are known before its turn comes, so they are saved while others commit. */
static td_status save_uploads(td_store *store, td_run *run)
{
    td_link link = {store->db, run->job};
    for (size_t i = run->program->step_count; i-- > 0;) {
        const td_tensor *upload = large_upload_of(&run->program->steps[i]);
        if (upload)
            TD_TRY(td_blob_save(&link, store->replica, upload->buffer, td_tensor_bytes(upload),
                                &run->uploads));
    }
    return TD_OK;
}

td_status td_write_logged(td_store *store, td_session *session, td_run *run)
{
    if (run->job->nonblocking)
        return td_fail(&run->job->error, TD_WOULD_BLOCK, "a commit needs a worker");
    td_status status = save_uploads(store, run);
    if (status == TD_OK) {
        td_pace_writer(store, session, run->job);
        status = await_turn(&session->queue, run) ? lead(store, session, run) : run->status;
    }
    td_blobs_settle(store->db, run->job->budget, run->uploads,
                    status == TD_OK && !td_is_repeat(run->idempotency));
    run->uploads = NULL;
    return status;
}

/* Writes with a callback. */

bool td_can_submit(const td_program *program)
{
    for (size_t i = 0; i < program->step_count; i++) {
        if (large_upload_of(&program->steps[i]))
            return false;
    }
    return td_program_writes(program);
}

/* The cached session may be stale. A batch then cannot commit, and its members look for themselves.
 */
void td_store_submit(td_store *store, const char *session, td_run *run)
{
    td_session *cached = td_cached_session(store, td_join_key(run->job->tenant, session).text);
    run->session = cached;
    if (!cached || !td_is_logged(cached)) {
        run->on_ready(run->context, TD_WOULD_BLOCK);
        return;
    }
    pthread_mutex_lock(&cached->queue.lock);
    run->state = TD_RUN_WAITING;
    TAILQ_INSERT_TAIL(&cached->queue.waiting, run, place);
    find_leader_and_unlock(&cached->queue);
}

bool td_store_withdraw(td_run *run)
{
    td_session *session = run->session;
    if (!session)
        return false;
    pthread_mutex_lock(&session->queue.lock);
    bool was_waiting = run->state == TD_RUN_WAITING;
    if (was_waiting) {
        TAILQ_REMOVE(&session->queue.waiting, run, place);
        run->state = TD_RUN_OUTSIDE;
    }
    pthread_mutex_unlock(&session->queue.lock);
    return was_waiting;
}

void td_store_end_submission(td_run *run)
{
    td_session *session = atomic_exchange(&run->session, NULL);
    if (!session)
        return;
    pthread_mutex_lock(&session->queue.lock);
    if (session->queue.nominee == run)
        session->queue.nominee = NULL;
    find_leader_and_unlock(&session->queue);
    td_session_release(session);
}
