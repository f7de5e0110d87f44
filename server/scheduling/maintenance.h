/*
 * The thread that does what no request asks for. It looks for vanished clients and late work many
 * times a second while the workers are busy, and otherwise wakes once a second, to tidy
 * and to look for slow clients.
 */
#pragma once

#include "server/service.h"

typedef struct td_housekeeper td_housekeeper;

/* Borrows the service. NULL if the system refuses. */
td_housekeeper *td_housekeeper_start(td_service *service);

/* Call after giving the workers something to do. */
void td_housekeeper_rouse(td_housekeeper *housekeeper);

/* It may still be roused between these two, to no effect. */
void td_housekeeper_stop(td_housekeeper *housekeeper);
void td_housekeeper_free(td_housekeeper *housekeeper);
