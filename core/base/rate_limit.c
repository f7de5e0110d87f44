#include "core/base/rate_limit.h"

#include "core/base/checked.h"

#include <pthread.h>
#include <stdlib.h>

enum { PERIODS_IN_SPAN = 12, PERIODS = PERIODS_IN_SPAN + 1 };

struct td_rate_limit {
    int64_t limit;
    int64_t period_ns;

    pthread_mutex_t lock; /* guards the rest */
    int64_t period;
    int64_t spent[PERIODS]; /* a ring buffer, indexed by period */
};

td_rate_limit *td_rate_limit_new(int64_t limit, int64_t span_ns)
{
    td_rate_limit *rate_limit = malloc(sizeof *rate_limit);
    if (rate_limit)
        *rate_limit = (td_rate_limit){limit, td_ceil_div(span_ns, PERIODS_IN_SPAN),
                                      PTHREAD_MUTEX_INITIALIZER};
    return rate_limit;
}

void td_rate_limit_free(td_rate_limit *rate_limit)
{
    if (rate_limit)
        pthread_mutex_destroy(&rate_limit->lock);
    free(rate_limit);
}

int64_t td_rate_limit_limit(const td_rate_limit *rate_limit)
{
    return rate_limit->limit;
}

bool td_rate_limit_spend(td_rate_limit *rate_limit, int64_t amount, int64_t now_ns)
{
    int64_t period = now_ns / rate_limit->period_ns;
    pthread_mutex_lock(&rate_limit->lock);
    rate_limit->period = td_max(rate_limit->period, period - PERIODS);
    while (rate_limit->period < period)
        rate_limit->spent[++rate_limit->period % PERIODS] = 0;

    int64_t left = rate_limit->limit;
    for (int i = 0; i < PERIODS; i++)
        left -= rate_limit->spent[i];
    if (amount <= left)
        rate_limit->spent[rate_limit->period % PERIODS] += amount;
    pthread_mutex_unlock(&rate_limit->lock);
    return amount <= left;
}
