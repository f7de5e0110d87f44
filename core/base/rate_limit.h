/* A limit on how much is spent within any one span of time. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct td_allowance td_allowance;

/* NULL if memory runs out. What is spent comes back after `span_ns`, and at most a twelfth more. */
td_allowance *td_allowance_new(int64_t limit, int64_t span_ns);
void td_allowance_free(td_allowance *allowance);

int64_t td_allowance_limit(const td_allowance *allowance);

/* False, having spent nothing, if that much is not left. */
bool td_allowance_spend(td_allowance *allowance, int64_t amount, int64_t now_ns);
