#include "core/store/session/head.h"

#include <sys/random.h>

void td_head_from_row(td_head *head, const td_field *row)
{
    *head = (td_head){.id = row[1].number,
                      .durable = row[2].number != 0,
                      .ttl_us = row[4].number,
                      .left_us = row[5].number,
                      .owner = row[6].number,
                      .batches = row[7].number,
                      .writes = row[8].number,
                      .checkpoint = row[9].number,
                      .checkpoint_writes = row[10].number,
                      .tensors = row[11].number,
                      .bytes = row[12].number,
                      .digest = row[13].number,
                      .stored_bytes = row[14].number,
                      .replay_ns = row[15].number,
                      .chain = row[16].number};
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
