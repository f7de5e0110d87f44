#include "server/peers.h"

#include "server/quantity.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

/* Shorter work is cheaper to finish than to ask about. */
#define PROBE_DELAY (40 * TD_MILLISECOND)
#define NEVER INT64_MAX

/* Level-triggered events rotate, so what one sweep leaves, the next takes. */
enum { SWEEP_SIZE = 1024 };

struct td_peers {
    int hang_ups;         /* an epoll set that reports nothing else */
    pthread_mutex_t lock; /* guards the peers in it, and keeps them alive through a sweep */
};

struct td_peer {
    td_peers *peers;
    int socket;
    td_job *job; /* or NULL */
    int64_t probe_at_ns;
};

td_peers *td_peers_new(void)
{
    td_peers *peers = calloc(1, sizeof *peers);
    if (!peers)
        return NULL;
    peers->hang_ups = epoll_create1(EPOLL_CLOEXEC);
    if (peers->hang_ups < 0) {
        free(peers);
        return NULL;
    }
    pthread_mutex_init(&peers->lock, NULL);
    return peers;
}

void td_peers_free(td_peers *peers)
{
    close(peers->hang_ups);
    pthread_mutex_destroy(&peers->lock);
    free(peers);
}

td_peer *td_peers_add(td_peers *peers, int socket)
{
    td_peer *peer = malloc(sizeof *peer);
    if (!peer)
        return NULL;
    *peer = (td_peer){.peers = peers, .socket = socket};

    struct epoll_event interest = {.events = EPOLLRDHUP, .data.ptr = peer};
    pthread_mutex_lock(&peers->lock);
    bool added = epoll_ctl(peers->hang_ups, EPOLL_CTL_ADD, socket, &interest) == 0;
    pthread_mutex_unlock(&peers->lock);
    if (added)
        return peer;
    free(peer);
    return NULL;
}

void td_peer_remove(td_peer *peer)
{
    pthread_mutex_lock(&peer->peers->lock);
    epoll_ctl(peer->peers->hang_ups, EPOLL_CTL_DEL, peer->socket, NULL);
    pthread_mutex_unlock(&peer->peers->lock);
    free(peer);
}

void td_peer_attach(td_peer *peer, td_job *job, bool takes_interim_replies)
{
    pthread_mutex_lock(&peer->peers->lock);
    peer->job = job;
    peer->probe_at_ns = takes_interim_replies ? td_now_ns() + PROBE_DELAY : NEVER;
    pthread_mutex_unlock(&peer->peers->lock);
}

void td_peer_detach(td_peer *peer)
{
    td_peer_attach(peer, NULL, false);
}

/* Waits for room in the socket, since half an interim reply would corrupt the real one. */
static void probe(td_peer *peer)
{
    static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
    struct pollfd room = {.fd = peer->socket, .events = POLLOUT};
    if (poll(&room, 1, 0) == 1 &&
        send(peer->socket, interim, sizeof interim - 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        peer->probe_at_ns = NEVER;
}

static void handle_hang_up(td_peer *peer, bool reset)
{
    if (!peer->job)
        shutdown(peer->socket, SHUT_RD); /* loses no unread bytes, but makes a new edge */
    else if (reset)
        td_job_cancel(peer->job);
    else if (td_now_ns() >= peer->probe_at_ns)
        probe(peer);
}

void td_peers_sweep(td_peers *peers)
{
    struct epoll_event events[SWEEP_SIZE];
    pthread_mutex_lock(&peers->lock);
    int count = epoll_wait(peers->hang_ups, events, SWEEP_SIZE, 0);
    for (int i = 0; i < count; i++)
        handle_hang_up(events[i].data.ptr, events[i].events & (EPOLLHUP | EPOLLERR));
    pthread_mutex_unlock(&peers->lock);
}
