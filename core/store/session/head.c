#include "core/store/session/head.h"

#include "core/store/codec.h"

#include <sys/random.h>

void td_head_from_row(td_head *head, const td_field *row)
{
    *head = (td_head){.id = row[1].number,
                      .durable = row[2].number != 0,
                      .ttl_us = row[4].number,
                      .left_us = row[5].number,
                      .owner = row[6].number,
                      .commits = row[7].number,
                      .stamp = row[8].number,
                      .tensors = row[9].number,
                      .bytes = row[10].number,
                      .recent_size = row[11].size <= TD_RECENT_BYTES ? row[11].size : 0};
    if (head->recent_size > 0)
        memcpy(head->recent, row[11].data, head->recent_size);
    td_copy_field(head->key, sizeof head->key, &row[0]);
    td_copy_field(head->device, sizeof head->device, &row[3]);
}

static td_status take_row(void *head, const td_field *row)
{
    td_head_from_row(head, row);
    return TD_OK;
}

td_status td_fetch_head(td_db_handle *handle, td_statement statement, td_head *head)
{
    td_head fetched = {.id = 0};
    statement.on_row = take_row;
    statement.context = &fetched;
    TD_TRY(td_db_run(handle, &statement));
    *head = fetched;
    return TD_OK;
}

/* Recent changes. A commit's names end with an empty one, and the oldest commit may be cut off. */

bool td_visit_changes_since(const td_head *head, int64_t stamp,
                            void (*visit)(const char *name, void *context), void *context)
{
    td_decoder in = {head->recent, head->recent + head->recent_size};
    for (int64_t reached = head->stamp; reached != stamp && !in.failed;) {
        reached = (int64_t)td_get_word(&in);
        for (const char *name; *(name = td_get_name(&in));)
            visit(name, context);
    }
    return !in.failed;
}

static void append_recent(td_head *next, const void *bytes, size_t size)
{
    size_t room = TD_RECENT_BYTES - next->recent_size, taken = size < room ? size : room;
    memcpy(next->recent + next->recent_size, bytes, taken);
    next->recent_size += taken;
}

void td_begin_recent(td_head *next, const td_head *head)
{
    next->recent_size = 0;
    append_recent(next, &head->stamp, sizeof head->stamp);
}

void td_add_recent(td_head *next, const char *name)
{
    append_recent(next, name, strlen(name) + 1);
}

void td_end_recent(td_head *next, const td_head *head)
{
    td_add_recent(next, "");
    append_recent(next, head->recent, head->recent_size);
}

const char *td_name_in_key(const char *key)
{
    const char *separator = strchr(key, TD_KEY_SEPARATOR);
    return separator ? separator + 1 : key;
}

td_status td_no_such_session(const char *key, td_error *error)
{
    return td_fail(error, TD_SESSION_NOT_FOUND,
                   "there is no session '%s'; a PUT to its URL creates it", td_name_in_key(key));
}

td_status td_random_id(int64_t *id, td_error *error)
{
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        return td_fail(error, TD_OVERLOADED, "the system gave no random bytes");
    *id = (int64_t)(bits >> 1 | 1);
    return TD_OK;
}
