#include "core/store/session/write_queue.h"

#include "core/base/wait.h"
#include "core/store/session/directory.h"
#include "core/store/session/idempotency.h"
#include "core/store/session/write.h"

/* How long a sleeper waits for a nominee, which may need the very worker that the sleeper holds. */
enum { NOMINEE_GRACE_NS = 50000000 };

/* Choosing a leader. */

/* Call with the lock held, whenever the queue may have been left with no leader. */
static void find_leader_and_unlock(td_write_queue *queue)
{
    td_run *first = queue->has_leader || queue->nominee ? NULL : TAILQ_FIRST(&queue->waiting);
    bool nominates = first && !first->wake;
    if (nominates) {
        TAILQ_REMOVE(&queue->waiting, first, place);
        first->state = TD_RUN_OUTSIDE;
        queue->nominee = first;
        queue->nominated_ns = td_now_ns();
    } else if (first) {
        pthread_cond_signal(first->wake);
    }
    pthread_mutex_unlock(&queue->lock);
    if (nominates)
        first->on_ready(first->context, TD_WOULD_BLOCK);
}

static bool may_lead(const td_write_queue *queue, const td_run *sleeper)
{
    if (queue->has_leader)
        return false;
    return queue->nominee ? td_now_ns() - queue->nominated_ns >= NOMINEE_GRACE_NS
                          : sleeper == TAILQ_FIRST(&queue->waiting);
}

/* Leading. */

/* Moves a write from the queue to `taken`: `given`, or else the first, if it may share a batch. */
static td_run *take(td_write_queue *queue, td_run *given, td_run_list *taken)
{
    pthread_mutex_lock(&queue->lock);
    td_run *run = given ? given : TAILQ_FIRST(&queue->waiting);
    if (!given && run && run->runs_alone)
        run = NULL;
    if (run) {
        TAILQ_REMOVE(&queue->waiting, run, place);
        TAILQ_INSERT_TAIL(taken, run, place);
        run->state = TD_RUN_TAKEN;
        run->status = TD_WOULD_BLOCK;
    }
    pthread_mutex_unlock(&queue->lock);
    return run;
}

static void run_batch(td_store *store, td_session *session, td_run *leader, td_run_list *taken)
{
    td_write_queue *queue = &session->queue;
    td_batch batch;
    td_status opened = td_batch_open(&batch, store, session, take(queue, leader, taken)->job);
    if (opened != TD_OK) {
        leader->status = opened;
        return;
    }
    td_batch_add(&batch, leader);
    for (td_run *run = NULL;
         !leader->runs_alone && td_batch_has_room(&batch) && (run = take(queue, NULL, taken));) {
        if (run->wake || td_idempotency_try_hold(store, run->job, run->idempotency))
            td_batch_add(&batch, run);
    }
    td_batch_commit(&batch);
}

/* A write that must run again goes back to the front of the queue. */
static void lead(td_store *store, td_session *session, td_run *leader)
{
    td_write_queue *queue = &session->queue;
    td_run_list taken = TAILQ_HEAD_INITIALIZER(taken), to_call = TAILQ_HEAD_INITIALIZER(to_call);
    run_batch(store, session, leader, &taken);
    td_run *run = NULL;
    TAILQ_FOREACH(run, &taken, place)
        td_idempotency_release(store, run->wake ? NULL : run->idempotency);

    pthread_mutex_lock(&queue->lock);
    while ((run = TAILQ_LAST(&taken, td_run_list))) {
        TAILQ_REMOVE(&taken, run, place);
        run->runs_alone = run->status == TD_WOULD_BLOCK;
        run->state = run->runs_alone ? TD_RUN_WAITING : TD_RUN_OUTSIDE;
        if (run->runs_alone)
            TAILQ_INSERT_HEAD(&queue->waiting, run, place);
        else if (!run->wake)
            TAILQ_INSERT_HEAD(&to_call, run, place);
        if (run->wake) /* also if it waits again, since only then does it watch the clock */
            pthread_cond_signal(run->wake);
    }
    queue->has_leader = false;
    find_leader_and_unlock(queue);

    while ((run = TAILQ_FIRST(&to_call))) {
        TAILQ_REMOVE(&to_call, run, place);
        run->on_ready(run->context, run->status);
    }
}

/* Writes with a thread. */

/* Queues the write, and sleeps or leads until it is done. A nominee rejoins at the front. */
static td_status wait_or_lead(td_store *store, td_session *session, td_run *run)
{
    td_write_queue *queue = &session->queue;
    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&queue->lock);
    run->wake = &wake;
    run->state = TD_RUN_WAITING;
    if (queue->nominee == run)
        TAILQ_INSERT_HEAD(&queue->waiting, run, place);
    else
        TAILQ_INSERT_TAIL(&queue->waiting, run, place);
    queue->nominee = queue->nominee == run ? NULL : queue->nominee;

    while (run->state != TD_RUN_OUTSIDE) {
        if (run->state == TD_RUN_TAKEN) {
            pthread_cond_wait(&wake, &queue->lock);
        } else if (may_lead(queue, run)) {
            queue->has_leader = true;
            pthread_mutex_unlock(&queue->lock);
            lead(store, session, run);
            pthread_mutex_lock(&queue->lock);
        } else if (td_wait(&wake, &queue->lock, run->job) != TD_OK) {
            TAILQ_REMOVE(&queue->waiting, run, place);
            run->state = TD_RUN_OUTSIDE;
            run->status = run->job->error.code;
        }
    }
    run->wake = NULL;
    find_leader_and_unlock(queue);
    pthread_cond_destroy(&wake);
    return run->status;
}

td_status td_write_logged(td_store *store, td_session *session, td_run *run)
{
    if (run->job->nonblocking)
        return td_fail(&run->job->error, TD_WOULD_BLOCK, "a commit needs a worker");
    TD_TRY(td_save_uploads(store, run));
    return wait_or_lead(store, session, run);
}

/* Writes with a callback. */

bool td_can_submit(const td_program *program)
{
    for (size_t i = 0; i < program->step_count; i++) {
        const td_tensor *upload = td_step_upload(&program->steps[i]);
        if (upload && (!upload->buffer || td_tensor_bytes(upload) >= TD_SMALLEST_CHUNKED))
            return false;
    }
    return !program->references && program->call_count == 0 && program->discard_count == 0 &&
           td_program_writes(program);
}

/* The cached session may be stale. Its batch then fails, and each member looks it up again. */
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
