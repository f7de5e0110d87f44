#include "core/base/checked.h"
#include "core/base/wait.h"
#include "core/store/db/driver.h"

#define MILLISECOND_NS INT64_C(1000000)

/* A new waiter may overtake those that have waited less than this, saving a thread switch. */
#define FAIR_AFTER_NS (5 * MILLISECOND_NS)

#define LONGEST_IDLE_NS (5000 * MILLISECOND_NS)
#define CEILING_LASTS_NS (5000 * MILLISECOND_NS)

/* After a refusal, retry this often; and with only one connection open, give up after this long. */
#define REOPEN_EVERY_NS (200 * MILLISECOND_NS)
#define REOPEN_FOR_NS (3000 * MILLISECOND_NS)

typedef struct td_waiter {
    td_purpose purpose;
    int64_t since_ns;
    pthread_cond_t turn_came;
    TAILQ_ENTRY(td_waiter) link;
} td_waiter;

typedef struct td_db_connection_list connection_list;

void td_db_pool_init(td_db *db)
{
    pthread_mutex_init(&db->pool.lock, NULL);
    TAILQ_INIT(&db->pool.waiters);
    db->pool.share = TD_MOST_CONNECTIONS;
}

/* Call without the pool's lock. */
static void close_all(connection_list *list)
{
    for (td_db_connection *connection = LIST_FIRST(list), *next; connection; connection = next) {
        next = LIST_NEXT(connection, link);
        pthread_mutex_lock(&connection->in_use); /* wait for any keep-alive that is using it */
        pthread_mutex_unlock(&connection->in_use);
        pthread_mutex_destroy(&connection->in_use);
        connection->db->driver->disconnect(connection);
    }
}

void td_db_pool_close(td_db *db)
{
    close_all(&db->pool.all);
    pthread_mutex_destroy(&db->pool.lock);
}

/* Limits. The functions from here to td_db_pool_take need the pool's lock held. */

static int limit_of(const td_db_pool *pool)
{
    bool is_lowered = pool->ceiling < pool->share && td_now_ns() < pool->ceiling_ends_ns;
    return is_lowered ? pool->ceiling : pool->share;
}

/* How many of `count` connections are left for a purpose, given that one is kept for the lease. */
static int left_of(const td_db *db, int count, td_purpose purpose)
{
    const int *taken = db->pool.taken;
    return count - taken[TD_TO_READ] - taken[TD_TO_WRITE] -
           (db->is_shared && purpose != TD_FOR_LEASE);
}

/* Readers and writers may each take only two thirds of the limit, so neither starves the other. */
static bool has_room(const td_db *db, td_purpose purpose)
{
    const td_db_pool *pool = &db->pool;
    int taken = pool->taken[purpose];
    if (taken == pool->most[purpose])
        return false;
    int limit = limit_of(pool);
    return purpose == TD_FOR_LEASE ||
           (left_of(db, limit, purpose) > 0 && taken < td_max(1, (limit - 1) * 2 / 3));
}

static td_waiter *next_in_line(const td_db *db)
{
    td_waiter *waiter = TAILQ_FIRST(&db->pool.waiters);
    while (waiter && !has_room(db, waiter->purpose))
        waiter = TAILQ_NEXT(waiter, link);
    return waiter;
}

static void wake_next(const td_db *db)
{
    td_waiter *next = next_in_line(db);
    if (next)
        pthread_cond_signal(&next->turn_came);
}

static bool may_go(const td_db *db, const td_waiter *self)
{
    if (!has_room(db, self->purpose))
        return false;
    const td_waiter *next = next_in_line(db);
    return next == self || self->purpose == TD_FOR_LEASE ||
           td_now_ns() - next->since_ns < FAIR_AFTER_NS;
}

/* Opening. */

/* The lease opens a connection only if it lost its own, and may then exceed the limit. */
static bool may_open(const td_db_pool *pool, td_purpose purpose)
{
    bool must_pause = pool->open > 0 && td_now_ns() < pool->may_open_at_ns;
    return !pool->is_opening && !must_pause &&
           (pool->open < limit_of(pool) || purpose == TD_FOR_LEASE);
}

