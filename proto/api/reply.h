/*
 * Reply bodies. A reply points into its job's arena and at the job's buffers, so the job must not
 * finish until the reply has been sent. Making one takes little time whatever the tensors' size.
 */
#pragma once

#include "core/store/store.h"
#include "proto/api/body.h"
#include "proto/api/window.h"
#include "proto/formats/wire.h"
#include "proto/json/writer.h"

typedef struct td_segment {
    const void *data; /* NULL for a tensor that has only a backing */
    size_t size;      /* never 0 */
} td_segment;

/* Makes a reply's bytes as they are pulled. Each format's own state begins with one of these. */
typedef struct td_reply_source td_reply_source;
struct td_reply_source {
    size_t (*read)(td_reply_source *stream, char *buffer, size_t capacity); /* as td_reply_read */
};

/*
 * Unless it has a `stream` or a `window`, its bytes are ready, as segments to send in order with no
 * copy. Otherwise they are made as td_reply_read pulls them. CSV, npz and large JSON have a stream.
 */
typedef struct td_reply {
    const char *media_type;
    td_format format;         /* of a reply that carries tensors */
    const char *tensor_dtype; /* for a raw reply, the Tensor-Dtype header; otherwise NULL */
    const char *tensor_shape; /* and Tensor-Shape: "2,3", which is empty at rank 0 */
    const char *json_length;  /* Inference-Header-Content-Length; or NULL */

    const td_segment *segments;
    size_t segment_count;
    int64_t length; /* of the segments together */

    td_reply_source *stream;
    td_reply_window *window;

    /* Private. */
    const td_tensor **backed; /* for each segment that has no data */
    size_t segments_read;
    size_t offset; /* in the next */
} td_reply;

/* Fills `buffer`. It returns less than `capacity` only at the end, or if it is now waiting. */
size_t td_reply_read(td_reply *reply, char *buffer, size_t capacity);

/* Whether its window must be filled before more can be read. */
static inline bool td_reply_is_waiting(const td_reply *reply)
{
    return reply->window && reply->window->is_wanted;
}

/*
 * Call before running an op or a program: TD_NOT_ACCEPTABLE if it is already plain that no accepted
 * format can carry its results.
 */
TD_MUST_CHECK td_status td_reply_check(td_job *job, const td_wire *wire, const td_program *program);

/*
 * The reply to an op or a program, in the best accepted format that can carry it. If
 * none can, a program that wrote is answered in JSON, since an error would imply that it had not.
 */
TD_MUST_CHECK td_status td_reply_outcome(td_job *job, const td_wire *wire,
                                         const td_program *program, const td_outcome *outcome,
                                         td_reply *reply);

/* The reply to a program that was only described. */
TD_MUST_CHECK td_status td_reply_types(td_job *job, const td_outcome *outcome, td_reply *reply);

/* A whole session, as safetensors, npz or CSV. */
TD_MUST_CHECK td_status td_reply_export(td_job *job, const td_wire *wire, td_format format,
                                        const td_outcome *outcome, td_reply *reply);

/* One host tensor, in the best accepted format that can carry it; an archive keys it `name`. */
TD_MUST_CHECK td_status td_reply_tensor(td_job *job, const td_wire *wire, const char *name,
                                        const td_tensor *tensor, td_reply *reply);

/*
 * The rest are always JSON. A list's `next` is what to pass as ?after= for the following page, and
 * null on the last. `csv` is what was made of an upload that was CSV, or else NULL.
 */

TD_MUST_CHECK td_status td_reply_descriptor(td_job *job, const td_descriptor *descriptor,
                                            const td_csv_report *csv, td_reply *reply);

/* {"tensors": […], "next": …}. For an import, pass a page that holds only the count. */
TD_MUST_CHECK td_status td_reply_descriptors(td_job *job, const td_descriptor *descriptors,
                                             const td_page *page, const td_csv_report *csv,
                                             td_reply *reply);

TD_MUST_CHECK td_status td_reply_session(td_job *job, const td_session_info *session,
                                         td_reply *reply);

/* {"sessions": […], "next": …}. */
TD_MUST_CHECK td_status td_reply_sessions(td_job *job, const td_session_info *sessions,
                                          const td_page *page, td_reply *reply);

/* The op table, and one row of it by any of its names. */
TD_MUST_CHECK td_status td_reply_ops(td_job *job, td_reply *reply);
TD_MUST_CHECK td_status td_reply_op(td_job *job, const char *name, td_reply *reply);

/* A reply of bytes that outlive the request. It allocates nothing, so it cannot fail. */
td_reply td_reply_static(const char *media_type, const td_segment *whole);

/* Some bytes, and then the elements of each tensor. */
TD_MUST_CHECK td_status td_reply_bytes(td_job *job, td_segment head,
                                       const td_tensor *const *tensors, size_t count,
                                       td_reply *reply);

/* `window` may be NULL. */
td_reply td_reply_stream(td_format format, td_reply_source *stream, td_reply_window *window);

/* A reply of whatever `writer` holds. Fails if the writer did. */
TD_MUST_CHECK td_status td_reply_json(td_writer *writer, td_reply *reply);
