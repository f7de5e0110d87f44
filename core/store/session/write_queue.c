#include "core/store/session/write_queue.h"

#include "core/base/wait.h"
#include "core/store/log/checkpoint.h"
#include "core/store/log/load.h"
#include "core/store/log/record.h"
#include "core/store/session/idempotency.h"

#include <math.h>

enum {
    BATCH_START = TD_SEAL_BYTES + 1, /* the seal, and the tag of an inline payload */
    LARGEST_INLINE_BATCH = 1 << 20,
    LONGEST_BATCH_NS = 10000000, /* no more writes join after this, so that the first is answered */
};

typedef struct batch batch;

typedef struct td_write {
    td_commit_hook hook; /* first, so that its calls can find the rest */
    td_run *run;
    td_job *job; /* these two are the run's */
    td_idempotency *once;
    td_pending_blob *blobs[2]; /* saved before it queued, and in its batch */

    /* The leader's, once it is taken. */
    batch *batch;
    td_link link;
    td_record record;
    td_field reply;
    td_status status;
    struct td_write *earlier_follower;

    /* Guarded by the queue's lock. */
    TAILQ_ENTRY(td_write) place; /* in the queue, and then in its batch */
    bool taken;
    bool done;
    pthread_cond_t changed;
} td_write;

struct batch {
    td_store *store;
    td_session *session;
    td_job job; /* with no deadline, since it acts for all */
    td_link link;
    TAILQ_HEAD(, td_write) members;
    td_write *last_follower;
    td_block body;
    size_t size;
    td_pending_blob *body_blob;
    int64_t record_count;
    int64_t blob_bytes;
    int64_t replay_ns;
    td_status spoiled; /* why the contents no longer match the records; its error is the job's */
};

/* One write. */

static td_write write_of(td_run *run)
{
    return (td_write){
        .run = run, .job = run->job, .once = run->once, .changed = PTHREAD_COND_INITIALIZER};
}

static bool was_applied(const td_write *member)
{
    return member->status == TD_OK && !td_is_repeat(member->once);
}

static td_status finish_write(td_store *store, td_write *self)
{
    td_blobs_settle(store->db, self->job->budget, self->blobs[0], was_applied(self));
    td_blobs_settle(store->db, self->job->budget, self->blobs[1], was_applied(self));
    pthread_cond_destroy(&self->changed);
    return self->status;
}

static td_status plan_record(td_commit_hook *hook, td_execution *execution,
                             const td_outcome *outcome)
{
    td_write *self = (td_write *)hook;
    batch *group = self->batch;
    self->record = (td_record){&self->link, group->store->replica, self->blobs[0], &self->blobs[1]};
    TD_TRY(td_record_plan(&self->record, execution, outcome));
    hook->blobs = td_job_alloc(self->job, outcome->stored_count, sizeof(td_blob));
    if (!hook->blobs)
        return TD_OUT_OF_MEMORY;
    size_t needed = group->size + self->record.size;
    if (needed <= group->body.capacity)
        return TD_OK;
    return td_block_resize(&group->body, needed + group->size, &self->job->error);
}

static td_status write_record(td_commit_hook *hook, const td_outcome *outcome)
{
    td_write *self = (td_write *)hook;
    batch *group = self->batch;
    td_status status = td_record_write(&self->record, &group->session->contents, outcome,
                                       (uint8_t *)group->body.data + group->size, hook->blobs);
    if (status != TD_OK && self->job->irrevocable) {
        group->spoiled = status;
        group->job.error = self->job->error;
    }
    TD_TRY(status);
    group->record_count++;
    group->size += self->record.size;
    group->blob_bytes += self->record.blob_bytes;
    group->replay_ns += self->record.replay_ns;
    self->reply = td_idempotency_render(self->once);
    return TD_OK;
}

static td_status run_write(batch *group, td_write *self)
{
    self->batch = group;
    self->link = (td_link){group->link.db, self->job, group->link.held};
    self->hook = (td_commit_hook){plan_record, write_record};

    TD_TRY(td_idempotency_recall(group->store, &self->link, self->once));
    if (td_is_repeat(self->once))
        return TD_OK;
    return td_contents_run(&group->session->contents, self->job, self->run->program, INFINITY,
                           self->run->outcome, &self->hook);
}

/* Committing. */

static td_status claim_blobs(batch *group, const td_pending_blob *pending, int64_t number)
{
    for (; pending; pending = pending->next) {
        if (pending->used)
            TD_TRY(td_blob_claim(&group->link, group->store->replica, pending->blob.id,
                                 group->session->contents.id, number));
    }
    return TD_OK;
}

/* A large batch becomes a blob, and its row only says which. */
static td_status close_body(batch *group)
{
    td_encoder out = {group->body.data, TD_SEAL_BYTES};
    if (group->size <= LARGEST_INLINE_BATCH) {
        td_put_number(&out, TD_PAYLOAD_INLINE);
        return TD_OK;
    }
    td_buffer records = {.block.data = out.data + BATCH_START};
    TD_TRY(td_blob_save(&group->link, group->store->replica, &records,
                        (int64_t)(group->size - BATCH_START), &group->body_blob));
    group->body_blob->used = true;
    group->blob_bytes += group->body_blob->blob.size;
    td_put_blob(&out, group->body_blob->blob);
    group->size = out.size;
    return TD_OK;
}

