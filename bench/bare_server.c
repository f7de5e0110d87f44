/* A minimal libmicrohttpd server: it copies a body to one buffer, and a GET returns that. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CAPACITY = 1 << 30 };

static char *buffer;
static size_t filled; /* the bytes in the buffer; only one client uses it at a time */

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *bytes, size_t *size, void **state)
{
    (void)context, (void)path, (void)version;
    int uploads = strcmp(method, "PUT") == 0;
    if (!*state) {
        *state = connection;
        if (uploads)
            filled = 0;
        return MHD_YES;
    }
    if (*size > 0) {
        if (uploads && *size <= CAPACITY - filled) {
            memcpy(buffer + filled, bytes, *size);
            filled += *size;
        }
        *size = 0;
        return MHD_YES;
    }
    struct MHD_Response *response = MHD_create_response_from_buffer(
        strcmp(method, "GET") == 0 ? filled : 0, buffer, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

int main(int argc, char **argv)
{
    struct sockaddr_in loopback = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    buffer = aligned_alloc(2 << 20, CAPACITY);
    if (argc != 2 || !buffer)
        return EXIT_FAILURE;
    madvise(buffer, CAPACITY, MADV_HUGEPAGE);
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD, 0, NULL, NULL, on_request, NULL, MHD_OPTION_SOCK_ADDR,
        &loopback, MHD_OPTION_THREAD_POOL_SIZE, (unsigned)atoi(argv[1]), MHD_OPTION_END);
    if (!daemon)
        return EXIT_FAILURE;
    fprintf(stderr, "listening on http://127.0.0.1:%d\n",
            MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    pause();
}
