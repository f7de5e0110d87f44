/* Walking over the rows of a logged session's tensors. */
#pragma once

#include "core/store/session/session.h"
#include "core/store/tensor/stored.h"

/* Both are lent. `row` is NULL if it is damaged, and the job's error then says so. */
typedef td_status td_row_visitor(void *context, const char *name, const td_tensor_row *row);

/* Visits up to `most` whose names follow `after`, in order. The handle is in a snapshot. */
TD_MUST_CHECK td_status td_visit_rows(td_db_handle *handle, const td_session *session,
                                      const char *after, int64_t most, td_row_visitor *visit,
                                      void *context);

/* A page of tensors and programs alike. Its `after` is not NULL, and its `count` starts at 0. */
TD_MUST_CHECK td_status td_list_names(td_store *store, td_job *job, td_session *session,
                                      td_page *page, td_descriptor **tensors);
