#include "tests/fuzz/support/upload.h"

#include "core/backend/scalar/scalar.h"
#include "proto/api/request.h"
#include "server/http/uri.h"

#include <stdlib.h>
#include <string.h>

enum { MEMORY = 32 << 20, MAX_REQUEST = 1 << 20 };

static td_status read_wire(td_job *job, bytes text, td_wire *wire)
{
    const unsigned keys = TD_KEY(DTYPE) | TD_KEY(SHAPE) | TD_KEY(NULL) | TD_KEY(FLAT) |
                          TD_KEY(INT64) | TD_KEY(COLUMNS) | TD_KEY(HEADER) | TD_KEY(DELIMITER) |
                          TD_KEY(DECIMAL) | TD_KEY(SKIP) | TD_KEY(BLANK) | TD_KEY(TOTAL);
    td_query query = {0};
    while (text.size > 0) {
        const char *key = NULL;
        const char *value = NULL;
        take_query_pair(job, &text, &key, &value);
        TD_TRY(td_query_add(&query, job, keys, key, value));
    }
    td_wire_text options = td_query_wire_text(&query, NULL);
    return td_wire_parse(&options, wire, &job->error);
}

/* The piece has a block to itself, so that ASan sees a read past it, or of it afterwards. */
static td_status feed(td_body *body, bytes piece)
{
    char *copy = malloc(piece.size);
    REQUIRE(copy);
    td_status status = td_body_feed(body, memcpy(copy, piece.data, piece.size), piece.size);
    free(copy);
    return status == TD_OK && td_body_must_flush(body) ? td_body_flush(body) : status;
}

/* The sizes of the pieces follow from `seed`; with 0 there is one piece. */
static td_status decode(td_job *job, const td_body_plan *plan, bytes text, uint64_t seed,
                        td_program *program)
{
    td_body *body = NULL;
    TD_TRY(td_body_begin(job, plan, &body));
    while (text.size > 0) {
        size_t size = seed ? 1 + td_random_u64(text.size, seed) % (1U << seed % 8) : text.size;
        TD_TRY(feed(body, take(&text, size)));
    }
    return plan->role == TD_BODY_FILE ? td_decode_import(body, program)
                                      : td_decode_put(body, "x", program);
}

static const td_tensor *tensor_at(const td_program *program, size_t step)
{
    return &program->steps[step].args[0]->literal->tensor;
}

static uint64_t digest_of(const td_program *program)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < program->step_count; i++) {
        digest = absorb(digest, text_bytes(program->steps[i].out.names[0]));
        digest = absorb_tensor(digest, tensor_at(program, i));
    }
    return digest;
}

static bytes written(td_job *job, const td_wire *wire, const td_tensor *tensor)
{
    td_reply reply;
    REQUIRE(td_reply_tensor(job, wire, "x", tensor, &reply) == TD_OK);
    return collect(&reply);
}

static void check_round_trip(td_job *job, td_wire wire, td_format format, const td_tensor *tensor)
{
    bool is_numpy = format == TD_FORMAT_NPY || format == TD_FORMAT_NPZ;
    bool is_csv = format == TD_FORMAT_CSV;
    if ((is_numpy && tensor->dtype == TD_BFLOAT16) ||
        (is_csv && (tensor->shape.rank > 2 || td_tensor_bytes(tensor) == 0)))
        return;
    wire.csv = (td_csv_options){.header = TD_CSV_NO, .delimiter = ','};
    wire.accepted[0] = format;
    wire.accepted_count = 1;
    wire.states_dtype = wire.states_shape = format == TD_FORMAT_RAW || is_csv;
    wire.dtype = tensor->dtype;
    wire.shape = tensor->shape;

    bytes first = written(job, &wire, tensor);
    td_body_plan plan = {TD_BODY_TENSOR, &wire, td_format_media_type(format), (int64_t)first.size,
                         MEMORY};
    td_program program;
    REQUIRE(decode(job, &plan, first, 0, &program) == TD_OK);
    bytes second = written(job, &wire, tensor_at(&program, 0));
    REQUIRE(same_bytes(first, second));
    bool may_lose_nan_bits =
        (format == TD_FORMAT_JSON || is_csv) && td_dtype_is_float(tensor->dtype);
    REQUIRE(may_lose_nan_bits ||
            absorb_tensor(0, tensor) == absorb_tensor(0, tensor_at(&program, 0)));
    free_bytes(first);
    free_bytes(second);
}

static void check_body(td_job *job, td_body_plan *plan, bytes body)
{
    uint64_t seed = absorb(0, body);
    plan->length = seed >> 8 & 1 ? (int64_t)body.size : TD_UNKNOWN_LENGTH;
    td_program whole;
    td_program split;
    td_status status = decode(job, plan, body, 0, &whole);
    REQUIRE(decode(job, plan, body, seed, &split) == status);
    if (status != TD_OK)
        return;
    REQUIRE(digest_of(&whole) == digest_of(&split));
    if (whole.step_count > 0)
        check_round_trip(job, *plan->wire, (seed >> 9) % TD_FORMAT_COUNT, tensor_at(&whole, 0));
}

void check_upload(td_body_role role, const char *content_type, bytes input)
{
    static td_heap *heap;
    static td_budget *budget;
    if (!heap) {
        heap = td_heap_new(MEMORY);
        budget = td_budget_new(heap, SIZE_MAX);
    }
    td_job job;
    td_job_init(&job, "", budget);
    td_wire wire;
    td_body_plan plan = {role, &wire, content_type, .max_bytes = MAX_REQUEST};
    if (read_wire(&job, take_until(&input, '\n'), &wire) == TD_OK)
        check_body(&job, &plan, input);
    td_job_finish(&job);
    REQUIRE(td_heap_measure(heap).live == 0);
}
