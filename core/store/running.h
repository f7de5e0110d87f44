/* Running a program on a session that has been found; private to core/store. */
#pragma once

#include "core/store/internal.h"

/* Where a program runs. */
typedef struct td_run_place {
    td_store *store;
    td_session *session; /* or NULL */
    td_device *device;

    /* A program of the session that calls are to take as this, whatever is stored; or NULL. */
    const char *program;
    const td_definition *definition;
} td_run_place;

/* It tries again when a program that it calls changes, or when it can make room. */
TD_MUST_CHECK td_status td_run_at(const td_run_place *place, td_run *run);
