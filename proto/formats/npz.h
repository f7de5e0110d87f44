/* NumPy's archive: a zip file with a member NAME.npy for each array. */
#pragma once

#include "proto/api/reply.h"
#include "proto/formats/contents.h"

/* A zip's directory is at its end, so this takes the whole file. It may block. */
TD_MUST_CHECK td_status td_npz_read(td_job *job, const td_body_plan *plan, const char *file,
                                    size_t size, td_body_contents *contents);

/* Borrows the tensors, each of which has a label and a dtype of npy's, until the reply is sent. */
TD_MUST_CHECK td_status td_npz_reply(td_job *job, const td_result *arrays, size_t count,
                                     td_reply *reply);
