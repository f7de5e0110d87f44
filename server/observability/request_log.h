/* What is kept of a request that has ended: its counts, and perhaps a line in the log. */
#pragma once

#include "server/http/request.h"

void td_log_request(td_request *request);
