#include "core/base/table.h"

#include <search.h>
#include <string.h>

typedef struct visitor {
    void (*visit)(void *entry, void *context);
    void *context;
} visitor;

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void *td_table_find(const td_table *table, const char *name)
{
    void **node = tfind(&name, &table->root, compare_names);
    return node ? *node : NULL;
}

td_status td_table_add(td_table *table, void *entry, td_error *error)
{
    if (!tsearch(entry, &table->root, compare_names))
        return td_fail(error, TD_OUT_OF_MEMORY, "the system refused the memory for a name");
    table->count++;
    return TD_OK;
}

void td_table_replace(td_table *table, void *entry)
{
    *(void **)tfind(entry, &table->root, compare_names) = entry;
}

void td_table_remove(td_table *table, const void *entry)
{
    tdelete(entry, &table->root, compare_names);
    table->count--;
}

static void visit_node(const void *node, VISIT moment, void *context)
{
    const visitor *walk = context;
    if (moment == postorder || moment == leaf) /* search.h's "postorder" means in-order */
        walk->visit(*(void *const *)node, walk->context);
}

void td_table_visit(const td_table *table, void (*visit)(void *entry, void *context), void *context)
{
    twalk_r(table->root, visit_node, &(visitor){visit, context});
}

static void keep(void *entry)
{
    (void)entry;
}

void td_table_clear(td_table *table, void (*dispose)(void *entry))
{
    if (table->root)
        tdestroy(table->root, dispose ? dispose : keep);
    *table = (td_table){0};
}
