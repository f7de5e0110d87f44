/*
 * Notices clients that have hung up, in the two cases where libmicrohttpd does not.
 *
 * While a worker has the request, the library is not watching its socket. A client that has gone
 * and one that has only closed its sending side look alike until something is sent to them, so
 * they get an interim "100 Continue", which every HTTP/1.1 client must skip. If that is answered
 * with a reset, the job is cancelled.
 *
 * And the library's edge-triggered loop misses a close that arrives together with the last bytes,
 * so a cut-off upload would keep its memory until the idle time-out. Such a socket is woken again.
 */
#pragma once

#include "core/base/job.h"

typedef struct td_peers td_peers;
typedef struct td_peer td_peer;

/* NULL if the system refuses. Every peer must be removed before td_peers_free. */
td_peers *td_peers_new(void);
void td_peers_free(td_peers *peers);

/* Borrows a connection's socket, until td_peer_remove. NULL if the system refuses. */
td_peer *td_peers_add(td_peers *peers, int socket);
void td_peer_remove(td_peer *peer);

/*
 * Between these two calls, `job` is cancelled if the client goes, and nobody else may write to the
 * socket. Only a reset shows that a client which takes no interim replies has gone.
 */
void td_peer_attach(td_peer *peer, td_job *job, bool takes_interim_replies);
void td_peer_detach(td_peer *peer);

/* Acts on the hang-ups so far, without waiting. */
void td_peers_sweep(td_peers *peers);
