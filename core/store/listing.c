/* Listing a session's tensors: from memory if they are all there, and otherwise from their rows. */
#include "core/store/listing.h"

#include "core/store/session/directory.h"
#include "core/store/session/view.h"

enum { MOST_NONBLOCKING_ENTRIES = 64, MOST_SCANNED = 4096 };

static td_status describe(td_job *job, const char *name, size_t length, const td_tensor_row *row,
                          td_descriptor *descriptor)
{
    *descriptor = (td_descriptor){td_job_copy_text(job, name, length), row->dtype, row->shape};
    td_spell_version(row->version, descriptor->version);
    return descriptor->name ? TD_OK : TD_OUT_OF_MEMORY;
}

/* From memory. */

typedef struct table_page {
    td_page *page;
    td_stored **found;
} table_page;

static void take_entry(void *entry, void *context)
{
    td_stored *stored = entry;
    const table_page *self = context;
    td_page *page = self->page;
    if (page->more || stored->is_stale || stored->is_reserved ||
        strcmp(stored->name, page->after) <= 0)
        return;
    page->more = page->count == page->limit;
    if (!page->more)
        self->found[page->count++] = td_stored_retain(stored);
}

/* Sets `done` unless the table lacks some of the tensors, or reading the rows would be quicker. */
static td_status list_table(td_session *session, td_job *job, td_page *page,
                            td_descriptor **tensors, bool *done)
{
    table_page self = {page, td_job_alloc(job, page->limit, sizeof(td_stored *))};
    if (!self.found)
        return TD_OUT_OF_MEMORY;
    size_t most = job->nonblocking        ? MOST_NONBLOCKING_ENTRIES
                  : td_is_logged(session) ? MOST_SCANNED
                                          : SIZE_MAX;
    pthread_mutex_lock(&session->lock);
    *done = session->known == session->head.tensors && !session->is_in_doubt &&
            session->head.commits >= 0 && session->tensors.count <= most;
    if (*done)
        td_table_visit(&session->tensors, take_entry, &self);
    pthread_mutex_unlock(&session->lock);

    *tensors = td_job_alloc(job, page->count, sizeof **tensors);
    td_status status = *tensors ? TD_OK : TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < page->count; i++) {
        td_stored *stored = self.found[i];
        if (status == TD_OK)
            status =
                describe(job, stored->name, strlen(stored->name), &stored->row, &(*tensors)[i]);
        td_stored_release(stored);
    }
    return status;
}

/* From the database. */

typedef struct row_walk {
    const td_session *session;
    td_job *job;
    td_row_visitor *visit;
    void *context;
    char name[TD_MAX_NAME_BYTES + 1]; /* the last */
} row_walk;

static td_status take_row(void *context, const td_field *fields)
{
    row_walk *walk = context;
    td_tensor_row row;
    td_error *error = &walk->job->error;
    td_copy_field(walk->name, sizeof walk->name, &fields[1]);
    td_status status = td_decode_tensor_row((td_tensor_key){walk->session->id, walk->name},
                                            &fields[0], &row, error);
    return walk->visit(walk->context, walk->name,
                       td_explain_damage(walk->session, walk->name, status, error) == TD_OK ? &row
                                                                                            : NULL);
}

td_status td_visit_rows(td_db_handle *handle, const td_session *session, const char *after,
                        int64_t most, td_row_visitor *visit, void *context)
{
    enum { PAGE = 1024 };
    row_walk walk = {session, handle->job, visit, context};
    char last[sizeof walk.name];
    td_statement read = {
        TD_SQL_LIST_TENSORS, {{session->id}, td_text_field(after)}, take_row, &walk};
    do {
        read.params[2].number = most < PAGE ? most : PAGE;
        TD_TRY(td_job_check(handle->job));
        TD_TRY(td_db_run(handle, &read));
        read.params[1] = td_text_field(memcpy(last, walk.name, sizeof last));
    } while (read.rows == PAGE && (most -= PAGE) > 0);
    return TD_OK;
}

typedef struct row_page {
    td_job *job;
    td_page *page;
    td_descriptor *tensors;
} row_page;

static td_status list_row(void *context, const char *name, const td_tensor_row *row)
{
    const row_page *self = context;
    td_page *page = self->page;
    page->more = page->count == page->limit;
    if (page->more)
        return TD_OK;
    return row ? describe(self->job, name, strlen(name), row, &self->tensors[page->count++])
               : TD_SESSION_DAMAGED;
}

static td_status list_rows(td_store *store, td_session *session, td_job *job, td_page *page,
                           td_descriptor **tensors)
{
    td_db_handle handle = {store->db, job};
    td_head head;
    TD_TRY(td_begin_snapshot(&handle, session, &head));
    page->limit = page->limit < (size_t)head.tensors ? page->limit : (size_t)head.tensors;
    *tensors = td_job_alloc(job, page->limit, sizeof **tensors);
    td_status status = *tensors
                           ? td_visit_rows(&handle, session, page->after, (int64_t)page->limit + 1,
                                           list_row, &(row_page){job, page, *tensors})
                           : TD_OUT_OF_MEMORY;
    return td_end_snapshot(&handle, status);
}

td_status td_list_names(td_store *store, td_job *job, td_session *session, td_page *page,
                        td_descriptor **tensors)
{
    bool done = false;
    TD_TRY(list_table(session, job, page, tensors, &done));
    if (done)
        return TD_OK;
    return job->nonblocking ? td_fail(&job->error, TD_WOULD_BLOCK, "the listing needs a worker")
                            : list_rows(store, session, job, page, tensors);
}

td_status td_store_list_tensors(td_store *store, td_job *job, const char *session, td_page *page,
                                td_descriptor **tensors)
{
    td_session *found = NULL;
    TD_TRY(td_use_session(store, job, session, &found));
    bool is_past_programs = page->after && strcmp(page->after, TD_PAST_PROGRAMS) > 0;
    *page = (td_page){is_past_programs ? page->after : TD_PAST_PROGRAMS, page->limit};
    td_status status = td_list_names(store, job, found, page, tensors);
    td_session_release(found);
    return status;
}
