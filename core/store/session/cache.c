#include "core/store/session/cache.h"

static bool is_known(const td_stored *stored)
{
    return stored && !stored->is_stale && !stored->is_reserved;
}

static void mark_stale(void *entry, void *context)
{
    td_stored *stored = entry;
    td_session *session = context;
    session->known -= is_known(stored);
    if (stored)
        stored->is_stale = true;
}

static void mark_name_stale(const char *name, void *session)
{
    mark_stale(td_table_find(&((td_session *)session)->tensors, name), session);
}

/* The database may have been restored, so a head with fewer commits is not always the older. */
void td_cache_advance(td_session *session, const td_head *head, int64_t asked_ns)
{
    bool is_same = head->stamp == session->head.stamp && head->commits == session->head.commits;
    bool was_asked_later = asked_ns > session->head_set_ns;
    session->is_in_doubt &= !was_asked_later;
    if (is_same || (head->commits <= session->head.commits && !was_asked_later))
        return;
    if (!td_visit_changes_since(head, session->head.stamp, mark_name_stale, session))
        td_table_visit(&session->tensors, mark_stale, session);
    session->head = *head;
    session->head_set_ns = td_now_ns();
}

typedef struct name_search {
    const char *name;
    bool is_found;
} name_search;

static void compare_name(const char *name, void *context)
{
    name_search *search = context;
    search->is_found |= strcmp(name, search->name) == 0;
}

static bool is_unchanged(const td_session *session, int64_t stamp, const char *name)
{
    name_search search = {name};
    return td_visit_changes_since(&session->head, stamp, compare_name, &search) && !search.is_found;
}

bool td_cache_find(td_session *session, int64_t stamp, const char *name, td_stored **stored)
{
    td_stored *found = td_table_find(&session->tensors, name);
    *stored = is_known(found) ? found : NULL;
    return (*stored || session->known == session->head.tensors) &&
           is_unchanged(session, stamp, name);
}

bool td_can_drop_buffer(const td_stored *stored)
{
    return stored->row.storage.map && !stored->is_borrowed && !stored->is_claimed &&
           (stored->buffer || stored->outdated.buffer);
}

void td_drop_buffer(td_stored *stored)
{
    td_buffer_release(stored->buffer);
    td_buffer_release(stored->outdated.buffer);
    stored->buffer = stored->outdated.buffer = NULL;
}

/* A pin may outlast the table's reference, and eviction could then no longer find the buffer. */
static void let_go(td_stored *stored)
{
    if (stored && stored->references > 1 && td_can_drop_buffer(stored))
        td_drop_buffer(stored);
    td_stored_release(stored);
}

void td_cache_remove(td_session *session, td_stored *stored)
{
    session->known -= is_known(stored);
    td_table_remove(&session->tensors, stored);
    let_go(stored);
}

/* If there is no memory to add it, a logged session's table just goes without. */
void td_cache_put(td_session *session, int64_t stamp, const char *name, td_stored *stored)
{
    if (!is_unchanged(session, stamp, name))
        return;
    td_stored *old = td_table_find(&session->tensors, name);
    if (!stored) {
        if (old)
            td_cache_remove(session, old);
        return;
    }
    td_error ignored;
    if (old)
        td_table_replace(&session->tensors, stored);
    else if (td_table_add(&session->tensors, stored, &ignored) != TD_OK)
        return;
    session->known += !is_known(old);
    td_stored_retain(stored)->is_reserved = false;
    stored->used_ns = session->last_used_ns;
    let_go(old);
}

void td_cache_inherit(td_stored *fetched, const td_stored *earlier)
{
    const td_tensor_row *row = &fetched->row, *old = &earlier->row;
    bool is_same =
        row->version.epoch == old->version.epoch && row->version.number == old->version.number;
    if (is_same && earlier->definition)
        fetched->definition = td_definition_retain(earlier->definition);
    if (fetched->buffer || earlier->is_claimed || (row->storage.map_id && !row->storage.map))
        return;
    fetched->read_bytes = earlier->read_bytes;
    if (is_same && earlier->buffer) {
        fetched->buffer = td_buffer_retain(earlier->buffer);
    } else if (row->storage.map && row->storage.map == old->storage.map &&
               row->storage.patch_count >= old->storage.patch_count) {
        fetched->outdated =
            earlier->buffer
                ? (struct td_outdated){earlier->buffer, old->storage.patch_count, td_row_bytes(old)}
                : earlier->outdated;
        if (fetched->outdated.buffer)
            td_buffer_retain(fetched->outdated.buffer);
    }
}
