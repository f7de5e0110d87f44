#include "server/scheduling/maintenance.h"

#include "core/base/wait.h"
#include "server/config/quantity.h"

#include <pthread.h>
#include <stdlib.h>

#define WATCH_INTERVAL (20 * TD_MILLISECOND)
#define TIDY_INTERVAL TD_SECOND_NS

struct td_maintenance {
    td_service *service;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake;
    bool woken; /* td_maintenance_wake was called since the last wait began */
    bool idle;
    bool stopping;
};

static bool workers_are_busy(const td_maintenance *maintenance)
{
    td_workload workload = td_workers_measure(maintenance->service->workers, NULL);
    return workload.running + workload.waiting > 0;
}

/*
 * Waits for the next round; returns false when stopping. Keeping the short interval for one round
 * after each wake-up saves a stream of short jobs from signalling the thread for each.
 */
static bool await_round(td_maintenance *maintenance, int64_t tidy_at_ns)
{
    bool busy = workers_are_busy(maintenance);
    pthread_mutex_lock(&maintenance->lock);
    maintenance->idle = !busy && !maintenance->woken;
    maintenance->woken = false;

    int64_t ns = maintenance->idle ? tidy_at_ns - td_now_ns() : WATCH_INTERVAL;
    if (!maintenance->stopping) /* an early round does no harm */
        td_wait_at_most(&maintenance->wake, &maintenance->lock, ns);

    maintenance->idle = false;
    bool continuing = !maintenance->stopping;
    pthread_mutex_unlock(&maintenance->lock);
    return continuing;
}

static void *run_maintenance(void *context)
{
    td_maintenance *maintenance = context;
    int64_t tidy_at_ns = td_now_ns() + TIDY_INTERVAL;
    while (await_round(maintenance, tidy_at_ns)) {
        td_connections_poll_hangups(maintenance->service->connections);
        td_workers_flush_stopped(maintenance->service->workers);
        if (td_now_ns() >= tidy_at_ns) {
            td_connections_drop_slow(maintenance->service->connections);
            td_service_tidy(maintenance->service);
            tidy_at_ns = td_now_ns() + TIDY_INTERVAL;
        }
    }
    return NULL;
}

td_maintenance *td_maintenance_start(td_service *service)
{
    td_maintenance *maintenance = malloc(sizeof *maintenance);
    if (!maintenance)
        return NULL;
    *maintenance = (td_maintenance){.service = service};
    pthread_mutex_init(&maintenance->lock, NULL);
    pthread_cond_init(&maintenance->wake, NULL);

    if (pthread_create(&maintenance->thread, NULL, run_maintenance, maintenance) == 0)
        return maintenance;
    td_maintenance_free(maintenance);
    return NULL;
}

void td_maintenance_wake(td_maintenance *maintenance)
{
    pthread_mutex_lock(&maintenance->lock);
    maintenance->woken = true;
    if (maintenance->idle)
        pthread_cond_signal(&maintenance->wake);
    pthread_mutex_unlock(&maintenance->lock);
}

void td_maintenance_stop(td_maintenance *maintenance)
{
    pthread_mutex_lock(&maintenance->lock);
    maintenance->stopping = true;
    pthread_cond_signal(&maintenance->wake);
    pthread_mutex_unlock(&maintenance->lock);
    pthread_join(maintenance->thread, NULL);
}

void td_maintenance_free(td_maintenance *maintenance)
{
    pthread_cond_destroy(&maintenance->wake);
    pthread_mutex_destroy(&maintenance->lock);
    free(maintenance);
}
