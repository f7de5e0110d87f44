/*
 * Watches the clients' connections for three things that libmicrohttpd does not notice.
 *
 * While a worker has the request, the library is not watching its socket. A client that has gone
 * and one that has only closed its sending side look alike until something is sent to them, so they
 * get an interim "100 Continue", which every HTTP/1.1 client must skip. If that is answered with a
 * reset, the job is cancelled.
 *
 * The library's edge-triggered loop misses a close that arrives together with the last bytes, so a
 * cut-off upload would keep its memory until the idle time-out. Such a socket is woken again.
 *
 * That time-out counts only silence, so a client that trickles a byte now and then would hold its
 * memory for ever. The kernel's byte counts reveal such a client, and it is dropped.
 */
#pragma once

#include "core/base/job.h"

typedef struct td_connections td_connections;
typedef struct td_connection td_connection;

typedef struct td_connection_rules {
    int max_connections;
    int64_t stall_timeout_ns;
    bool encrypted; /* TLS, so nothing can be written directly to the socket */
} td_connection_rules;

/* What a connection is waiting for. */
typedef enum td_connection_phase {
    TD_CONNECTION_IDLE, /* the head of a request */
    TD_CONNECTION_UPLOADING,
    TD_CONNECTION_DISCARDING, /* the end of a body that is being discarded */
    TD_CONNECTION_WAITING,    /* the server */
    TD_CONNECTION_DOWNLOADING,
    TD_CONNECTION_DROPPED,
} td_connection_phase;

/* NULL on failure. Every connection must be removed before td_connections_free. */
td_connections *td_connections_new(td_connection_rules rules);
void td_connections_free(td_connections *connections);

/* Borrows a connection's socket, until td_connection_remove. NULL on failure. */
td_connection *td_connections_add(td_connections *connections, int socket);
void td_connection_remove(td_connection *client);

/* Whether it was accepted over the limit on connections, and the server is still over it. */
bool td_connection_is_surplus(const td_connection *client);

/* False if the connection has been dropped, perhaps with a 408: do not serve its request. */
TD_MUST_CHECK bool td_connection_enter(td_connection *client, td_connection_phase phase);

/*
 * Between these two calls, `job` is cancelled if the client disconnects, and nobody else may write
 * to the socket. For a client that takes no interim replies, only a reset shows a disconnect.
 */
void td_connection_attach(td_connection *client, td_job *job, bool takes_interim_replies);
void td_connection_detach(td_connection *client);

/* Handles the hang-ups that have arrived, without waiting. */
void td_connections_poll_hangups(td_connections *connections);

/* Drops slow connections; and at the limit, also some that are idle or discarding a body. */
void td_connections_drop_slow(td_connections *connections);

typedef struct td_connection_counts {
    int64_t open;
    int64_t dropped;
} td_connection_counts;

td_connection_counts td_connections_count(const td_connections *connections);
