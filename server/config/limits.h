/* The server's fixed limits. Those that an operator can change are in settings.h. */
#pragma once

enum {
    /* Beyond --max-connections: accepted only to send an error, or to answer a health probe. */
    TD_SPARE_CONNECTIONS = 64,

    /* A transfer that stays below this for --stall-timeout is dropped. */
    TD_LEAST_BYTES_A_SECOND = 1024,

    TD_MAX_REQUEST_ID_BYTES = 128,

    /* Longer than cloud load balancers' idle time-outs, so they never reuse a closed connection. */
    TD_IDLE_SECONDS = 620,

    /* The request line and headers together. Each request clears this much, so more is slower. */
    TD_MAX_HEADER_BYTES = 32 << 10,

    TD_DEFAULT_PAGE = 1000,
    TD_MAX_PAGE = 10000,

    /* Beyond --max-memory, for the small requests that must work when it is used up. */
    TD_RESERVE_BYTES = 64 << 20,

    /* Idempotency keys may take this much of a database in memory; the rest is for sessions. */
    TD_KEY_ROOM_BYTES = 192 << 20,

    /* With a tokens file, each tenant gets one part in this many of the two limits above. */
    TD_TENANT_SHARES = 4,
};
