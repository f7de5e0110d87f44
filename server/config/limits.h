/* The server's fixed limits. Those that an operator can change are in settings.h. */
#pragma once

enum {
    /* Beyond --max-connections: accepted only to be refused by name, or to answer a probe. */
    TD_SPARE_CONNECTIONS = 64,

    /* A transfer that stays below this for --stall-timeout is dropped. */
    TD_LEAST_BYTES_A_SECOND = 1024,

    TD_MAX_REQUEST_ID_BYTES = 128,

    /* Longer than cloud load balancers keep theirs, so that they never reuse a closed one. */
    TD_IDLE_SECONDS = 620,

    /* The request line and headers together. It is cleared for every request, so more is slower. */
    TD_MAX_HEADER_BYTES = 32 << 10,

    TD_DEFAULT_PAGE = 1000,
    TD_MAX_PAGE = 10000,

    /* Beyond --max-memory, for the small requests that must work when it is used up. */
    TD_RESERVE_BYTES = 64 << 20,

    /* Idempotency keys may take this much of a database in memory; the rest is for sessions. */
    TD_KEY_ROOM_BYTES = 192 << 20,

    /* Where there may be several tenants, each has this fraction of those two. */
    TD_TENANTS_TO_FILL = 4,
};
