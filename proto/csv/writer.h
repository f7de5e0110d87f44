/* Writes CSV as the reply is sent: with commas, decimal points, and a line feed after each row. */
#pragma once

#include "proto/api/reply.h"

/* Whether the tensors are one of rank 2 at most, or with a header, vectors of one length. */
bool td_csv_can_hold(const td_result *tensors, size_t count, bool has_header);

/*
 * Borrows the tensors until the reply has been sent. The header is their labels. Several that are
 * not in memory are loaded, which may give TD_WOULD_BLOCK.
 */
TD_MUST_CHECK td_status td_csv_reply(td_job *job, td_result *tensors, size_t count, bool has_header,
                                     td_reply *reply);
