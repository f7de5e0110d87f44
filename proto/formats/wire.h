/* The wire formats, and what a request's query and Accept header say about them. */
#pragma once

#include "core/base/job.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

typedef enum td_format {
    TD_FORMAT_JSON,
    TD_FORMAT_NPY,
    TD_FORMAT_SAFETENSORS,
    TD_FORMAT_RAW,
    TD_FORMAT_NPZ,
    TD_FORMAT_CSV,
    TD_FORMAT_COUNT
} td_format;

const char *td_format_name(td_format format);
const char *td_format_media_type(td_format format);

/* Every format's name, or its media type, as a list for a message. */
td_short_text td_list_formats(const char *(*text_of)(td_format));

#define TD_URL_ENCODED_FORM "application/x-www-form-urlencoded"

/* Whether a Content-Type, which may be NULL, is `name` with any parameters. */
bool td_is_media_type(const char *content_type, const char *name);

/* As the client sent them, percent-decoded; NULL where absent. All but `accept` are query keys. */
typedef struct td_wire_text {
    const char *accept;
    const char *format;
    const char *dtype;
    const char *shape;
    const char *cast;
    const char *null;
    const char *flat;
    const char *int64;
    const char *columns;
    const char *header;
    const char *delimiter;
    const char *decimal;
    const char *skip;
    const char *blank;
    const char *total;
    const char *profile;
} td_wire_text;

typedef enum td_csv_choice { TD_CSV_UNSTATED, TD_CSV_YES, TD_CSV_NO } td_csv_choice;

/* Each is zero where the file itself is to show it. */
typedef struct td_csv_options {
    const char *first_stated; /* the query key */
    const char *columns;      /* borrowed */
    td_csv_choice header;
    char delimiter;
    char decimal;
    int64_t skip; /* lines */
    td_csv_choice keeps_blank;
    td_csv_choice keeps_total;
} td_csv_options;

typedef struct td_wire {
    /* How to read the body. */
    bool states_dtype;
    td_dtype dtype;
    bool states_shape;
    td_shape shape;
    bool null_is_nan;
    bool holds_operands; /* operands adopt a dtype, unlike uploads; the decoders set this */
    td_csv_options csv;

    /* What to convert an upload or a download to. */
    bool casts;
    td_dtype cast;

    /* How to write the reply. */
    td_format accepted[TD_FORMAT_COUNT]; /* best first */
    int accepted_count;                  /* at least 1 */
    bool states_format;                  /* the URL fixes the format, so Accept is ignored */
    bool flat;
    bool int64_as_string;
    bool profiles;
} td_wire;

/*
 * TD_NOT_ACCEPTABLE if the request accepts none of the formats, and TD_INVALID_PARAMETER or the
 * like for a bad option. Leave `accept` NULL on a route that has only one way to reply.
 */
TD_MUST_CHECK td_status td_wire_parse(const td_wire_text *text, td_wire *wire, td_error *error);

/* TD_INVALID_DTYPE, with the nearest name, unless `name` is a dtype's. `param` may be NULL. */
TD_MUST_CHECK td_status td_wire_dtype(const char *name, const char *param, td_dtype *dtype,
                                      td_error *error);

/* Refuses a body whose own dtype or shape differs from what the query states. */
TD_MUST_CHECK td_status td_wire_agrees(const td_wire *wire, td_dtype dtype, const td_shape *shape,
                                       td_error *error);

/* Ranks the formats by an Accept header, which may be NULL. Returns how many it accepts. */
int td_formats_accepted(const char *accept, td_format ranked[static TD_FORMAT_COUNT]);

/* How much a body's Content-Type and query say about its format. */
typedef enum td_typing {
    TD_TYPED,       /* the format is known */
    TD_NOT_RAW,     /* it is not raw; its first bytes decide the rest */
    TD_PERHAPS_CSV, /* it is CSV, unless its bytes are plainly a known file, or JSON */
    TD_PERHAPS_RAW, /* it is raw, unless its bytes look like a known file, or text */
} td_typing;

/* `content_type` may be NULL. `format` is set only with TD_TYPED. */
TD_MUST_CHECK td_status td_format_of_body(const char *content_type, const td_wire *wire,
                                          td_typing *typing, td_format *format, td_error *error);
