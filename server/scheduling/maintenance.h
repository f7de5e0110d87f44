/*
 * The maintenance thread. While the workers are busy, it checks for disconnected clients and
 * overdue work many times a second. Once a second, it returns idle memory to the system and drops
 * slow clients.
 */
#pragma once

#include "server/service.h"

typedef struct td_maintenance td_maintenance;

/* Borrows the service. Returns NULL if there is no memory or no thread for it. */
td_maintenance *td_maintenance_start(td_service *service);

/* Call after giving the workers something to do. */
void td_maintenance_wake(td_maintenance *maintenance);

/* td_maintenance_wake is safe, and has no effect, between these two calls. */
void td_maintenance_stop(td_maintenance *maintenance);
void td_maintenance_free(td_maintenance *maintenance);
