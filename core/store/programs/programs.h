/*
 * Stored programs, with the guarantees that store.h gives. Each is a uint8 vector of its source,
 * under a name that starts with TD_PROGRAM_PREFIX, so it is versioned, replicated and exported as
 * any tensor is. They are run by the steps that call them.
 */
#pragma once

#include "core/store/store.h"

typedef struct td_program_info {
    const char *name;
    char version[TD_VERSION_SIZE];
    const td_definition *definition;
    const td_tensor_type *results; /* one for each of its returns */
    bool writes;                   /* itself, or by a call */

    /* Why it cannot run now; or NULL. With one, there may be no definition. */
    const td_error *problem;
} td_program_info;

typedef struct td_program_change {
    td_program_info info; /* set the name, and the definition unless this deletes it */

    /* Uploads of the weights, and last of the source. The change adds its deletions. */
    td_program uploads;
} td_program_change;

/*
 * Stores a program, once it has passed its trials, or deletes one. The old weights go in the same
 * commit. `run` needs no program. The new version is that of the last tensor in its outcome.
 */
TD_MUST_CHECK td_status td_store_change_program(td_store *store, const char *session, td_run *run,
                                                td_program_change *change);

TD_MUST_CHECK td_status td_store_describe_program(td_store *store, td_job *job, const char *session,
                                                  const char *name, td_program_info *info);

/*
 * What a visit is given lasts only until it returns, and so does all that it takes from the job.
 * The page's `after` is left at the last name.
 */
typedef td_status td_program_visitor(void *context, const td_program_info *info);
TD_MUST_CHECK td_status td_store_list_programs(td_store *store, td_job *job, const char *session,
                                               td_page *page, td_program_visitor *visit,
                                               void *context);
