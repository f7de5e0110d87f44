#include "server/scheduling/maintenance.h"

#include "core/base/wait.h"
#include "server/config/quantity.h"

#include <pthread.h>
#include <stdlib.h>

#define WATCH_INTERVAL (20 * TD_MILLISECOND)
#define TIDY_INTERVAL TD_SECOND

struct td_housekeeper {
    td_service *service;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake;
    bool roused; /* since the last round began */
    bool dozing;
    bool stopping;
};

static bool workers_are_busy(const td_housekeeper *housekeeper)
{
    td_workload workload = td_workers_measure(housekeeper->service->workers, NULL);
    return workload.running + workload.waiting > 0;
}

/*
 * Waits for the next round, and returns false if there is none. Staying alert for one round after
 * each rousing spares a stream of short jobs the cost of a wake-up each.
 */
static bool rest(td_housekeeper *housekeeper, int64_t tidy_at_ns)
{
    bool busy = workers_are_busy(housekeeper);
    pthread_mutex_lock(&housekeeper->lock);
    housekeeper->dozing = !busy && !housekeeper->roused;
    housekeeper->roused = false;

    int64_t ns = housekeeper->dozing ? tidy_at_ns - td_now_ns() : WATCH_INTERVAL;
    if (!housekeeper->stopping) /* an early round does no harm */
        td_wait_at_most(&housekeeper->wake, &housekeeper->lock, ns);

    housekeeper->dozing = false;
    bool continuing = !housekeeper->stopping;
    pthread_mutex_unlock(&housekeeper->lock);
    return continuing;
}

static void *keep_house(void *context)
{
    td_housekeeper *housekeeper = context;
    int64_t tidy_at_ns = td_now_ns() + TIDY_INTERVAL;
    while (rest(housekeeper, tidy_at_ns)) {
        td_peers_sweep(housekeeper->service->peers);
        td_workers_flush_stopped(housekeeper->service->workers);
        if (td_now_ns() >= tidy_at_ns) {
            td_peers_patrol(housekeeper->service->peers);
            td_service_tidy(housekeeper->service);
            tidy_at_ns = td_now_ns() + TIDY_INTERVAL;
        }
    }
    return NULL;
}

td_housekeeper *td_housekeeper_start(td_service *service)
{
    td_housekeeper *housekeeper = malloc(sizeof *housekeeper);
    if (!housekeeper)
        return NULL;
    *housekeeper = (td_housekeeper){.service = service};
    pthread_mutex_init(&housekeeper->lock, NULL);
    pthread_cond_init(&housekeeper->wake, NULL);

    if (pthread_create(&housekeeper->thread, NULL, keep_house, housekeeper) == 0)
        return housekeeper;
    td_housekeeper_free(housekeeper);
    return NULL;
}

void td_housekeeper_rouse(td_housekeeper *housekeeper)
{
    pthread_mutex_lock(&housekeeper->lock);
    housekeeper->roused = true;
    if (housekeeper->dozing)
        pthread_cond_signal(&housekeeper->wake);
    pthread_mutex_unlock(&housekeeper->lock);
}

void td_housekeeper_stop(td_housekeeper *housekeeper)
{
    pthread_mutex_lock(&housekeeper->lock);
    housekeeper->stopping = true;
    pthread_cond_signal(&housekeeper->wake);
    pthread_mutex_unlock(&housekeeper->lock);
    pthread_join(housekeeper->thread, NULL);
}

void td_housekeeper_free(td_housekeeper *housekeeper)
{
    pthread_cond_destroy(&housekeeper->wake);
    pthread_mutex_destroy(&housekeeper->lock);
    free(housekeeper);
}
