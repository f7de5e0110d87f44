/* The Open Inference Protocol's bodies, with its extension for binary tensors. */
#pragma once

#include "proto/api/reply.h"
#include "proto/api/request.h"

#define TD_INFERENCE_VERSION "1"

/* What a request asks of its reply. */
typedef struct td_inference {
    const char *id;  /* or NULL */
    bool is_binary;  /* for outputs that are not listed */
    bool *in_binary; /* for each that is; or NULL */
} td_inference;

/* TD_BODY_INFERENCE. `json_length` is the Inference-Header-Content-Length header, or NULL. */
TD_MUST_CHECK td_status td_decode_inference(td_body *body, const char *name,
                                            const char *json_length, td_inference *inference,
                                            td_program *program);

TD_MUST_CHECK td_status td_reply_inference(td_job *job, const char *name,
                                           const td_inference *inference, const td_outcome *outcome,
                                           td_reply *reply);
TD_MUST_CHECK td_status td_reply_model(td_job *job, const td_program_info *info, td_reply *reply);
