/*
 * The clients' connections, watched for what libmicrohttpd does not notice.
 *
 * While a worker has the request, the library is not watching its socket. A client that has gone
 * and one that has only closed its sending side look alike until something is sent to them, so they
 * get an interim "100 Continue", which every HTTP/1.1 client must skip. If that is answered with a
 * reset, the job is cancelled.
 *
 * The library's edge-triggered loop misses a close that arrives together with the last bytes, so a
 * cut-off upload would keep its memory until the idle time-out. Such a socket is woken again.
 *
 * And that time-out counts only silence, so a client that moves a byte now and then would hold its
 * memory for ever. The kernel's byte counts show such a drip.
 */
#pragma once

#include "core/base/job.h"

typedef struct td_connections td_connections;
typedef struct td_connection td_connection;

typedef struct td_connection_rules {
    int max_connections;
    int64_t stall_timeout_ns;
    bool encrypted; /* so that nothing can be written behind the library's back */
} td_connection_rules;

/* What a connection is waiting for. */
typedef enum td_connection_phase {
    TD_CONNECTION_IDLE, /* the head of a request */
    TD_CONNECTION_SENDING,
    TD_CONNECTION_UNWELCOME, /* the end of a body that nobody wants */
    TD_CONNECTION_WAITING,   /* for us */
    TD_CONNECTION_READING,
    TD_CONNECTION_DROPPED,
} td_connection_phase;

/* NULL if the system refuses. Every peer must be removed before td_connections_free. */
td_connections *td_connections_new(td_connection_rules rules);
void td_connections_free(td_connections *connections);

/* Borrows a connection's socket, until td_connection_remove. NULL if the system refuses. */
td_connection *td_connections_add(td_connections *connections, int socket);
void td_connection_remove(td_connection *peer);

/* Whether it came when there were too many already, and there still are. */
bool td_connection_is_surplus(const td_connection *peer);

/* False if it has been dropped, and perhaps told so: its request must then not be served. */
TD_MUST_CHECK bool td_connection_enter(td_connection *peer, td_connection_phase phase);

/*
 * Between these two calls, `job` is cancelled if the client goes, and nobody else may write to the
 * socket. Only a reset shows that a client which takes no interim replies has gone.
 */
void td_connection_attach(td_connection *peer, td_job *job, bool takes_interim_replies);
void td_connection_detach(td_connection *peer);

/* Acts on the hang-ups so far, without waiting. */
void td_connections_sweep(td_connections *connections);

/* Drops the slow; and when there is no room for more, the idle and the unwelcome too. */
void td_connections_patrol(td_connections *connections);

typedef struct td_connection_counts {
    int64_t open;
    int64_t dropped;
} td_connection_counts;

td_connection_counts td_connections_count(const td_connections *connections);
