/*
 * Requests, as programs. The job owns each program and all that it points to, but for the strings
 * passed in here, which are borrowed and must last as long as the job. Names are left for the core
 * to check. The caller may set a program's `conditions` where the request has no `if` of its own,
 * which is on every tensor route.
 */
#pragma once

#include "core/store/programs/programs.h"
#include "proto/api/body.h"

/*
 * Each decoder finishes a body that has been fed in full, and needs the role named beside it. On a
 * nonblocking job, a body that would take long gives TD_WOULD_BLOCK and is unchanged: call again
 * from a worker. After any other result the body is consumed, so keep the program.
 */

/* TD_BODY_CALL. An empty body is an op with no arguments. Reply with td_reply_outcome. */
TD_MUST_CHECK td_status td_decode_op(td_body *body, const char *op_name, td_program *program);
TD_MUST_CHECK td_status td_decode_program(td_body *body, td_program *program);

/* TD_BODY_CALL. A program whose results are only to be described; reply with td_reply_types. */
TD_MUST_CHECK td_status td_decode_description(td_body *body, td_program *program);

/* TD_BODY_ARGUMENTS. A call of the stored program `name`; reply with td_reply_outcome. */
TD_MUST_CHECK td_status td_decode_call(td_body *body, const char *name, td_program *program);

/* Such a call, whose arguments and picks are left for the caller to put in `site`. */
TD_MUST_CHECK td_status td_build_call(td_job *job, const char *name, td_call_site **site,
                                      td_program *program);

/* TD_BODY_DEFINITION. */
TD_MUST_CHECK td_status td_decode_definition_upload(td_body *body, const char *name,
                                                    td_program_change *change);

/* Decodes what that stores: JSON, or an ONNX model without its weights. */
td_source_reader td_read_program_source;

/* TD_BODY_SETTINGS. An empty body sets nothing. */
TD_MUST_CHECK td_status td_decode_settings(td_body *body, td_session_request *settings);

/* TD_BODY_TENSOR. Both follow ?cast=, and leave the descriptor in the outcome's stored[0]. */
TD_MUST_CHECK td_status td_decode_put(td_body *body, const char *name, td_program *program);
TD_MUST_CHECK td_status td_decode_patch(td_body *body, const char *name,
                                        const char *slice /* NULL for all */, td_program *program);

/* TD_BODY_FILE. Follows ?cast=, and leaves the descriptors in the outcome's `stored`. */
TD_MUST_CHECK td_status td_decode_import(td_body *body, td_program *program);

/* The routes with no body. */

/*
 * Reads a tensor, or a slice of it (NULL for all), following ?cast=. The outcome's results[0] is
 * what was read, for td_reply_tensor, and its `subject` has the version.
 */
TD_MUST_CHECK td_status td_build_get(td_job *job, const td_wire *wire, const char *name,
                                     const char *slice, td_program *program);
TD_MUST_CHECK td_status td_build_delete(td_job *job, const char *name, td_program *program);

/*
 * ?cast= for an export: a program for td_store_run_alone that returns each of the outcome's results
 * as `dtype`, under the same label.
 */
TD_MUST_CHECK td_status td_build_conversion(td_job *job, const td_outcome *outcome, td_dtype dtype,
                                            td_program *program);
