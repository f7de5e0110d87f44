/* The tensors that a program names in other sessions of its tenant. */
#pragma once

#include "core/store/session/view.h"

typedef struct td_other_session td_other_session;

/*
 * Resolves the program's references, pinning each session's as of one moment. `own` may be NULL.
 * Release `others` whatever happens, once the program has run.
 */
TD_MUST_CHECK td_status td_resolve_references(td_store *store, td_run *run, const td_session *own,
                                              const td_device *device, td_other_session **others);
void td_release_references(td_other_session *others, td_run *run);
