/* A limit on how much is spent within any one span of time. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct td_rate_limit td_rate_limit;

/* NULL if memory runs out. What is spent comes back after `span_ns`, and at most a twelfth more. */
td_rate_limit *td_rate_limit_new(int64_t limit, int64_t span_ns);
void td_rate_limit_free(td_rate_limit *rate_limit);

int64_t td_rate_limit_limit(const td_rate_limit *rate_limit);

/* False, having spent nothing, if that much is not left. */
bool td_rate_limit_spend(td_rate_limit *rate_limit, int64_t amount, int64_t now_ns);
