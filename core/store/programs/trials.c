#include "core/store/programs/trials.h"

#include "core/run/lowering.h"

#include <string.h>

/* These have many divisors, so that most reshapes take them. The last two are for a lone batch. */
static const int64_t trial_sizes[] = {1, 24, 840, 27720, 55440};

/* What the trials have shown of a result. */
typedef struct seen_result {
    int count; /* of the trials that knew it */
    td_shape first;
    int64_t first_size;
} seen_result;

typedef struct trials {
    const td_run_place *place;
    td_job *job;
    td_program program;
    td_input *inputs;
    td_tensor_type *results;
    seen_result *seen;

    bool has_passed;
    const td_trial_failure *furthest;
    int agreeing; /* the trials that failed as that did; or −1, if one failed otherwise there */
} trials;

/* No small sum or product of the factors is another of them. */
static int64_t size_of(int free_size, int64_t trial_size)
{
    static const int factors[] = {1, 5, 13, 19, 29, 37};
    return trial_size == 1 ? 1 : factors[(size_t)free_size % TD_COUNT_OF(factors)] * trial_size;
}

static td_status make_program(trials *self, const td_program *uploads)
{
    const td_definition *definition = self->place->definition;
    size_t count = definition->parameter_count, result_count = definition->program.return_count;
    td_job *job = self->job;
    td_step *steps = td_job_alloc(job, uploads->step_count + 1, sizeof *steps);
    td_call_site *site = td_job_alloc(job, 1, sizeof *site);
    const char **names = td_job_alloc(job, count, sizeof *names);
    td_arg *arguments = td_job_alloc(job, count, sizeof *arguments);
    self->inputs = td_job_alloc(job, count, sizeof *self->inputs);
    self->results = td_job_alloc(job, result_count, sizeof *self->results);
    self->seen = td_job_alloc(job, result_count, sizeof *self->seen);
    if (!steps || !site || !names || !arguments || !self->inputs || !self->results || !self->seen)
        return TD_OUT_OF_MEMORY;

    for (size_t i = 0; i < count; i++) {
        const td_tensor_type *type = &definition->parameters[i];
        names[i] = type->name;
        arguments[i] = (td_arg){TD_ARG_TEXT, type->name};
        self->inputs[i].name = type->name;
    }
    for (size_t i = 0; i < result_count; i++)
        self->results[i].name = definition->program.returns[i];
    for (size_t i = 0; i < uploads->step_count; i++)
        steps[i] = uploads->steps[i];
    *site = (td_call_site){self->place->program, NULL, names, arguments, count};
    steps[uploads->step_count].call = site;
    self->program = (td_program){self->inputs,           count,
                                 .steps = steps,         uploads->step_count + 1,
                                 .call_count = 1,        .discards = uploads->discards,
                                 uploads->discard_count, .names_programs = true,
                                 .is_one_call = true,    .purpose = TD_TO_TRY};
    return TD_OK;
}

/* What the trials show. */

/* The name of the one free size that a dim has equalled in two trials; or NULL. */
static const char *name_of_size(const td_definition *definition, const seen_result *seen, int dim,
                                int64_t now, int64_t trial_size)
{
    const char *found = NULL;
    for (size_t i = 0; i < definition->parameter_count; i++) {
        const td_tensor_type *type = &definition->parameters[i];
        for (int d = 0; d < type->shape.rank; d++) {
            if (type->shape.dims[d] != TD_ANY_SIZE || now != size_of(type->sizes[d], trial_size) ||
                seen->first.dims[dim] != size_of(type->sizes[d], seen->first_size))
                continue;
            if (!type->size_names[d] || (found && strcmp(found, type->size_names[d]) != 0))
                return NULL;
            found = type->size_names[d];
        }
    }
    return found;
}