/* The head moves only from where this replica last saw it, which fences out one that is stale. */
static td_status append(batch *group, td_head *head)
{
    const td_session *session = group->session;
    const td_contents *contents = &session->contents;
    TD_TRY(close_body(group));
    td_seal(group->body.data, group->size, contents->id, session->head.batches + 1);
    if (!group->link.held)
        TD_TRY(td_db_begin(&group->link, TD_CHANGE));
    td_statement advance = {TD_SQL_ADVANCE_HEAD,
                            {{contents->id},
                             {session->head.batches},
                             {contents->writes},
                             {(int64_t)contents->tensors.count},
                             {contents->bytes},
                             {contents->digest},
                             {(int64_t)group->size + group->blob_bytes},
                             {group->replay_ns},
                             {td_extend_chain(session->head.chain, group->body.data)}}};
    TD_TRY(td_fetch_head(&group->link, advance, head));
    if (head->id == 0)
        return td_no_such_session(session->key, &group->job.error);

    TD_TRY(td_db_run(
        &group->link,
        &(td_statement){
            TD_SQL_ADD_BATCH,
            {{contents->id}, {head->batches}, td_bytes_field(group->body.data, group->size)}}));
    TD_TRY(claim_blobs(group, group->body_blob, head->batches));
    for (const td_write *member = TAILQ_FIRST(&group->members); member;
         member = TAILQ_NEXT(member, place)) {
        if (!was_applied(member))
            continue;
        TD_TRY(claim_blobs(group, member->blobs[0], head->batches));
        TD_TRY(claim_blobs(group, member->blobs[1], head->batches));
        TD_TRY(td_idempotency_remember(&group->link, member->job->tenant, member->once,
                                       member->reply));
    }
    return TD_OK;
}

/* While the row was held, no request on any replica could put off the session's expiry. */
static void release_row(batch *group)
{
    const td_session *session = group->session;
    if (group->link.held && td_now_ns() >= session->touch_at_ns)
        (void)!td_db_run(&group->link,
                         &(td_statement){TD_SQL_TOUCH_SESSION, {{session->contents.id}}});
    (void)!td_db_end(&group->link, TD_OK); /* nothing rests on it */
}

static void commit(batch *group)
{
    td_session *session = group->session;
    if (group->size == BATCH_START && group->spoiled == TD_OK) {
        release_row(group);
        return;
    }
    td_head head;
    int64_t began_ns = td_now_ns();
    td_status status = group->spoiled != TD_OK ? group->spoiled : append(group, &head);
    status = td_db_end(&group->link, status);
    td_note_chore(session->activity, TD_COMMIT, began_ns, status);
    td_blobs_settle(group->link.db, group->job.budget, group->body_blob, status == TD_OK);
    if (status == TD_OK) {
        session->activity->committed_writes += group->record_count;
        td_session_set_head(session, &head);
        td_session_publish(session);
        td_consider_checkpoint(group->store, session);
        return;
    }

    /* Even a member's own error may have come from seeing writes that are now undone. */
    td_session_unload(session);
    for (td_write *member = TAILQ_FIRST(&group->members); member;
         member = TAILQ_NEXT(member, place)) {
        if (member->status == TD_OK && !was_applied(member))
            continue;
        bool surely_undone = status == TD_OUTCOME_UNKNOWN && member->status != TD_OK;
        member->job->error = group->job.error;
        member->status = surely_undone ? td_fail(&member->job->error, TD_STORE_UNAVAILABLE,
                                                 "the store failed before this write was applied")
                                       : status;
    }
}

/* Leading. */

static td_write *take_queued(batch *group)
{
    td_session *session = group->session;
    pthread_mutex_lock(&session->queue_lock);
    td_write *next = TAILQ_FIRST(&session->queue);
    if (next) {
        TAILQ_REMOVE(&session->queue, next, place);
        next->taken = true;
    }
    pthread_mutex_unlock(&session->queue_lock);
    return next;
}

static td_write *take_follower(batch *group, td_run *leader)
{
    td_run *run = leader->next_follower ? leader->next_follower(leader) : NULL;
    if (!run)
        return NULL;
    run->status = TD_WOULD_BLOCK;
    td_write *follower = td_job_alloc(run->job, 1, sizeof *follower);
    if (!follower || !td_idempotency_try_hold(group->store, run->job, run->once))
        return NULL;
    *follower = write_of(run);
    follower->earlier_follower = group->last_follower;
    group->last_follower = follower;
    return follower;
}

/*
 * A follower never looked its session up, and the leader's may have been deleted before it came. A
 * commit shows that it was not. So a follower with no record in one is sent to find out for itself.
 */
static void report_to_followers(const batch *group)
{
    for (td_write *self = group->last_follower; self; self = self->earlier_follower) {
        td_status status = finish_write(group->store, self);
        td_idempotency_release(group->store, self->once);
        bool is_final = (status == TD_OK && (self->record.size > 0 || td_is_repeat(self->once))) ||
                        status == TD_OUTCOME_UNKNOWN;
        self->run->status = is_final ? status : TD_WOULD_BLOCK;
        self->job->irrevocable &= is_final; /* whatever it did is undone */
    }
}

