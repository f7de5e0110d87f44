/*
 * A piece of work is on one list at a time. It waits in its lane's backlog until the lane has a
 * free slot, then among its tenant's `ready` until a worker takes it, and then it is `running`. It
 * holds the slot from the second of these until it is done.
 */
#include "server/scheduling/fair_queue.h"

#include "core/base/checked.h"
#include "core/base/name.h"
#include "core/base/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LANE_SLOTS = 32, LANES_TO_FILL_QUEUE = 4 };

/* A tenant's part. */
typedef struct share {
    const char *tenant; /* first, for the table; a tenant's name outlasts the lineup */
    td_workload workload;
    int workers;
    td_work_list ready;
    TAILQ_ENTRY(share) link; /* while any is ready */
} share;

/* Exists while it has work. */
typedef struct td_session_queue {
    const char *name; /* first, for the table */
    share *share;
    int slots;
    int64_t load; /* work in slots and in the backlog */
    td_work_list backlog;
    char text[];
} td_session_queue;

struct td_fair_queue {
    int64_t max_queue;
    bool has_several_tenants;
    td_table shares;
    td_table lanes;
    TAILQ_HEAD(, share) ready;
    td_work_list running;
    td_workload workload;
    int workers;
};

td_fair_queue *td_fair_queue_new(int64_t max_queue, bool has_several_tenants)
{
    td_fair_queue *lineup = malloc(sizeof *lineup);
    if (lineup) {
        *lineup = (td_fair_queue){max_queue, has_several_tenants};
        TAILQ_INIT(&lineup->ready);
        TAILQ_INIT(&lineup->running);
    }
    return lineup;
}

void td_fair_queue_free(td_fair_queue *lineup)
{
    if (lineup)
        td_table_clear(&lineup->shares, free);
    free(lineup);
}

static void count(td_fair_queue *lineup, const td_work *work, int waiting, int running)
{
    td_workload *totals[] = {&lineup->workload, &work->lane->share->workload};
    for (size_t i = 0; i < TD_COUNT_OF(totals); i++) {
        totals[i]->waiting += waiting;
        totals[i]->running += running;
    }
}

td_workload td_fair_queue_measure(const td_fair_queue *lineup, const char *tenant)
{
    const share *own = tenant ? td_table_find(&lineup->shares, tenant) : NULL;
    return !tenant ? lineup->workload : own ? own->workload : (td_workload){0};
}

/* Slots. */

static void take_slot(td_fair_queue *lineup, td_work *work)
{
    share *own = work->lane->share;
    if (TAILQ_EMPTY(&own->ready))
        TAILQ_INSERT_TAIL(&lineup->ready, own, link);
    TAILQ_INSERT_TAIL(&own->ready, work, link);
}

/* The lane's next joins the back of the ready work: that is how lanes take turns. */
static void leave_slot(td_fair_queue *lineup, td_session_queue *lane)
{
    td_work *next = TAILQ_FIRST(&lane->backlog);
    if (next) {
        TAILQ_REMOVE(&lane->backlog, next, link);
        take_slot(lineup, next);
    }
    if (--lane->load == 0) {
        td_table_remove(&lineup->lanes, lane);
        free(lane);
    }
}

/* Arriving. */

/* Takes over `entry`, and gives it back or NULL. */
static void *added(td_table *table, void *entry, td_error *error)
{
    if (td_table_add(table, entry, error) == TD_OK)
        return entry;
    free(entry);
    return NULL;
}

static share *open_share(td_fair_queue *lineup, td_job *job)
{
    share *own = td_table_find(&lineup->shares, job->tenant);
    if (own || !(own = calloc(1, sizeof *own)))
        return own;
    own->tenant = job->tenant;
    TAILQ_INIT(&own->ready);
    return added(&lineup->shares, own, &job->error);
}

static td_session_queue *open_lane(td_fair_queue *lineup, share *own, const td_work *work)
{
    char name[2 * TD_MAX_NAME_BYTES + 4]; /* no name is empty, or holds a line break */
    char *end = stpcpy(stpcpy(name, own->tenant), "\n");
    end = stpcpy(stpcpy(end, work->session ? work->session : ""), work->is_small_write ? "\n" : "");
    size_t size = (size_t)(end - name) + 1;

    td_session_queue *lane = td_table_find(&lineup->lanes, name);
    if (lane || !(lane = calloc(1, sizeof *lane + size)))
        return lane;
    lane->name = memcpy(lane->text, name, size);
    lane->share = own;
    lane->slots = work->is_small_write ? 1 : LANE_SLOTS;
    TAILQ_INIT(&lane->backlog);
    return added(&lineup->lanes, lane, &work->job->error);
}

static td_status check_room(const td_fair_queue *lineup, const share *own, td_error *error)
{
    int64_t room = lineup->max_queue - lineup->workload.waiting;
    if (room <= 0)
        return td_fail(error, TD_OVERLOADED,
                       "the queue is full: --max-queue is %" PRId64 " requests", lineup->max_queue);
    if (lineup->has_several_tenants && own->workload.waiting >= room)
        return td_fail(error, TD_OVERLOADED,
                       "this tenant's waiting requests fill its share of --max-queue");
    return TD_OK;
}

