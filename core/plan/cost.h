/* Estimates of work, in additions of cached elements. They decide where a request runs. */
#pragma once

#include "core/plan/plan.h"

enum { TD_COST_OF_A_NS = 4 };

/* The worst-case cost of one element of a map. */
int64_t td_cost_of_function(td_fn fn, td_dtype dtype);

/* `in_place` says that an update can write to its base's buffer. */
double td_cost_of_item(const td_graph *graph, const td_plan_item *item, bool in_place);
