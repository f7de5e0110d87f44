#include "server/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

typedef struct endpoint {
    char host[INET6_ADDRSTRLEN + IF_NAMESIZE];
    char port[8];
} endpoint;

bool td_is_loopback_address(const char *text)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, text, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, text, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

static endpoint endpoint_of(const struct sockaddr *address, socklen_t size)
{
    endpoint text = {0};
    getnameinfo(address, size, text.host, sizeof text.host, text.port, sizeof text.port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return text;
}

/* Prefers IPv4, which every client tries for a name such as localhost. */
static const struct addrinfo *choose_address(const struct addrinfo *addresses)
{
    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        if (address->ai_family == AF_INET)
            return address;
    }
    return addresses;
}

/* False, with errno set, if any step fails. */
static bool bind_and_listen(const struct addrinfo *address, td_listener *listener)
{
    const int on = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    if (setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener->socket, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(listener->socket, SOMAXCONN) != 0 ||
        getsockname(listener->socket, (struct sockaddr *)&bound, &size) != 0)
        return false;

    endpoint text = endpoint_of((struct sockaddr *)&bound, size);
    snprintf(listener->authority, sizeof listener->authority,
             address->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", text.host, text.port);
    return true;
}

static td_status listen_at(const td_settings *settings, const struct addrinfo *address,
                           td_listener *listener, td_error *error)
{
    endpoint wanted = endpoint_of(address->ai_addr, address->ai_addrlen);
    if (!td_uses_tokens(settings) && !settings->no_auth && !td_is_loopback_address(wanted.host))
        return td_fail(
            error, TD_FORBIDDEN,
            "--host %s can be reached from other machines: set TENSORD_TOKEN, --token "
            "or --tokens-file to require a bearer token, or pass --no-auth to serve anyone",
            settings->host);

    listener->socket = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener->socket >= 0 && bind_and_listen(address, listener))
        return TD_OK;

    const char *reason = strerror(errno);
    if (listener->socket >= 0)
        close(listener->socket);
    return td_fail(error, TD_INVALID_PARAMETER, "cannot listen on --host %s --port %s: %s",
                   settings->host, wanted.port, reason);
}

td_status td_listener_open(const td_settings *settings, td_listener *listener, td_error *error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char port[24];
    snprintf(port, sizeof port, "%" PRId64, settings->port);

    struct addrinfo *addresses = NULL;
    int failure = getaddrinfo(settings->host, port, &hints, &addresses);
    if (failure)
        return td_fail(error, TD_INVALID_PARAMETER, "--host '%s' is not an address: %s",
                       settings->host, gai_strerror(failure));
    td_status status = listen_at(settings, choose_address(addresses), listener, error);
    freeaddrinfo(addresses);
    return status;
}
