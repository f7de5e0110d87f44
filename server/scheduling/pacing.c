#include "server/scheduling/pacing.h"

#include "server/config/quantity.h"

#include <sched.h>

/* A stream is steady if, over a period, its requests are on average this close together. */
#define PERIOD (10 * TD_MILLISECOND)
#define LONGEST_GAP (TD_MILLISECOND / 10)

static _Thread_local struct {
    int64_t began_ns;
    int64_t requests;
    bool is_batched;
} pace;

/* Leaves alone a policy that the operator chose. A sandbox may refuse, which does no harm. */
static bool change_policy(int from, int to)
{
    return sched_getscheduler(0) == from &&
           sched_setscheduler(0, to, &(struct sched_param){0}) == 0;
}

void td_pacing_pause(void)
{
    if (pace.is_batched)
        change_policy(SCHED_BATCH, SCHED_OTHER);
    pace.is_batched = false;
    pace.requests = 0;
}

void td_pacing_note_request(td_workers *workers, int64_t now_ns)
{
    int64_t elapsed_ns = now_ns - pace.began_ns;
    pace.requests++;
    if (elapsed_ns < PERIOD)
        return;
    if (pace.requests * LONGEST_GAP < elapsed_ns || td_workers_measure(workers, NULL).running > 0)
        td_pacing_pause();
    else if (!pace.is_batched)
        pace.is_batched = change_policy(SCHED_OTHER, SCHED_BATCH);
    pace.began_ns = now_ns;
    pace.requests = 0;
}