/* Releases the pool's lock while it connects. */
static td_status open_one(td_db *db, td_purpose purpose, td_error *error)
{
    td_db_pool *pool = &db->pool;
    td_db_connection *made = NULL;
    bool is_extra = pool->open >= TD_FEWEST_CONNECTIONS;
    pool->is_opening = true;
    pthread_mutex_unlock(&pool->lock);
    td_status status = db->driver->connect(db, is_extra, &made, error);
    pthread_mutex_lock(&pool->lock);
    pool->is_opening = false;
    TD_TRY(status);

    made->in_use = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    made->purpose = purpose;
    made->idle_since_ns = td_now_ns();
    LIST_INSERT_HEAD(&pool->all, made, link);
    pool->open++;
    pool->failure_began_ns = 0;
    return TD_OK;
}

/* A refusal affects the whole pool: it lowers the limit, or is recorded for every waiter. */
static void grow_shared(td_db *db)
{
    td_db_pool *pool = &db->pool;
    int64_t began_ns = td_now_ns();
    td_error error;
    if (open_one(db, TD_TO_READ, &error) == TD_OK)
        return;
    pool->may_open_at_ns = td_now_ns() + REOPEN_EVERY_NS;
    if (pool->open >= TD_FEWEST_CONNECTIONS) {
        pool->ceiling = (int)td_max(TD_FEWEST_CONNECTIONS, pool->open * 3 / 4);
        pool->ceiling_ends_ns = td_now_ns() + CEILING_LASTS_NS;
        return;
    }
    pool->failure = error;
    pool->failure_began_ns = began_ns;
    for (td_waiter *waiter = TAILQ_FIRST(&pool->waiters); waiter; waiter = TAILQ_NEXT(waiter, link))
        pthread_cond_signal(&waiter->turn_came);
}

/* While one connection is open the server is probably up, so waiters keep trying for longer. */
static bool should_give_up(const td_db_pool *pool, const td_waiter *self)
{
    return pool->failure_began_ns >= self->since_ns + (pool->open > 0 ? REOPEN_FOR_NS : 0);
}

/* Taking. */

/* SQLite's writer sticks to one connection, since another's commit would empty its page cache. */
static td_db_connection *find_idle(const td_db *db, td_purpose purpose)
{
    if (db->is_shared && left_of(db, db->pool.open, purpose) <= 0)
        return NULL;
    td_db_connection *found = LIST_FIRST(&db->pool.all);
    while (found && (found->taken || (!db->is_shared && found->purpose != purpose)))
        found = LIST_NEXT(found, link);
    return found;
}

static td_status wait_for_idle(td_db *db, td_job *job, td_waiter *self,
                               td_db_connection **connection)
{
    td_db_pool *pool = &db->pool;
    for (;;) {
        bool is_my_turn = may_go(db, self);
        *connection = is_my_turn ? find_idle(db, self->purpose) : NULL;
        if (*connection)
            return TD_OK;
        if (should_give_up(pool, self)) {
            job->error = pool->failure;
            return pool->failure.code;
        }
        if (!is_my_turn || !may_open(pool, self->purpose)) {
            TD_TRY(td_wait(&self->turn_came, &pool->lock, job));
            continue;
        }

        /* Opening may be slow, so leave the queue meanwhile, and let later waiters go. */
        TAILQ_REMOVE(&pool->waiters, self, link);
        wake_next(db);
        td_status status = db->is_shared ? TD_OK : open_one(db, self->purpose, &job->error);
        if (db->is_shared)
            grow_shared(db);
        TAILQ_INSERT_HEAD(&pool->waiters, self, link);
        TD_TRY(status);
    }
}

td_status td_db_pool_take(td_db *db, td_job *job, td_purpose purpose, td_db_connection **connection)
{
    td_db_pool *pool = &db->pool;
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "the store needs a worker");
    for (;;) {
        td_waiter self = {pool->most[purpose] > 0 ? purpose : TD_TO_WRITE, td_now_ns(),
                          PTHREAD_COND_INITIALIZER};
        pthread_mutex_lock(&pool->lock);
        TAILQ_INSERT_TAIL(&pool->waiters, &self, link);
        td_status status = wait_for_idle(db, job, &self, connection);
        TAILQ_REMOVE(&pool->waiters, &self, link);
        if (*connection) {
            (*connection)->taken = true;
            (*connection)->purpose = self.purpose;
            pool->taken[self.purpose]++;
        }
        wake_next(db);
        pthread_mutex_unlock(&pool->lock);
        pthread_cond_destroy(&self.turn_came);
        if (!*connection)
            return status;

        if (!(*connection)->broken && (!db->driver->is_alive || db->driver->is_alive(*connection)))
            return TD_OK;
        (*connection)->broken = true;
        td_db_pool_return(*connection);
    }
}

