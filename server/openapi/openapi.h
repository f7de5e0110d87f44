/* The OpenAPI 3.1 description of the service, made from the route and op tables. */
#pragma once

#include "proto/api/reply.h"

/* Made on the first call, outside every budget, and constant afterwards. */
const td_segment *td_openapi_document(void);
