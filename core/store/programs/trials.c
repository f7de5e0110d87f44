#include "core/store/programs/trials.h"

enum { MOST_TRIALS = 32 };

/* These have many divisors, so that most reshapes take them. Free size k gets k + 1 times one. */
static const int64_t first_sizes[] = {1, 840, 720};
enum { LARGE_SIZE = 720720 };

typedef struct trials {
    const td_run_place *place;
    td_job *job;
    td_program program;
    td_input *inputs;
    td_program_info *info;
    td_tensor_type *results;

    int64_t sizes[MOST_TRIALS];
    int count;
    int passed;
    td_tensor *first_results; /* of the first trial to pass */
    int64_t first_size;
    td_error first_error;
    bool errors_differ;
} trials;

static int64_t size_of(int free_size, int64_t trial_size)
{
    return trial_size == 1 ? 1 : (free_size + 1) * trial_size;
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
    self->first_results = td_job_alloc(job, result_count, sizeof *self->first_results);
    if (!steps || !site || !names || !arguments || !self->inputs || !self->results ||
        !self->first_results)
        return TD_OUT_OF_MEMORY;

    for (size_t i = 0; i < count; i++) {
        const td_tensor_type *type = &definition->parameters[i];
        names[i] = type->name;
        arguments[i] = (td_arg){TD_ARG_TEXT, type->name};
        self->inputs[i] =
            (td_input){type->name, .is_unknown = !type->has_dtype || !type->has_shape};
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
                                 .is_one_call = true,    .is_trial = true};
    return TD_OK;
}

/* What the trials show. */

/* The name of the free size that a dim has equalled in two trials; or NULL. */
static const char *name_of_size(const trials *self, int64_t first, int64_t now, int64_t trial_size)
{
    const td_definition *definition = self->place->definition;
    for (size_t i = 0; i < definition->parameter_count; i++) {
        const td_tensor_type *type = &definition->parameters[i];
        for (int d = 0; d < type->shape.rank; d++) {
            if (type->size_names[d] && first == size_of(type->sizes[d], self->first_size) &&
                now == size_of(type->sizes[d], trial_size))
                return type->size_names[d];
        }
    }
    return NULL;
}

/* With free sizes, a dim is known only once two trials have passed, and while all agree on it. */
static void note_result(trials *self, size_t number, const td_tensor *tensor, int64_t trial_size)
{
    td_tensor_type *type = &self->results[number];
    const td_tensor *first = &self->first_results[number];
    if (self->passed == 0) {
        self->first_results[number] = *tensor;
        type->has_dtype = type->has_shape = tensor->shape.rank >= 0;
        type->dtype = tensor->dtype;
        type->shape = type->has_shape ? tensor->shape : (td_shape){0};
    }
    type->has_shape &= tensor->shape.rank == first->shape.rank;
    for (int d = 0;
         type->has_shape && self->place->definition->size_count > 0 && d < first->shape.rank; d++) {
        int64_t size = tensor->shape.dims[d];
        const char *name = name_of_size(self, first->shape.dims[d], size, trial_size);
        bool is_fixed = size == first->shape.dims[d] &&
                        (self->passed == 1 || (self->passed > 1 && type->shape.dims[d] == size));
        type->shape.dims[d] = is_fixed ? size : TD_ANY_SIZE;
        type->size_names[d] =
            self->passed == 1 || (self->passed > 1 && name == type->size_names[d]) ? name : NULL;
    }
}

static bool has_only_free_batch(const td_definition *definition)
{
    for (size_t i = 0; i < definition->parameter_count; i++) {
        for (int d = 1; d < definition->parameters[i].shape.rank; d++) {
            if (definition->parameters[i].shape.dims[d] == TD_ANY_SIZE)
                return false;
        }
    }
    return definition->size_count == 1;
}

static void add_size(trials *self, int64_t size)
{
    for (int i = 0; i < self->count; i++) {
        if (self->sizes[i] == size)
            return;
    }
    if (size > 0 && size < INT32_MAX && self->count < MOST_TRIALS)
        self->sizes[self->count++] = size;
}

/* A batch may have to match a stored table, so the sizes that a failed step met are tried too. */
static void note_failure(trials *self, const td_shape *suspects, bool is_first)
{
    const td_error *error = &self->job->error;
    if (is_first)
        self->first_error = *error;
    self->errors_differ |= strcmp(error->detail, self->first_error.detail) != 0;
    if (self->passed > 0 || !has_only_free_batch(self->place->definition))
        return;
    add_size(self, LARGE_SIZE);
    for (int i = 0; i < suspects->rank; i++) {
        for (int64_t offset = -1; offset <= 1 && suspects->dims[i] < INT32_MAX; offset++)
            add_size(self, suspects->dims[i] + offset);
    }
}

/* Running. */

static td_status run_trial(trials *self, int number)
{
    const td_definition *definition = self->place->definition;
    int64_t size = self->sizes[number];
    for (size_t i = 0; i < definition->parameter_count; i++) {
        const td_tensor_type *type = &definition->parameters[i];
        td_tensor *tensor = &self->inputs[i].literal.tensor;
        *tensor = (td_tensor){type->dtype, type->shape};
        for (int d = 0; d < type->shape.rank; d++) {
            if (type->shape.dims[d] == TD_ANY_SIZE)
                tensor->shape.dims[d] = size_of(type->sizes[d], size);
        }
    }
    td_outcome outcome = {0};
    td_run run = {self->job, &self->program, .outcome = &outcome};
    td_status status = td_run_at(self->place, &run);
    self->info->writes |= run.calls_write;
    if (td_is_callers_fault(status)) {
        note_failure(self, &outcome.suspect_sizes, number == 0);
        return TD_OK;
    }
    TD_TRY(status);
    self->first_size = self->passed == 0 ? size : self->first_size;
    for (size_t i = 0; i < outcome.result_count; i++)
        note_result(self, i, &outcome.results[i].tensor, size);
    self->passed++;
    return TD_OK;
}

td_status td_try_program(const td_run_place *place, td_job *job, const td_program *uploads,
                         td_program_info *info)
{
    const td_definition *definition = place->definition;
    trials self = {place, job, .info = info};
    TD_TRY(make_program(&self, uploads));
    info->writes = definition->writes;
    info->results = definition->results ? definition->results : self.results;
    int first_count = definition->size_count > 0 ? (int)TD_COUNT_OF(first_sizes) : 1;
    for (int i = 0; i < first_count; i++)
        add_size(&self, first_sizes[i]);
    for (int i = 0;
         i < self.count && !(self.passed > 0 && (definition->results || i >= first_count)); i++)
        TD_TRY(run_trial(&self, i));

    if (self.passed > 0 || (self.errors_differ && !has_only_free_batch(definition)))
        return TD_OK;
    job->error = self.first_error;
    return self.errors_differ
               ? td_locate(&job->error, "no free size that was tried fits, such as 1")
               : job->error.code;
}
