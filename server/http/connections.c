#include "server/http/connections.h"

#include "proto/api/problem.h"
#include "server/config/limits.h"
#include "server/config/quantity.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

/* Shorter work is cheaper to finish than to ask about. */
#define PROBE_DELAY (40 * TD_MILLISECOND)
#define NEVER INT64_MAX

/* Level-triggered events rotate, so what one sweep leaves, the next takes. */
enum { SWEEP_SIZE = 1024 };

/* A peer's state is its phase, and above that a count of its changes. */
enum { PHASE_BITS = 3, PHASE_MASK = (1 << PHASE_BITS) - 1 };

struct td_connections {
    td_connection_rules rules;
    int hang_ups; /* an epoll set that reports nothing else */
    _Atomic int64_t open;
    _Atomic int64_t dropped;
    pthread_mutex_t
        lock; /* guards the connections, and keeps them alive through a sweep or a patrol */
    TAILQ_HEAD(, td_connection) all; /* oldest first */
};

struct td_connection {
    td_connections *connections;
    int socket;
    bool came_late;
    _Atomic uint64_t state;

    TAILQ_ENTRY(td_connection) link;
    td_job *job; /* or NULL */
    int64_t probe_at_ns;

    /* What a patrol last saw. */
    uint64_t seen_state;
    uint64_t seen_bytes;
    int64_t seen_at_ns;
    int drips; /* times that bytes came while idle, and made no request */
};

td_connections *td_connections_new(td_connection_rules rules)
{
    td_connections *connections = calloc(1, sizeof *connections);
    if (!connections)
        return NULL;
    connections->hang_ups = epoll_create1(EPOLL_CLOEXEC);
    if (connections->hang_ups < 0) {
        free(connections);
        return NULL;
    }
    connections->rules = rules;
    pthread_mutex_init(&connections->lock, NULL);
    TAILQ_INIT(&connections->all);
    return connections;
}

void td_connections_free(td_connections *connections)
{
    close(connections->hang_ups);
    pthread_mutex_destroy(&connections->lock);
    free(connections);
}

td_connection *td_connections_add(td_connections *connections, int socket)
{
    td_connection *peer = malloc(sizeof *peer);
    if (!peer)
        return NULL;
    *peer = (td_connection){.connections = connections, .socket = socket, .state = 1 << PHASE_BITS};

    struct epoll_event interest = {.events = EPOLLRDHUP, .data.ptr = peer};
    pthread_mutex_lock(&connections->lock);
    bool added = epoll_ctl(connections->hang_ups, EPOLL_CTL_ADD, socket, &interest) == 0;
    if (added) {
        TAILQ_INSERT_TAIL(&connections->all, peer, link);
        peer->came_late = ++connections->open > connections->rules.max_connections;
    }
    pthread_mutex_unlock(&connections->lock);
    if (added)
        return peer;
    free(peer);
    return NULL;
}

void td_connection_remove(td_connection *peer)
{
    pthread_mutex_lock(&peer->connections->lock);
    epoll_ctl(peer->connections->hang_ups, EPOLL_CTL_DEL, peer->socket, NULL);
    TAILQ_REMOVE(&peer->connections->all, peer, link);
    peer->connections->open--;
    pthread_mutex_unlock(&peer->connections->lock);
    free(peer);
}

td_connection_counts td_connections_count(const td_connections *connections)
{
    return (td_connection_counts){connections->open, connections->dropped};
}

bool td_connection_is_surplus(const td_connection *peer)
{
    return peer->came_late && peer->connections->open > peer->connections->rules.max_connections;
}

/* Only a patrol can change the state meanwhile, and only to drop the peer. */
bool td_connection_enter(td_connection *peer, td_connection_phase phase)
{
    uint64_t state = peer->state;
    return (state & PHASE_MASK) != TD_CONNECTION_DROPPED &&
           atomic_compare_exchange_strong(&peer->state, &state, (state | PHASE_MASK) + 1 + phase);
}

/* Hang-ups. */

void td_connection_attach(td_connection *peer, td_job *job, bool takes_interim_replies)
{
    pthread_mutex_lock(&peer->connections->lock);
    peer->job = job;
    peer->probe_at_ns = takes_interim_replies ? td_now_ns() + PROBE_DELAY : NEVER;
    pthread_mutex_unlock(&peer->connections->lock);
}

void td_connection_detach(td_connection *peer)
{
    td_connection_attach(peer, NULL, false);
}

