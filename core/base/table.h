/*
 * An ordered table of named entries: a balanced tree, so that no choice of names makes it slow.
 * An entry is any struct whose first member is its name, a `const char *`. The table owns none.
 */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* A zeroed table is empty. */
typedef struct td_table {
    void *root;
    size_t count;
} td_table;

void *td_table_find(const td_table *table, const char *name);

/* The entry's name must not be in the table yet. */
TD_MUST_CHECK td_status td_table_add(td_table *table, void *entry, td_error *error);

/* Puts `entry` in the place of the one that has its name. This cannot fail. */
void td_table_replace(td_table *table, void *entry);

void td_table_remove(td_table *table, const void *entry);

/* Visits the entries in byte order of their names. `visit` must not change the table. */
void td_table_visit(const td_table *table, void (*visit)(void *entry, void *context),
                    void *context);

/* Empties the table, passing each entry to `dispose` if that is not NULL. */
void td_table_clear(td_table *table, void (*dispose)(void *entry));