/* Giving back. */

/* These two need the lock held. The last idle connection is reserved for the lease. */
static bool can_spare_one(const td_db *db, int kept)
{
    return db->pool.open > kept && left_of(db, db->pool.open, TD_TO_READ) > 0;
}

static void retire(td_db_pool *pool, td_db_connection *connection, connection_list *retired)
{
    LIST_REMOVE(connection, link);
    LIST_INSERT_HEAD(retired, connection, link);
    if (--pool->open == 0) /* any refusal was part of an outage, not a limit */
        pool->ceiling_ends_ns = 0;
}

void td_db_pool_return(td_db_connection *connection)
{
    td_db *db = connection->db;
    td_db_pool *pool = &db->pool;
    connection_list retired = {0};
    pthread_mutex_lock(&pool->lock);
    pool->taken[connection->purpose]--;
    connection->taken = false;
    connection->idle_since_ns = td_now_ns();
    for (td_db_connection *other = LIST_FIRST(&pool->all); other && connection->found_read_only;
         other = LIST_NEXT(other, link))
        other->broken = true;
    if (connection->broken || can_spare_one(db, limit_of(pool))) {
        retire(pool, connection, &retired);
    } else {
        LIST_REMOVE(connection, link);
        LIST_INSERT_HEAD(&pool->all, connection, link);
    }
    wake_next(db);
    pthread_mutex_unlock(&pool->lock);
    close_all(&retired);
}

/* Upkeep. */

static void close_idle(td_db *db)
{
    td_db_pool *pool = &db->pool;
    connection_list retired = {0};
    pthread_mutex_lock(&pool->lock);
    for (td_db_connection *connection = LIST_FIRST(&pool->all), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->taken)
            continue;
        bool is_stale = td_now_ns() - connection->idle_since_ns > LONGEST_IDLE_NS;
        int kept = is_stale ? TD_FEWEST_CONNECTIONS : limit_of(pool);
        if (connection->broken || can_spare_one(db, kept) || !db->driver->is_alive(connection))
            retire(pool, connection, &retired);
    }
    pthread_mutex_unlock(&pool->lock);
    close_all(&retired);
}

static void set_share(td_db *db, int share)
{
    td_db_pool *pool = &db->pool;
    pthread_mutex_lock(&pool->lock);
    pool->share = share;
    pthread_mutex_unlock(&pool->lock);
    if (!db->has_started || share == pool->reported_share)
        return;
    pool->reported_share = share;
    if (share < TD_MOST_CONNECTIONS)
        td_logger_write(
            db->logger, TD_STORE_WARNING,
            "this replica keeps to %d connections, and queues requests for them, so that the "
            "replicas do not open too many connections for the database's limit",
            share);
}

td_status td_db_maintain(td_db *db, int64_t share, td_error *error)
{
    td_db_pool *pool = &db->pool;
    set_share(db, (int)td_max(TD_FEWEST_CONNECTIONS, td_min(share, TD_MOST_CONNECTIONS)));
    close_idle(db);

    pthread_mutex_lock(&pool->lock);
    if (pool->open < TD_FEWEST_CONNECTIONS && may_open(pool, TD_TO_READ))
        grow_shared(db);
    bool is_short = pool->open < TD_FEWEST_CONNECTIONS && pool->failure_began_ns > 0;
    if (is_short)
        *error = pool->failure;
    else
        db->has_started = true;
    wake_next(db);
    pthread_mutex_unlock(&pool->lock);
    return is_short ? error->code : TD_OK;
}

void td_db_keep_alive(td_db *db)
{
    td_db_connection *quiet[TD_MOST_CONNECTIONS];
    int count = 0;
    if (!db->is_shared)
        return;
    pthread_mutex_lock(&db->pool.lock);
    for (td_db_connection *connection = LIST_FIRST(&db->pool.all); connection;
         connection = LIST_NEXT(connection, link)) {
        if (connection->taken && pthread_mutex_trylock(&connection->in_use) == 0)
            quiet[count++] = connection;
    }
    pthread_mutex_unlock(&db->pool.lock);

    for (int i = 0; i < count; i++) {
        db->driver->keep_alive(quiet[i]);
        pthread_mutex_unlock(&quiet[i]->in_use);
    }
}