static td_status lock_row(td_session *session, td_link *link)
{
    td_head head;
    TD_TRY(td_db_begin(link, TD_CHANGE));
    td_status status =
        td_fetch_head(link, (td_statement){TD_SQL_LOCK_HEAD, {{session->contents.id}}}, &head);
    if (status == TD_OK)
        status = td_catch_up_to(session, link, &head);
    return status == TD_OK ? TD_OK : td_db_end(link, status);
}

/* A whole load is done first, so that it does not keep other replicas waiting for the row. */
static td_status catch_up(td_session *session, td_link *link)
{
    if (!session->loaded)
        TD_TRY(td_catch_up(session, link->db, link->job));
    if (!td_db_is_shared(link->db))
        return TD_OK;
    for (;;) {
        td_status status = lock_row(session, link);
        if (status != TD_STORE_BUSY)
            return status;
        TD_TRY(td_job_check(link->job));
    }
}

/* With the session locked. A failure to get ready is the leader's alone; the next will try for
 * itself. */
static void run_batch(batch *group, td_write *leader)
{
    td_link link = {group->store->db, leader->job};
    leader->status = td_block_new(leader->job->budget, 4096, &group->body, &leader->job->error);
    if (leader->status == TD_OK)
        leader->status = catch_up(group->session, &link);
    if (leader->status != TD_OK)
        return;

    group->link = (td_link){link.db, &group->job, link.held};
    int64_t closes_ns = td_now_ns() + LONGEST_BATCH_NS;
    for (td_write *next = leader; next;) {
        TAILQ_INSERT_TAIL(&group->members, next, place);
        next->status = run_write(group, next);
        bool has_room = group->spoiled == TD_OK && group->size < LARGEST_INLINE_BATCH / 2 &&
                        td_now_ns() < closes_ns;
        next = has_room ? take_queued(group) : NULL;
        if (has_room && !next)
            next = take_follower(group, leader->run);
    }
    commit(group);
}

static void lead(td_store *store, td_session *session, td_write *leader)
{
    batch group = {store, session, .size = BATCH_START};
    TAILQ_INIT(&group.members);
    td_job_init(&group.job, leader->job->tenant, leader->job->budget);
    leader->status = td_lock(&session->lock, true, leader->job);
    if (leader->status == TD_OK) {
        run_batch(&group, leader);
        pthread_rwlock_unlock(&session->lock);
    }
    td_block_free(&group.body);
    td_job_finish(&group.job);

    pthread_mutex_lock(&session->queue_lock);
    session->has_leader = false;
    if (!TAILQ_EMPTY(&session->queue))
        pthread_cond_signal(&TAILQ_FIRST(&session->queue)->changed);
    for (td_write *member = TAILQ_FIRST(&group.members); member;
         member = TAILQ_NEXT(member, place)) {
        member->done = true;
        pthread_cond_signal(&member->changed);
    }
    pthread_mutex_unlock(&session->queue_lock);
    report_to_followers(&group);
}

/* Waits until a leader has dealt with the write, or until it can lead; says which. */
static bool await_turn(td_session *session, td_write *self)
{
    td_status waited = TD_OK;
    pthread_mutex_lock(&session->queue_lock);
    TAILQ_INSERT_TAIL(&session->queue, self, place);
    while (!self->taken && session->has_leader && waited == TD_OK)
        waited = td_wait(&self->changed, &session->queue_lock, self->job);
    while (self->taken && !self->done)
        pthread_cond_wait(&self->changed, &session->queue_lock);

    bool leads = !self->taken && waited == TD_OK;
    if (!self->taken) {
        TAILQ_REMOVE(&session->queue, self, place);
        self->status = waited;
    }
    session->has_leader |= leads;
    pthread_mutex_unlock(&session->queue_lock);
    return leads;
}

/* An upload's bytes are known before its turn comes, so they are saved while others commit. */
static td_status stage_uploads(td_store *store, td_write *self)
{
    td_link link = {store->db, self->job};
    const td_program *program = self->run->program;
    for (size_t i = program->step_count; i-- > 0;) {
        const td_tensor *upload = td_step_upload(&program->steps[i]);
        if (upload && td_tensor_bytes(upload) >= TD_SMALLEST_BLOB)
            TD_TRY(td_blob_save(&link, store->replica, upload->buffer, td_tensor_bytes(upload),
                                &self->blobs[0]));
    }
    return TD_OK;
}

td_status td_write_logged(td_store *store, td_session *session, td_run *run)
{
    if (run->job->nonblocking)
        return td_fail(&run->job->error, TD_WOULD_BLOCK, "a commit needs a worker");
    td_write self = write_of(run);
    self.status = stage_uploads(store, &self);
    if (self.status == TD_OK) {
        td_pace_writer(store, session, run->job);
        if (await_turn(session, &self))
            lead(store, session, &self);
    }
    return finish_write(store, &self);
}
