#include "core/base/rate_limit.h"

#include "core/base/checked.h"

#include <pthread.h>
#include <stdlib.h>

enum { PERIODS_IN_SPAN = 12, PERIODS = PERIODS_IN_SPAN + 1 };

struct td_allowance {
    int64_t limit;
    int64_t period_ns;

    pthread_mutex_t lock; /* guards the rest */
    int64_t period;
    int64_t spent[PERIODS]; /* a ring, by period */
};

td_allowance *td_allowance_new(int64_t limit, int64_t span_ns)
{
    td_allowance *allowance = malloc(sizeof *allowance);
    if (allowance)
        *allowance =
            (td_allowance){limit, td_ceil_div(span_ns, PERIODS_IN_SPAN), PTHREAD_MUTEX_INITIALIZER};
    return allowance;
}

void td_allowance_free(td_allowance *allowance)
{
    if (allowance)
        pthread_mutex_destroy(&allowance->lock);
    free(allowance);
}

int64_t td_allowance_limit(const td_allowance *allowance)
{
    return allowance->limit;
}

bool td_allowance_spend(td_allowance *allowance, int64_t amount, int64_t now_ns)
{
    int64_t period = now_ns / allowance->period_ns;
    pthread_mutex_lock(&allowance->lock);
    allowance->period = td_max(allowance->period, period - PERIODS);
    while (allowance->period < period)
        allowance->spent[++allowance->period % PERIODS] = 0;

    int64_t left = allowance->limit;
    for (int i = 0; i < PERIODS; i++)
        left -= allowance->spent[i];
    if (amount <= left)
        allowance->spent[allowance->period % PERIODS] += amount;
    pthread_mutex_unlock(&allowance->lock);
    return amount <= left;
}
