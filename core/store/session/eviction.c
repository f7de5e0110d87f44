#include "core/store/session/eviction.h"

#include "core/base/checked.h"
#include "core/store/internal.h"
#include "core/store/session/cache.h"

enum { MOST_PICKED = 1024 };

/* The first pass lowers `until_ns` to the oldest use, and the second picks all used by then. */
typedef struct eviction {
    const td_budget *budget;
    const td_space *space;
    int64_t before_ns; /* those used since then are spared */
    int64_t until_ns;
    bool picks;
    td_stored *tensors[MOST_PICKED];
    int tensor_count;
    td_session *sessions[MOST_PICKED];
    int session_count;
} eviction;

static void consider_tensor(void *entry, void *context)
{
    eviction *self = context;
    td_stored *stored = entry;
    bool is_pinned = stored->references > 1;
    bool has_idle_buffer = td_can_drop_buffer(stored) &&
                           (!stored->buffer || td_buffer_references(stored->buffer) == 1);
    if (stored->is_claimed || (is_pinned && !has_idle_buffer) || stored->used_ns >= self->before_ns)
        return;
    if (!self->picks)
        self->until_ns = td_min(self->until_ns, stored->used_ns);
    else if (stored->used_ns <= self->until_ns && self->tensor_count < MOST_PICKED)
        self->tensors[self->tensor_count++] = td_stored_retain(stored);
}

static void consider_session(void *entry, void *context)
{
    eviction *self = context;
    td_session *session = entry;
    bool is_eligible = self->budget ? session->budget == self->budget
                                    : !self->space || session->device->space == self->space;
    if (!td_is_logged(session) || !is_eligible)
        return;
    int first = self->tensor_count;
    pthread_mutex_lock(&session->lock);
    td_table_visit(&session->tensors, consider_tensor, self);
    for (int i = first; i < self->tensor_count; i++)
        td_cache_remove(session, self->tensors[i]); /* which frees a large one's buffer at once */
    bool is_idle = session->tensors.count == 0 && session->references == 1 &&
                   session->last_used_ns < self->before_ns;
    pthread_mutex_unlock(&session->lock);

    if (is_idle && !self->picks)
        self->until_ns = td_min(self->until_ns, session->last_used_ns);
    else if (is_idle && session->last_used_ns <= self->until_ns &&
             self->session_count < MOST_PICKED)
        self->sessions[self->session_count++] = session;
}

/* Evicts all that are nearly as old as the oldest, so that many small tensors need few scans. */
bool td_evict(td_store *store, const td_budget *budget, const td_space *space, int64_t before_ns)
{
    eviction self = {budget, space, before_ns, INT64_MAX};
    pthread_rwlock_wrlock(&store->directory_lock);
    td_table_visit(&store->directory, consider_session, &self);
    self.picks = true;
    if (self.until_ns < INT64_MAX) {
        self.until_ns += td_max(td_now_ns() - self.until_ns, 0) / 8;
        td_table_visit(&store->directory, consider_session, &self);
    }
    for (int i = 0; i < self.session_count; i++)
        td_table_remove(&store->directory, self.sessions[i]);
    pthread_rwlock_unlock(&store->directory_lock);

    for (int i = 0; i < self.tensor_count; i++)
        td_stored_release(self.tensors[i]);
    for (int i = 0; i < self.session_count; i++)
        td_session_release(self.sessions[i]);
    store->activity.evictions += self.tensor_count;
    return self.tensor_count + self.session_count > 0;
}
