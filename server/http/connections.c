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

/* Work shorter than this is cheaper to finish than to probe the client about. */
#define PROBE_DELAY (40 * TD_MILLISECOND)
#define NEVER INT64_MAX

/* Level-triggered events rotate, so the next sweep gets those that do not fit in this one. */
enum { SWEEP_SIZE = 1024 };

/* A connection's state holds its phase in the low bits, and a count of changes above them. */
enum { PHASE_BITS = 3, PHASE_MASK = (1 << PHASE_BITS) - 1 };

struct td_connections {
    td_connection_rules rules;
    int hang_ups; /* an epoll set that reports nothing else */
    _Atomic int64_t open;
    _Atomic int64_t dropped;
    pthread_mutex_t lock; /* guards the connections, and keeps them alive while they are checked */
    TAILQ_HEAD(, td_connection) all; /* oldest first */
};

struct td_connection {
    td_connections *connections;
    int socket;
    bool over_limit;
    _Atomic uint64_t state;

    TAILQ_ENTRY(td_connection) link;
    td_job *job; /* or NULL */
    int64_t probe_at_ns;

    /* As of the last call of check_progress. */
    uint64_t seen_state;
    uint64_t seen_bytes;
    int64_t seen_at_ns;
    int trickles; /* checks that found new bytes while idle, but no request */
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
    td_connection *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    *client =
        (td_connection){.connections = connections, .socket = socket, .state = 1 << PHASE_BITS};

    struct epoll_event interest = {.events = EPOLLRDHUP, .data.ptr = client};
    pthread_mutex_lock(&connections->lock);
    bool added = epoll_ctl(connections->hang_ups, EPOLL_CTL_ADD, socket, &interest) == 0;
    if (added) {
        TAILQ_INSERT_TAIL(&connections->all, client, link);
        client->over_limit = ++connections->open > connections->rules.max_connections;
    }
    pthread_mutex_unlock(&connections->lock);
    if (added)
        return client;
    free(client);
    return NULL;
}

void td_connection_remove(td_connection *client)
{
    pthread_mutex_lock(&client->connections->lock);
    epoll_ctl(client->connections->hang_ups, EPOLL_CTL_DEL, client->socket, NULL);
    TAILQ_REMOVE(&client->connections->all, client, link);
    client->connections->open--;
    pthread_mutex_unlock(&client->connections->lock);
    free(client);
}

td_connection_counts td_connections_count(const td_connections *connections)
{
    return (td_connection_counts){connections->open, connections->dropped};
}

bool td_connection_is_surplus(const td_connection *client)
{
    return client->over_limit &&
           client->connections->open > client->connections->rules.max_connections;
}

/* Only td_connections_drop_slow can change the state meanwhile, and only to drop the connection. */
bool td_connection_enter(td_connection *client, td_connection_phase phase)
{
    uint64_t state = client->state;
    return (state & PHASE_MASK) != TD_CONNECTION_DROPPED &&
           atomic_compare_exchange_strong(&client->state, &state, (state | PHASE_MASK) + 1 + phase);
}

/* Hang-ups. */

void td_connection_attach(td_connection *client, td_job *job, bool takes_interim_replies)
{
    pthread_mutex_lock(&client->connections->lock);
    client->job = job;
    client->probe_at_ns = takes_interim_replies ? td_now_ns() + PROBE_DELAY : NEVER;
    pthread_mutex_unlock(&client->connections->lock);
}

void td_connection_detach(td_connection *client)
{
    td_connection_attach(client, NULL, false);
}