/* Waits for room in the socket, since half an interim reply would corrupt the real one. */
static void probe(td_connection *peer)
{
    static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
    struct pollfd room = {.fd = peer->socket, .events = POLLOUT};
    if (poll(&room, 1, 0) == 1 &&
        send(peer->socket, interim, sizeof interim - 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        peer->probe_at_ns = NEVER;
}

static void handle_hang_up(td_connection *peer, bool reset)
{
    if (!peer->job)
        shutdown(peer->socket, SHUT_RD); /* loses no unread bytes, but makes a new edge */
    else if (reset || peer->connections->rules.encrypted) /* no TLS client closes only one side */
        td_job_cancel(peer->job);
    else if (td_now_ns() >= peer->probe_at_ns)
        probe(peer);
}

void td_connections_sweep(td_connections *connections)
{
    struct epoll_event events[SWEEP_SIZE];
    pthread_mutex_lock(&connections->lock);
    int count = epoll_wait(connections->hang_ups, events, SWEEP_SIZE, 0);
    for (int i = 0; i < count; i++)
        handle_hang_up(events[i].data.ptr, events[i].events & (EPOLLHUP | EPOLLERR));
    pthread_mutex_unlock(&connections->lock);
}

/* Slow clients. */

/* 0 where the kernel keeps no count, as in some sandboxes. */
static uint64_t bytes_moved(const td_connection *peer)
{
    struct tcp_info info = {0};
    getsockopt(peer->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_bytes_received + info.tcpi_bytes_acked;
}

static void say_too_slow(const td_connection *peer)
{
    td_error error;
    char problem[TD_PROBLEM_SIZE];
    char reply[TD_PROBLEM_SIZE + 256];
    (void)!td_fail(&error, TD_TOO_SLOW,
                   "the request came at under %d bytes a second for --stall-timeout, which is %g s",
                   TD_LEAST_BYTES_A_SECOND,
                   (double)peer->connections->rules.stall_timeout_ns / TD_SECOND);
    int length = (int)td_problem_write(&error, problem);
    length = snprintf(reply, sizeof reply,
                      "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: %d\r\n"
                      "Content-Type: " TD_PROBLEM_MEDIA_TYPE "\r\n\r\n%.*s",
                      length, length, problem);
    send(peer->socket, reply, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Does nothing if the peer has moved on since it was seen. The library does the closing. */
static bool drop(td_connection *peer, bool is_slow)
{
    uint64_t state = peer->seen_state;
    if (!atomic_compare_exchange_strong(&peer->state, &state, TD_CONNECTION_DROPPED))
        return false;
    if ((state & PHASE_MASK) == TD_CONNECTION_READING) /* or the kernel would keep what is unsent */
        setsockopt(peer->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    else if (is_slow && !peer->connections->rules.encrypted)
        say_too_slow(peer);
    shutdown(peer->socket, SHUT_RDWR);
    peer->connections->dropped++;
    return true;
}

/* An idle peer is allowed one drip, which may be the end of a TLS handshake. */
static bool is_too_slow(td_connection *peer, uint64_t bytes, int64_t elapsed_ns)
{
    if ((peer->seen_state & PHASE_MASK) == TD_CONNECTION_IDLE)
        return bytes > peer->seen_bytes && ++peer->drips > 1;
    double least = TD_LEAST_BYTES_A_SECOND * ((double)elapsed_ns / TD_SECOND);
    return bytes > 0 && (double)(bytes - peer->seen_bytes) < least;
}

/* Says whether it is idle or unwelcome, as it was at the last patrol. */
static bool inspect(td_connection *peer, int64_t now_ns)
{
    uint64_t state = peer->state;
    td_connection_phase phase = state & PHASE_MASK;
    bool unchanged = state == peer->seen_state;
    bool is_due = now_ns - peer->seen_at_ns >= peer->connections->rules.stall_timeout_ns;
    if (phase != TD_CONNECTION_WAITING && phase != TD_CONNECTION_DROPPED &&
        (!unchanged || is_due)) {
        uint64_t bytes = bytes_moved(peer);
        if (unchanged && is_too_slow(peer, bytes, now_ns - peer->seen_at_ns))
            drop(peer, true);
        peer->drips *= unchanged;
        peer->seen_state = state;
        peer->seen_bytes = bytes;
        peer->seen_at_ns = now_ns;
    }
    return unchanged && (phase == TD_CONNECTION_IDLE || phase == TD_CONNECTION_UNWELCOME);
}

void td_connections_patrol(td_connections *connections)
{
    int64_t now_ns = td_now_ns();
    td_connection *peer = NULL;
    pthread_mutex_lock(&connections->lock);
    int most = connections->rules.max_connections;
    int64_t unwanted = connections->open >= most ? connections->open - most + 1 + most / 8 : 0;
    TAILQ_FOREACH(peer, &connections->all, link) {
        if (inspect(peer, now_ns) && unwanted > 0)
            unwanted -= drop(peer, false);
    }
    pthread_mutex_unlock(&connections->lock);
}
