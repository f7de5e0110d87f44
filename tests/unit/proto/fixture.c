#include "tests/unit/proto/fixture.h"

#include <stdlib.h>
#include <string.h>

int fixture_set_up(void **state)
{
    fixture *f = calloc(1, sizeof *f);
    if (!f)
        return -1;
    f->heap = td_heap_new(FIXTURE_MEMORY);
    f->budget = td_budget_new(f->heap, SIZE_MAX);
    td_job_init(&f->job, "", f->budget);
    set_query(f, (td_wire_text){0});
    *state = f;
    return 0;
}

int fixture_tear_down(void **state)
{
    fixture *f = *state;
    next_job(f);
    td_budget_free(f->budget);
    td_heap_free(f->heap);
    free(f);
    return 0;
}

void next_job(fixture *f)
{
    td_job_finish(&f->job);
    assert_int_equal(td_heap_measure(f->heap).live, 0);
    td_job_init(&f->job, "", f->budget);
}

void set_query(fixture *f, td_wire_text query)
{
    assert_int_equal(td_wire_parse(&query, &f->wire, &f->job.error), TD_OK);
}

bytes text_bytes(const char *text)
{
    return (bytes){text, strlen(text)};
}

static td_status begin(fixture *f, td_body_role role, int64_t length, td_body **fed)
{
    td_body_plan plan = {role, &f->wire, NULL, length, FIXTURE_MAX_REQUEST};
    return td_body_begin(&f->job, &plan, fed);
}

td_status send_split(fixture *f, td_body_role role, bytes body, size_t split, td_body **fed)
{
    TD_TRY(begin(f, role, TD_UNKNOWN_LENGTH, fed));
    TD_TRY(td_body_feed(*fed, body.data, split));
    return td_body_feed(*fed, body.data + split, body.size - split);
}

td_status send_whole(fixture *f, td_body_role role, bytes body, td_body **fed)
{
    TD_TRY(begin(f, role, (int64_t)body.size, fed));
    return td_body_feed(*fed, body.data, body.size);
}

td_status finish_put(td_body *body, td_tensor *tensor)
{
    td_program program;
    TD_TRY(td_decode_put(body, "x", &program));
    *tensor = program.steps[0].args[0]->literal->tensor;
    return TD_OK;
}

td_status put(fixture *f, bytes body, td_tensor *tensor)
{
    td_body *fed = NULL;
    TD_TRY(send_whole(f, TD_BODY_TENSOR, body, &fed));
    return finish_put(fed, tensor);
}

td_status put_split(fixture *f, bytes body, size_t split, td_tensor *tensor)
{
    td_body *fed = NULL;
    TD_TRY(send_split(f, TD_BODY_TENSOR, body, split, &fed));
    return finish_put(fed, tensor);
}

bytes collect(fixture *f, const td_reply *reply, size_t piece)
{
    td_writer all = {.job = &f->job};
    for (size_t i = 0; i < reply->segment_count; i++)
        td_write_bytes(&all, reply->segments[i].data, reply->segments[i].size);
    assert_int_equal(all.length, reply->length);

    char *buffer = malloc(piece); /* of the exact size, so that a sanitizer sees an overrun */
    for (size_t size = piece; reply->stream && size == piece;) {
        size = td_reply_read(&(td_reply){.stream = reply->stream}, buffer, piece);
        td_write_bytes(&all, buffer, size);
    }
    free(buffer);
    td_write_bytes(&all, "", 1);
    assert_false(all.failed);
    return (bytes){all.text, all.length - 1};
}

const char *as_json(fixture *f, const td_tensor *tensor)
{
    td_wire wire = f->wire;
    wire.accepted[0] = TD_FORMAT_JSON;
    td_reply reply;
    assert_int_equal(td_reply_tensor(&f->job, &wire, "x", tensor, &reply), TD_OK);
    return collect(f, &reply, 4096).data;
}

void assert_detail(const fixture *f, const char *part)
{
    if (!strstr(f->job.error.detail, part))
        fail_msg("\"%s\" does not say \"%s\"", f->job.error.detail, part);
}
