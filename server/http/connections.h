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

typedef struct td_peers td_peers;
typedef struct td_peer td_peer;

typedef struct td_peer_rules {
    int max_connections;
    int64_t stall_timeout_ns;
    bool encrypted; /* so that nothing can be written behind the library's back */
} td_peer_rules;

/* What a connection is waiting for. */
typedef enum td_peer_phase {
    TD_PEER_IDLE, /* the head of a request */
    TD_PEER_SENDING,
    TD_PEER_UNWELCOME, /* the end of a body that nobody wants */
    TD_PEER_WAITING,   /* for us */
    TD_PEER_READING,
    TD_PEER_DROPPED,
} td_peer_phase;

/* NULL if the system refuses. Every peer must be removed before td_peers_free. */
td_peers *td_peers_new(td_peer_rules rules);
void td_peers_free(td_peers *peers);

/* Borrows a connection's socket, until td_peer_remove. NULL if the system refuses. */
td_peer *td_peers_add(td_peers *peers, int socket);
void td_peer_remove(td_peer *peer);

/* Whether it came when there were too many already, and there still are. */
bool td_peer_is_surplus(const td_peer *peer);

/* False if it has been dropped, and perhaps told so: its request must then not be served. */
TD_MUST_CHECK bool td_peer_enter(td_peer *peer, td_peer_phase phase);

/*
 * Between these two calls, `job` is cancelled if the client goes, and nobody else may write to the
 * socket. Only a reset shows that a client which takes no interim replies has gone.
 */
void td_peer_attach(td_peer *peer, td_job *job, bool takes_interim_replies);
void td_peer_detach(td_peer *peer);

/* Acts on the hang-ups so far, without waiting. */
void td_peers_sweep(td_peers *peers);

/* Drops the slow; and when there is no room for more, the idle and the unwelcome too. */
void td_peers_patrol(td_peers *peers);

typedef struct td_peer_counts {
    int64_t open;
    int64_t dropped;
} td_peer_counts;

td_peer_counts td_peers_count(const td_peers *peers);
