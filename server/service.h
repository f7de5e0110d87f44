/* The state that all requests share, and whether the server accepts new ones. */
#pragma once

#include "core/store/store.h"
#include "server/auth/tenants.h"
#include "server/http/connections.h"
#include "server/observability/metrics.h"
#include "server/scheduling/workers.h"

#include <stdatomic.h>

typedef enum td_service_phase {
    TD_SERVING,
    TD_LEAVING,  /* /readyz fails, but requests are still served */
    TD_DRAINING, /* refuses new requests */
} td_service_phase;

typedef struct td_service {
    const td_settings *settings;
    int max_connections; /* --max-connections, or fewer if the open-file limit is lower */
    td_heap *heap;
    td_tenants *tenants;

    /* Lets a full server report and free memory, and answer a write that it has committed. */
    td_heap *reserve_heap;
    td_budget *reserve;

    td_devices devices;
    td_store *store;
    td_workers *workers;
    td_connections *connections;
    td_metrics *metrics;

    /* For making request ids. */
    uint64_t secret;
    _Atomic uint64_t ids_made;

    _Atomic td_service_phase phase;
    atomic_int in_flight;   /* requests admitted and not yet answered in full */
    atomic_bool has_worked; /* a request has ended since the last malloc_trim */
    int64_t trim_at_ns;
} td_service;

/* Borrows `settings`. Call td_service_close whether or not this fails. */
TD_MUST_CHECK td_status td_service_open(td_service *service, const td_settings *settings,
                                        td_error *error);
void td_service_close(td_service *service);

/* TD_OVERLOADED once the service is past `latest`. */
TD_MUST_CHECK td_status td_service_check_phase(const td_service *service, td_service_phase latest,
                                               td_error *error);

/* Counts a request as in flight until td_service_leave, or refuses it. */
TD_MUST_CHECK td_status td_service_enter(td_service *service, td_tenant *tenant, td_error *error);
void td_service_leave(td_service *service, td_tenant *tenant);

/* Reads --tokens-file again, if there is one, and logs how that went. */
void td_service_reload(td_service *service);

/* Returns long-idle memory to the system. */
void td_service_tidy(td_service *service);
