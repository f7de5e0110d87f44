/* A sliding-window limit on the amount spent. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct td_rate_limit td_rate_limit;

/* NULL if memory runs out. Spending expires after `span_ns`, or up to a twelfth later. */
td_rate_limit *td_rate_limit_new(int64_t limit, int64_t span_ns);
void td_rate_limit_free(td_rate_limit *rate_limit);

int64_t td_rate_limit_limit(const td_rate_limit *rate_limit);

/* Returns false, and spends nothing, if less than `amount` is left. */
bool td_rate_limit_spend(td_rate_limit *rate_limit, int64_t amount, int64_t now_ns);