/* Waits for room in the socket, since half an interim reply would corrupt the real one. */
static void probe(td_connection *client)
{
    static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
    struct pollfd room = {.fd = client->socket, .events = POLLOUT};
    if (poll(&room, 1, 0) == 1 &&
        send(client->socket, interim, sizeof interim - 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        client->probe_at_ns = NEVER;
}

static void handle_hang_up(td_connection *client, bool reset)
{
    if (!client->job)
        shutdown(client->socket, SHUT_RD); /* keeps unread bytes, but triggers a new edge */
    else if (reset || client->connections->rules.encrypted) /* TLS clients never half-close */
        td_job_cancel(client->job);
    else if (td_now_ns() >= client->probe_at_ns)
        probe(client);
}

void td_connections_poll_hangups(td_connections *connections)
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
static uint64_t bytes_moved(const td_connection *client)
{
    struct tcp_info info = {0};
    getsockopt(client->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_bytes_received + info.tcpi_bytes_acked;
}

static void send_too_slow(const td_connection *client)
{
    td_error error;
    char problem[TD_PROBLEM_SIZE];
    char reply[TD_PROBLEM_SIZE + 256];
    (void)!td_fail(&error, TD_TOO_SLOW,
                   "the request came at under %d bytes a second for --stall-timeout, which is %g s",
                   TD_LEAST_BYTES_A_SECOND,
                   (double)client->connections->rules.stall_timeout_ns / TD_SECOND_NS);
    int length = (int)td_problem_write(&error, false, problem);
    length = snprintf(reply, sizeof reply,
                      "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: %d\r\n"
                      "Content-Type: " TD_PROBLEM_MEDIA_TYPE "\r\n\r\n%.*s",
                      length, length, problem);
    send(client->socket, reply, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Does nothing if the state has changed since it was checked. The library closes the socket. */
static bool drop(td_connection *client, bool is_slow)
{
    uint64_t state = client->seen_state;
    if (!atomic_compare_exchange_strong(&client->state, &state, TD_CONNECTION_DROPPED))
        return false;
    if ((state & PHASE_MASK) == TD_CONNECTION_DOWNLOADING) /* discard what is unsent */
        setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    else if (is_slow && !client->connections->rules.encrypted)
        send_too_slow(client);
    shutdown(client->socket, SHUT_RDWR);
    client->connections->dropped++;
    return true;
}

/* An idle connection may trickle once, since that may be the end of a TLS handshake. */
static bool is_too_slow(td_connection *client, uint64_t bytes, int64_t elapsed_ns)
{
    if ((client->seen_state & PHASE_MASK) == TD_CONNECTION_IDLE)
        return bytes > client->seen_bytes && ++client->trickles > 1;
    double least = TD_LEAST_BYTES_A_SECOND * ((double)elapsed_ns / TD_SECOND_NS);
    return bytes > 0 && (double)(bytes - client->seen_bytes) < least;
}

/* Drops a slow client. Returns whether it has been idle or discarding since the last check. */
static bool check_progress(td_connection *client, int64_t now_ns)
{
    uint64_t state = client->state;
    td_connection_phase phase = state & PHASE_MASK;
    bool unchanged = state == client->seen_state;
    bool is_due = now_ns - client->seen_at_ns >= client->connections->rules.stall_timeout_ns;
    if (phase != TD_CONNECTION_WAITING && phase != TD_CONNECTION_DROPPED &&
        (!unchanged || is_due)) {
        uint64_t bytes = bytes_moved(client);
        if (unchanged && is_too_slow(client, bytes, now_ns - client->seen_at_ns))
            drop(client, true);
        client->trickles *= unchanged;
        client->seen_state = state;
        client->seen_bytes = bytes;
        client->seen_at_ns = now_ns;
    }
    return unchanged && (phase == TD_CONNECTION_IDLE || phase == TD_CONNECTION_DISCARDING);
}

void td_connections_drop_slow(td_connections *connections)
{
    int64_t now_ns = td_now_ns();
    td_connection *client = NULL;
    pthread_mutex_lock(&connections->lock);
    int most = connections->rules.max_connections;
    int64_t unwanted = connections->open >= most ? connections->open - most + 1 + most / 8 : 0;
    TAILQ_FOREACH(client, &connections->all, link) {
        if (check_progress(client, now_ns) && unwanted > 0)
            unwanted -= drop(client, false);
    }
    pthread_mutex_unlock(&connections->lock);
}
