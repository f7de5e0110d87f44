#include "core/store/session/references.h"

#include "core/run/execution.h"
#include "core/store/session/directory.h"

/* One reference, as a look-up. */
typedef struct wanted_tensor {
    td_lookup lookup; /* first, so that it casts to this struct */
    td_reference *reference;
} wanted_tensor;

struct td_other_session {
    const char *name; /* first, for the table */
    td_lookup *lookups;
    td_session_view *view; /* or NULL */
    td_other_session *next;
};

static td_status add_reference(td_job *job, td_reference *reference, td_table *by_name,
                               td_other_session **others)
{
    if (!reference->version)
        TD_TRY(td_check_name("tensor", reference->name, strlen(reference->name), &job->error));
    td_other_session *other = td_table_find(by_name, reference->session);
    if (!other) {
        if (!(other = td_job_alloc(job, 1, sizeof *other)))
            return TD_OUT_OF_MEMORY;
        *other = (td_other_session){reference->session, .next = *others};
        TD_TRY(td_table_add(by_name, other, &job->error));
        *others = other;
    }
    wanted_tensor *wanted = td_job_alloc(job, 1, sizeof *wanted);
    if (!wanted)
        return TD_OUT_OF_MEMORY;
    *wanted =
        (wanted_tensor){{reference->name, !reference->version, .next = other->lookups}, reference};
    other->lookups = &wanted->lookup;
    return TD_OK;
}

/* A program can upload a tensor from the host, but cannot use one that is on another device. */
static td_status move_to_host(td_job *job, td_tensor *tensor)
{
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "a copy between devices needs a worker");
    td_backing *backing = tensor->backing;
    if (!tensor->buffer) {
        TD_TRY(backing->load(backing, job, td_tensor_bytes(tensor), &tensor->buffer));
        TD_TRY(td_buffer_give_to_job(job, tensor->buffer));
    }
    if (backing)
        backing->load = NULL;
    if (!tensor->buffer || !tensor->buffer->space)
        return TD_OK;
    td_tensor source = *tensor;
    TD_TRY(td_tensor_new(job, source.dtype, &source.shape, tensor));
    return td_tensor_read(&source, job, 0, td_tensor_bytes(&source), td_tensor_data(tensor));
}

static td_status pin_session(td_store *store, td_run *run, const td_device *device,
                             td_other_session *other)
{
    td_job *job = run->job;
    td_session *session = NULL;
    TD_TRY(td_use_session(store, job, other->name, &session));
    td_session_view *view = NULL;
    td_status status = td_view_new(store, job, session, &view);
    td_session_release(session);
    TD_TRY(status);
    other->view = view;
    view->is_short_of_memory = run->is_short_of_memory;
    TD_TRY(view->catalog.pin(&view->catalog, job, other->lookups));

    for (const td_lookup *each = other->lookups; each; each = each->next)
        TD_TRY(
            td_check_version(((const wanted_tensor *)each)->reference, each->entry, &job->error));
    for (td_lookup *each = other->lookups; each; each = each->next) {
        td_reference *reference = ((wanted_tensor *)each)->reference;
        reference->is_absent = !each->entry;
        if (!each->needs_elements || (reference->is_absent && reference->may_be_absent))
            continue;
        if (!each->entry)
            return td_fail(&job->error, TD_TENSOR_NOT_FOUND,
                           "there is no tensor '%s' in session '%s'", each->name, other->name);
        td_tensor *tensor = &reference->tensor;
        *tensor = each->entry->tensor;
        if (session->device->space != device->space)
            TD_TRY(move_to_host(job, tensor));
    }
    return TD_OK;
}

td_status td_resolve_references(td_store *store, td_run *run, const td_session *own,
                                const td_device *device, td_other_session **others)
{
    td_table by_name = {0};
    td_status status = TD_OK;
    for (td_reference *each = run->program->references; each && status == TD_OK;
         each = each->next) {
        each->is_own = own && strcmp(each->session, td_name_in_key(own->key)) == 0;
        if (!each->is_own)
            status = add_reference(run->job, each, &by_name, others);
    }
    td_table_clear(&by_name, NULL);
    for (td_other_session *other = *others; other && status == TD_OK; other = other->next)
        status = pin_session(store, run, device, other);
    return status;
}

void td_release_references(td_other_session *others, td_run *run)
{
    for (; others; others = others->next) {
        if (!others->view)
            continue;
        run->could_save_memory |= td_view_could_save_memory(others->view);
        td_view_end(others->view, run->streams_results);
    }
}
