/* Finding stored programs. Each version is decoded once, and kept for as long as its tensor is. */
#pragma once

#include "core/store/programs/programs.h"
#include "core/store/running.h"

/*
 * Fills the name, the version and the definition, which lasts as long as the job. The version is
 * also filled for a program that cannot be decoded, and is empty with TD_PROGRAM_NOT_FOUND.
 */
TD_MUST_CHECK td_status td_find_definition(td_store *store, td_job *job, td_session *session,
                                           const char *name, bool needs_only_weights,
                                           td_program_info *info);

/* td_link_program, with the store's programs. */
TD_MUST_CHECK td_status td_link_at(const td_run_place *place, td_job *job,
                                   const td_program *program, const td_program **linked);
