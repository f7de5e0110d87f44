/*
 * The thread that does what no request asks for. It looks for vanished clients and late work many
 * times a second while the workers are busy, and otherwise wakes once a second, to tidy
 * and to look for slow clients.
 */
#pragma once

#include "server/service.h"

typedef struct td_maintenance td_maintenance;

/* Borrows the service. NULL if the system refuses. */
td_maintenance *td_maintenance_start(td_service *service);

/* Call after giving the workers something to do. */
void td_maintenance_wake(td_maintenance *maintenance);

/* It may still be roused between these two, to no effect. */
void td_maintenance_stop(td_maintenance *maintenance);
void td_maintenance_free(td_maintenance *maintenance);
