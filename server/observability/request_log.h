/* Records a finished request in the metrics and, if its level is enabled, in the log. */
#pragma once

#include "server/http/request.h"

void td_log_request(td_request *request);