td_status td_fair_queue_add(td_fair_queue *lineup, td_work *work)
{
    td_error *error = &work->job->error;
    share *own = open_share(lineup, work->job);
    if (own)
        TD_TRY(check_room(lineup, own, error));
    td_session_queue *lane = own ? open_lane(lineup, own, work) : NULL;
    if (!lane)
        return td_fail(error, TD_OUT_OF_MEMORY, "the system has no memory to queue this request");
    int64_t most = td_ceil_div(lineup->max_queue, LANES_TO_FILL_QUEUE);
    if (lane->load >= lane->slots + most)
        return td_fail(error, TD_OVERLOADED,
                       "%" PRId64 " requests %s are waiting, which is their share of --max-queue",
                       most, work->session ? "on this session" : "with no session");

    work->lane = lane;
    STAILQ_INIT(&work->followers);
    count(lineup, work, 1, 0);
    if (lane->load++ < lane->slots)
        take_slot(lineup, work);
    else
        TAILQ_INSERT_TAIL(&lane->backlog, work, link);
    return TD_OK;
}

/* Running. */

/* The tenant with work ready and the fewest workers, if it may have another. */
static share *next_share(const td_fair_queue *lineup)
{
    share *best = TAILQ_FIRST(&lineup->ready);
    for (share *other = best; other; other = TAILQ_NEXT(other, link))
        best = other->workers < best->workers ? other : best;
    return best && best->workers < TD_MAX_WORKERS - lineup->workers ? best : NULL;
}

bool td_fair_queue_has_next(const td_fair_queue *lineup)
{
    return next_share(lineup) != NULL;
}

static td_work *start_first(td_fair_queue *lineup, td_work_list *from)
{
    td_work *work = TAILQ_FIRST(from);
    TAILQ_REMOVE(from, work, link);
    TAILQ_INSERT_TAIL(&lineup->running, work, link);
    count(lineup, work, -1, 1);
    return work;
}

td_work *td_fair_queue_take(td_fair_queue *lineup)
{
    share *own = next_share(lineup);
    if (!own)
        return NULL;
    td_work *work = start_first(lineup, &own->ready);
    own->workers++;
    lineup->workers++;
    TAILQ_REMOVE(&lineup->ready, own, link);
    if (!TAILQ_EMPTY(&own->ready))
        TAILQ_INSERT_TAIL(&lineup->ready, own, link);
    return work;
}

td_work *td_fair_queue_take_follower(td_fair_queue *lineup, td_work *leader)
{
    if (TAILQ_EMPTY(&leader->lane->backlog))
        return NULL;
    td_work *follower = start_first(lineup, &leader->lane->backlog);
    leader->lane->load--;
    STAILQ_INSERT_TAIL(&leader->followers, follower, follower_link);
    return follower;
}

static void stop_running(td_fair_queue *lineup, td_work *work)
{
    TAILQ_REMOVE(&lineup->running, work, link);
    count(lineup, work, 0, -1);
}

void td_fair_queue_finish(td_fair_queue *lineup, td_work *work)
{
    td_work *follower = NULL;
    STAILQ_FOREACH(follower, &work->followers, follower_link)
        stop_running(lineup, follower);
    stop_running(lineup, work);
    work->lane->share->workers--;
    lineup->workers--;
    leave_slot(lineup, work->lane);
}

/* Stopping. */

static void move_stopped(td_work_list *from, td_work_list *to)
{
    for (td_work *work = TAILQ_FIRST(from), *next = NULL; work; work = next) {
        next = TAILQ_NEXT(work, link);
        if (td_job_should_stop(work->job)) {
            TAILQ_REMOVE(from, work, link);
            TAILQ_INSERT_TAIL(to, work, link);
        }
    }
}

static void move_stopped_backlog(void *lane, void *to)
{
    move_stopped(&((td_session_queue *)lane)->backlog, to);
}

void td_fair_queue_withdraw_stopped(td_fair_queue *lineup, td_work_list *stopped)
{
    td_work *work = NULL;
    td_table_visit(&lineup->lanes, move_stopped_backlog, stopped);
    TAILQ_FOREACH(work, stopped, link) {
        count(lineup, work, -1, 0);
        work->lane->load--; /* never to 0, since a lane with a backlog has full slots */
    }

    td_work_list slotted = TAILQ_HEAD_INITIALIZER(slotted);
    for (share *own = TAILQ_FIRST(&lineup->ready), *next = NULL; own; own = next) {
        next = TAILQ_NEXT(own, link);
        move_stopped(&own->ready, &slotted);
        if (TAILQ_EMPTY(&own->ready))
            TAILQ_REMOVE(&lineup->ready, own, link);
    }
    TAILQ_FOREACH(work, &slotted, link) {
        count(lineup, work, -1, 0);
        leave_slot(lineup, work->lane);
    }
    TAILQ_CONCAT(stopped, &slotted, link);
}

void td_fair_queue_cancel_running(td_fair_queue *lineup)
{
    td_work *work = NULL;
    TAILQ_FOREACH(work, &lineup->running, link)
        td_job_cancel(work->job);
}