/* With free sizes, a dim is known only once two trials have given it, and while all agree on it. */
static void note_result(trials *self, size_t number, const td_tensor *tensor, int64_t trial_size)
{
    const td_definition *definition = self->place->definition;
    td_tensor_type *type = &self->results[number];
    seen_result *seen = &self->seen[number];
    if (seen->count == 0) {
        *seen = (seen_result){0, tensor->shape, trial_size};
        *type = (td_tensor_type){type->name, true, true, tensor->dtype, tensor->shape};
    }
    type->has_shape &= tensor->shape.rank == seen->first.rank;
    for (int d = 0; type->has_shape && definition->size_count > 0 && d < seen->first.rank; d++) {
        int64_t size = tensor->shape.dims[d];
        const char *name = name_of_size(definition, seen, d, size, trial_size);
        bool is_second = seen->count == 1, is_later = seen->count > 1;
        bool is_fixed =
            size == seen->first.dims[d] && (is_second || (is_later && type->shape.dims[d] == size));
        type->shape.dims[d] = is_fixed ? size : TD_ANY_SIZE;
        type->size_names[d] = is_second || (is_later && name == type->size_names[d]) ? name : NULL;
    }
    seen->count++;
}

static bool fail_alike(const td_trial_failure *a, const td_trial_failure *b)
{
    const int64_t *sizes = a->grounds.unequal;
    return sizes[0] != sizes[1] ? memcmp(sizes, b->grounds.unequal, sizeof a->grounds.unequal) == 0
                                : strcmp(a->error.detail, b->error.detail) == 0;
}

static void note_failure(trials *self, const td_trial_failure *failure)
{
    self->has_passed |= !failure;
    if (failure && (!self->furthest || failure->place > self->furthest->place)) {
        self->furthest = failure;
        self->agreeing = 1;
    } else if (failure && failure->place == self->furthest->place && self->agreeing > 0) {
        self->agreeing = fail_alike(self->furthest, failure) ? self->agreeing + 1 : -1;
    }
}

/* A table that is too short now may be appended to. */
static bool cannot_run(const trials *self)
{
    const td_definition *definition = self->place->definition;
    bool may_read_tables = definition->tensor_count > definition->weight_count ||
                           definition->program.references || definition->program.call_count > 0;
    return !self->has_passed && self->agreeing >= (definition->size_count > 0 ? 2 : 1) &&
           !(self->furthest->grounds.lacks_elements && may_read_tables);
}

/* Running. */

/* Returns the most free sizes that one parameter has. */
static int size_inputs(const trials *self, int64_t trial_size)
{
    const td_definition *definition = self->place->definition;
    int most = 0;
    for (size_t i = 0; i < definition->parameter_count; i++) {
        const td_tensor_type *type = &definition->parameters[i];
        td_tensor *tensor = &self->inputs[i].literal.tensor;
        *tensor = (td_tensor){type->dtype, type->shape};
        for (int d = 0, count = 0; d < type->shape.rank; d++) {
            if (type->shape.dims[d] != TD_ANY_SIZE)
                continue;
            tensor->shape.dims[d] = size_of(type->sizes[d], trial_size);
            most = ++count > most ? count : most;
        }
        self->inputs[i].is_unknown = !type->has_dtype || !type->has_shape ||
                                     td_shape_check(&tensor->shape, &(td_error){0}) != TD_OK;
    }
    return most;
}

td_status td_try_program(const td_run_place *place, td_job *job, const td_program *uploads,
                         td_program_info *info)
{
    enum { LARGEST_WITH_SEVERAL = 840 };
    const td_definition *definition = place->definition;
    trials self = {place, job};
    TD_TRY(make_program(&self, uploads));
    info->writes = definition->writes;
    info->results = definition->results ? definition->results : self.results;
    for (size_t t = 0; t < TD_COUNT_OF(trial_sizes) && !(self.has_passed && definition->results);
         t++) {
        int free_count = size_inputs(&self, trial_sizes[t]);
        if ((t > 0 && free_count == 0) || (free_count > 1 && trial_sizes[t] > LARGEST_WITH_SEVERAL))
            break;
        td_outcome outcome;
        td_run run = {job, &self.program, .outcome = &outcome};
        td_status status = td_run_at(place, &run);
        info->writes |= run.calls_write;
        TD_TRY(status);
        note_failure(&self, outcome.failure);
        for (size_t i = 0; i < outcome.result_count; i++) {
            if (outcome.results[i].tensor.shape.rank >= 0)
                note_result(&self, i, &outcome.results[i].tensor, trial_sizes[t]);
        }
    }
    if (!cannot_run(&self))
        return TD_OK;
    job->error = self.furthest->error;
    return job->error.code;
}
