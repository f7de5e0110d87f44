/* The server's metrics, in Prometheus's text format. No label holds a client's text. */
#pragma once

#include "core/run/program.h"

#include <stdio.h>

#define TD_METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct td_metrics td_metrics;
struct td_route;
struct td_service;

/* NULL if memory runs out. */
td_metrics *td_metrics_new(void);
void td_metrics_free(td_metrics *metrics);

/* These are thread-safe. `route` is NULL for a request that found none. */
void td_metrics_note_request(td_metrics *metrics, const struct td_route *route, int http_status,
                             td_status status, int64_t elapsed_ns);
void td_metrics_note_program(td_metrics *metrics, const td_program *program);
void td_metrics_note_reload(td_metrics *metrics, bool succeeded);

void td_metrics_print(FILE *out, struct td_service *service);
