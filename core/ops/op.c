#include "core/ops/op.h"

#include "core/base/name.h"
#include "core/base/suggest.h"
#include "core/ops/families/family.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SPELLINGS = 512, LONGEST_SPELLING = 40 };

#define FAMILY_ADDRESS(file) &td_##file##_ops,
static const td_family *const families[] = {TD_FAMILIES(FAMILY_ADDRESS)};

size_t td_op_count(void)
{
    size_t count = 0;
    for (size_t f = 0; f < TD_COUNT_OF(families); f++)
        count += families[f]->count;
    return count;
}

const td_op *td_op_at(size_t number)
{
    for (size_t f = 0; f < TD_COUNT_OF(families); f++) {
        if (number < families[f]->count)
            return &families[f]->ops[number];
        number -= families[f]->count;
    }
    return NULL;
}

/* Sets `before` to the number of ops in earlier families. */
static const td_family *family_of(const td_op *op, size_t *before)
{
    const td_family *const *family = families;
    for (*before = 0; (uintptr_t)op - (uintptr_t)(*family)->ops >= (*family)->count * sizeof *op;)
        *before += (*family++)->count;
    return *family;
}

size_t td_op_number(const td_op *op)
{
    size_t before = 0;
    const td_family *family = family_of(op, &before);
    return before + (size_t)(op - family->ops);
}

const char *td_op_family(const td_op *op)
{
    size_t before = 0;
    return family_of(op, &before)->name;
}

/* Every name and alias, sorted; built once, and constant afterwards. */
static struct spelling {
    const char *name;
    const td_op *op;
} spellings[MOST_SPELLINGS];
static size_t spelling_count;

static int compare_spellings(const void *a, const void *b)
{
    return strcmp(((const struct spelling *)a)->name, ((const struct spelling *)b)->name);
}

static void sort_spellings(void)
{
    for (size_t i = 0; i < td_op_count() && spelling_count + 2 <= MOST_SPELLINGS; i++) {
        const td_op *op = td_op_at(i);
        spellings[spelling_count++] = (struct spelling){op->name, op};
        if (op->alias)
            spellings[spelling_count++] = (struct spelling){op->alias, op};
    }
    qsort(spellings, spelling_count, sizeof *spellings, compare_spellings);
}

static const td_op *spelled(const char *name)
{
    static pthread_once_t sorted = PTHREAD_ONCE_INIT;
    pthread_once(&sorted, sort_spellings);
    const struct spelling *found = bsearch(&(struct spelling){.name = name}, spellings,
                                           spelling_count, sizeof *spellings, compare_spellings);
    return found ? found->op : NULL;
}

td_status td_op_find(const char *name, const td_op **op, bool *in_place, td_error *error)
{
    size_t length = strlen(name);
    *in_place = length > 0 && name[length - 1] == '_';
    *op = spelled(name);
    if (*op)
        return TD_OK;

    char stem[LONGEST_SPELLING] = "";
    if (*in_place && length <= sizeof stem)
        *op = spelled(memcpy(stem, name, length - 1));
    if (*op && ((*op)->traits & TD_IN_PLACE))
        return TD_OK;
    if (*op && !((*op)->traits & TD_ONLY_IN_PLACE))
        return td_fail(error, TD_OP_NOT_FOUND,
                       "'%s' has no in-place form; call it with \"out\" to store its result", stem);

    td_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < spelling_count; i++)
        td_suggestion_offer(&suggestion, spellings[i].name);
    if (2 * (size_t)suggestion.distance > length)
        return td_fail(error, TD_OP_NOT_FOUND, "there is no op '%.100s'; /v1/ops lists them", name);
    return td_fail(error, TD_OP_NOT_FOUND, "there is no op '%.100s'; did you mean '%s'?", name,
                   suggestion.nearest);
}

int td_op_param_count(const td_op *op)
{
    int count = 0;
    while (op->params[count].name)
        count++;
    return count;
}

int td_op_find_param(const td_op *op, const char *name)
{
    for (int i = 0; op->params[i].name; i++) {
        const td_param *param = &op->params[i];
        if (td_same_text(param->name, name) || (param->alias && td_same_text(param->alias, name)))
            return i;
    }
    return -1;
}

bool td_op_needs_session(const td_op *op)
{
    return op->traits & (TD_ONLY_IN_PLACE | TD_REMOVES_INPUT);
}

bool td_op_takes_dtype(const td_op *op, td_dtype dtype)
{
    static const unsigned refusal[] = {[TD_KIND_BOOL] = TD_NO_BOOL,
                                       [TD_KIND_INTEGER] = TD_NO_INTEGER,
                                       [TD_KIND_FLOAT] = TD_NO_FLOAT};
    return !(op->traits & refusal[td_dtype_kind(dtype)]);
}

const char *td_param_type_name(td_param_type type)
{
    static const char *const names[] = {
        [TD_PARAM_TENSOR] = "tensor",   [TD_PARAM_TENSORS] = "tensors",
        [TD_PARAM_INDICES] = "indices", [TD_PARAM_NUMBER] = "number",
        [TD_PARAM_INT] = "int",         [TD_PARAM_INTS] = "ints",
        [TD_PARAM_BOOL] = "bool",       [TD_PARAM_DTYPE] = "dtype",
        [TD_PARAM_CHOICE] = "choice",   [TD_PARAM_TEXT] = "text",
    };
    return names[type];
}
