#include "core/run/definition.h"

#include "core/base/checked.h"
#include "core/base/name.h"
#include "core/run/lowering.h"

#include <inttypes.h>
#include <stdio.h>

static td_status check_count(td_job *job, size_t count)
{
    if (count <= TD_MAX_PARAMETERS)
        return TD_OK;
    return td_fail(&job->error, TD_LIMIT_EXCEEDED,
                   "a stored program is limited to %d parameters, and as many results",
                   TD_MAX_PARAMETERS);
}

td_status td_allocate_types(td_job *job, size_t count, td_tensor_type **types)
{
    TD_TRY(check_count(job, count));
    return (*types = td_job_alloc(job, count, sizeof **types)) ? TD_OK : TD_OUT_OF_MEMORY;
}

/* Completing. */

typedef struct named_size {
    const char *name; /* first, for the table */
    int number;
} named_size;

static td_status number_size(td_definition *self, td_table *named, const char *name, int *number)
{
    named_size *size = name ? td_table_find(named, name) : NULL;
    *number = size ? size->number : self->size_count++;
    if (size || !name)
        return TD_OK;
    if (!(size = td_job_alloc(&self->job, 1, sizeof *size)))
        return TD_OUT_OF_MEMORY;
    *size = (named_size){name, *number};
    return td_table_add(named, size, &self->job.error);
}

static td_status number_sizes(td_definition *self)
{
    td_table named = {0};
    td_status status = TD_OK;
    for (size_t i = 0; i < self->parameter_count; i++) {
        td_tensor_type *type = &self->parameters[i];
        for (int d = 0; d < type->shape.rank && status == TD_OK; d++) {
            if (type->shape.dims[d] == TD_ANY_SIZE)
                status = number_size(self, &named, type->size_names[d], &type->sizes[d]);
        }
    }
    td_table_clear(&named, NULL);
    return status;
}

static td_status list_tensors(td_definition *self, const td_lookup *first)
{
    size_t count = 0;
    for (const td_lookup *each = first; each; each = each->next)
        count++;
    if (!(self->tensors = td_job_alloc(&self->job, count, sizeof *self->tensors)))
        return TD_OUT_OF_MEMORY;
    for (const td_lookup *each = first; each; each = each->next)
        self->tensors[self->tensor_count++] = each->name;
    return TD_OK;
}

/* The first pass of lowering checks every name, and tells the stored ones from the rest. */
static td_status find_tensors(td_definition *self)
{
    td_job scratch;
    td_lowering lowering;
    td_job_init(&scratch, NULL, self->job.budget);
    td_lowering_init(&lowering, &scratch, NULL, 0, NULL, &self->program);
    lowering.scope.definition = self;
    td_status status = td_find_names(&lowering);
    if (status != TD_OK)
        self->job.error = scratch.error;
    else
        status = list_tensors(self, lowering.scope.lookups);
    td_lowering_finish(&lowering, false);
    td_job_finish(&scratch);
    return status;
}

static size_t count_names(const td_definition *self)
{
    const td_program *program = &self->program;
    size_t count = 1 + self->parameter_count + program->input_count + program->condition_count +
                   program->return_count + (program->references ? program->references->number : 0);
    for (size_t i = 0; i < program->step_count; i++) {
        const td_step *step = &program->steps[i];
        count += (size_t)td_max(step->as.count + step->out.count, 1);
        count += step->call ? step->call->argument_count : 0;
        for (int p = 0; step->op && step->op->params[p].name; p++)
            count += step->args[p] ? step->args[p]->item_count : 0;
    }
    return count;
}

static td_status complete(td_definition *self)
{
    TD_TRY(check_count(&self->job, self->program.return_count));
    self->name_count = count_names(self);
    self->writes = td_program_writes(&self->program);
    TD_TRY(number_sizes(self));
    return find_tensors(self);
}

static td_status read_source(td_definition *self, td_job *job, td_source_reader *read,
                             const char *name, const td_tensor *source)
{
    size_t size = (size_t)td_tensor_bytes(source);
    td_block copy;
    TD_TRY(td_block_new(self->job.budget, size + 1, &copy, &job->error));
    ((char *)copy.data)[size] = '\0';
    td_status status = td_tensor_read(source, job, 0, (int64_t)size, copy.data);
    if (status == TD_OK) {
        status = read(name, copy.data, size, self);
        status = status == TD_OK && !self->has_only_weights ? complete(self) : status;
        if (status != TD_OK)
            job->error = self->job.error;
    }
    td_block_free(&copy);
    return status;
}

td_status td_decode_definition(td_job *job, td_source_reader *read, const char *name,
                               const td_tensor *source, bool has_only_weights,
                               td_definition **definition)
{
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "decoding a program needs a worker");
    if (source->dtype != TD_UINT8 || source->shape.rank != 1)
        return td_fail(&job->error, TD_INVALID_FILE, "a program's source is a uint8 vector");
    td_block memory;
    TD_TRY(td_block_new(job->tenant_budget, sizeof(td_definition), &memory, &job->error));
    td_definition *self = memory.data;
    *self =
        (td_definition){.has_only_weights = has_only_weights, .memory = memory, .references = 1};
    td_job_init(&self->job, NULL, job->tenant_budget);
    self->job.deadline_ns = job->deadline_ns;

    td_status status = read_source(self, job, read, name, source);
    if (status == TD_OK) {
        *definition = self;
        return TD_OK;
    }
    td_job_keep_error(job);
    td_definition_release(self);
    return status;
}

/* References. */

td_definition *td_definition_retain(td_definition *definition)
{
    definition->references++;
    return definition;
}

void td_definition_release(td_definition *definition)
{
    if (!definition || --definition->references > 0)
        return;
    td_job_finish(&definition->job);
    td_block memory = definition->memory;
    td_block_free(&memory);
}

static void release_for_job(void *definition)
{
    td_definition_release(definition);
}

td_status td_definition_give_to_job(td_job *job, td_definition *definition)
{
    return td_job_defer(job, release_for_job, definition);
}

td_short_text td_shape_type_text(const td_tensor_type *type)
{
    enum { LONGEST_NAME = 20 };
    td_short_text text = {"["};
    char *end = text.text + 1;
    for (int d = 0; d < type->shape.rank; d++) {
        const char *name = type->size_names[d] ? type->size_names[d] : "any";
        end = stpcpy(end, d > 0 ? ", " : "");
        if (type->shape.dims[d] != TD_ANY_SIZE)
            end += sprintf(end, "%" PRId64, type->shape.dims[d]);
        else
            end = mempcpy(end, name, td_utf8_prefix(name, strnlen(name, LONGEST_NAME)));
    }
    stpcpy(end, "]");
    return text;
}
