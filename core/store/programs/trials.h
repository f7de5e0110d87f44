/*
 * Trials of a stored program: calls that compute nothing, with made-up sizes for its free ones.
 *
 * A step's failure may be the fault of those sizes. It counts against the program only if no trial
 * gets further, and all that fail there do so on the same grounds, or in the same words.
 */
#pragma once

#include "core/store/programs/programs.h"
#include "core/store/running.h"

/*
 * Tries the place's definition, after the steps of `uploads`. It fills the info's `writes` and
 * `results`, with what is known of them even if it fails.
 */
TD_MUST_CHECK td_status td_try_program(const td_run_place *place, td_job *job,
                                       const td_program *uploads, td_program_info *info);
