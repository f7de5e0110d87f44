#include "core/store/programs/definitions.h"

#include "core/run/link.h"
#include "core/store/session/directory.h"
#include "core/store/session/view.h"

/* Of two threads that decode at once, the first to finish has its definition kept. */
static td_status definition_of(td_store *store, td_job *job, const td_pin *pin,
                               bool needs_only_weights, td_program_info *info)
{
    td_stored *stored = pin->stored;
    td_definition *found = stored->definition, *none = NULL;
    if (found) {
        td_definition_retain(found);
    } else {
        TD_TRY(td_decode_definition(job, store->options.read_program, info->name,
                                    &pin->entry.tensor, needs_only_weights, &found));
        if (!needs_only_weights && !atomic_compare_exchange_strong(&stored->definition, &none,
                                                                   td_definition_retain(found)))
            td_definition_release(found);
    }
    TD_TRY(td_definition_give_to_job(job, found));
    info->definition = found;
    return TD_OK;
}

static td_status read_definition(td_session_view *view, td_lookup *lookup, bool needs_only_weights,
                                 td_program_info *info)
{
    td_job *job = view->job;
    TD_TRY(view->catalog.pin(&view->catalog, job, lookup));
    if (!lookup->entry)
        return td_fail(&job->error, TD_PROGRAM_NOT_FOUND,
                       "there is no program '%s' in session '%s'", info->name,
                       td_name_in_key(view->session->key));
    memcpy(info->version, lookup->entry->version, sizeof info->version);
    return definition_of(view->store, job, (const td_pin *)lookup->entry, needs_only_weights, info);
}

td_status td_find_definition(td_store *store, td_job *job, td_session *session, const char *name,
                             bool needs_only_weights, td_program_info *info)
{
    *info = (td_program_info){name};
    TD_TRY(td_check_program_name(name, &job->error));
    td_lookup lookup = {td_program_key(job, name), .needs_elements = true};
    td_session_view *view = NULL;
    TD_TRY(lookup.name ? td_view_new(store, job, session, &view) : TD_OUT_OF_MEMORY);
    td_status status = read_definition(view, &lookup, needs_only_weights, info);
    td_view_end(view, false);
    return status;
}

/* Linking. */

typedef struct store_linker {
    td_linker linker; /* first, so that it casts to this struct */
    const td_run_place *place;
    td_session *other; /* the last other session that was needed: a reference; or NULL */
} store_linker;

static td_status find_for_linker(td_linker *linker, const char *session, const char *name,
                                 const td_definition **definition, const char **version)
{
    store_linker *self = (store_linker *)linker;
    const td_run_place *place = self->place;
    td_job *job = linker->job;
    bool is_own = linker->session && strcmp(session, linker->session) == 0;
    if (is_own && place->program && strcmp(name, place->program) == 0) {
        *definition = place->definition;
        return TD_OK;
    }
    if (!is_own && self->other && strcmp(session, td_name_in_key(self->other->key)) != 0) {
        td_session_release(self->other);
        self->other = NULL;
    }
    if (!is_own && !self->other)
        TD_TRY(td_use_session(place->store, job, session, &self->other));

    td_program_info *info = td_job_alloc(job, 1, sizeof *info);
    if (!info)
        return TD_OUT_OF_MEMORY;
    TD_TRY(td_find_definition(place->store, job, is_own ? place->session : self->other, name, false,
                              info));
    *definition = info->definition;
    *version = info->version;
    return TD_OK;
}

td_status td_link_at(const td_run_place *place, td_job *job, const td_program *program,
                     const td_program **linked)
{
    const char *session = place->session ? td_name_in_key(place->session->key) : NULL;
    store_linker self = {{job, session, find_for_linker}, place};
    td_status status = td_link_program(&self.linker, program, linked);
    if (self.other)
        td_session_release(self.other);
    return status;
}
