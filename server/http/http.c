/*
 * libmicrohttpd (MHD) calls on_target, and then on_request: once with the headers, once for each
 * piece of the body, and then until a reply is queued. A request is first tried nonblocking on the
 * I/O thread, since a hand-over costs as much as a small op. If it needs a worker, its connection
 * is suspended, and until it is resumed only the worker touches the exchange. That may also happen
 * before a large body, to look up its session; the call with the headers is then repeated. A body
 * or a reply that is too large for memory visits a worker for each piece that the store takes or
 * gives, and so does a body for each piece to inflate or to read as CSV.
 */
#include "server/http/http.h"

#include "core/base/checked.h"
#include "server/config/limits.h"
#include "server/http/form.h"
#include "server/http/response.h"
#include "server/http/tls.h"
#include "server/scheduling/maintenance.h"
#include "server/scheduling/pacing.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_IO_THREADS = 16,

    /* A refused body is drained, so that the client can read the error, unless it is huge. */
    LEAST_DISCARD_LIMIT = 1 << 30,
    MOST_DISCARDED_GIB = 16,
};

struct td_http {
    td_service *service;
    td_tls tls;
    td_maintenance *maintenance;
    struct MHD_Daemon *daemon;
};

typedef enum exchange_phase {
    NOT_BEGUN,
    READING_HEAD,
    READING_BODY,
    SERVING,
    SENDING
} exchange_phase;

/* These point into MHD's buffer. The target has no query. */
typedef struct request_line {
    const char *method, *target, *version;
} request_line;

/* A request on its connection. */
typedef struct exchange {
    td_sender sender; /* first, so that it casts to this struct */
    const td_http *http;
    struct MHD_Connection *mhd;
    td_connection *connection;
    const char *target_end; /* the target's first white space or NUL, in MHD's buffer */
    bool http_1_0;
    exchange_phase phase;
    int64_t length; /* of the body as it is sent */
    int64_t received;
    td_form *form;    /* or NULL, if the body goes to the request as it is */
    td_status status; /* so far */
    td_work work;
    td_request request;
} exchange;

/* The state of a connection. It owns both members. */
typedef struct client {
    td_connection *connection;
    exchange *call; /* NULL between requests */
} client;

static int64_t discard_limit(const td_http *http)
{
    return td_min(td_max(http->service->settings->max_request, LEAST_DISCARD_LIMIT),
                  (int64_t)MOST_DISCARDED_GIB << 30);
}

static td_status serve(exchange *call)
{
    if (call->form)
        TD_TRY(td_form_end(call->form));
    return td_request_serve(&call->request);
}

/* Workers. */

static void resume_on_worker(void *context)
{
    exchange *call = context;
    td_request *request = &call->request;
    switch (call->phase) {
    case READING_BODY:
        call->status = call->form ? td_form_flush(call->form) : td_request_flush(request);
        break;
    case SERVING: call->status = serve(call); break;
    case SENDING: call->status = td_request_refill(request); break;
    default: call->status = td_request_expect_body(request); break;
    }
    td_store_end_submission(&request->run);
}

static void hand_back(void *context)
{
    exchange *call = context;
    call->request.job.nonblocking = true;
    if (call->phase == SERVING)
        td_connection_detach(call->connection);
    if (call->phase == READING_BODY || call->phase == SENDING)
        (void)!td_connection_enter(call->connection, call->phase == SENDING
                                                         ? TD_CONNECTION_DOWNLOADING
                                                         : TD_CONNECTION_UPLOADING);
    call->sender.has_failed = call->phase == SENDING && call->status != TD_OK;
    MHD_resume_connection(call->mhd);
}

static void on_write_ready(void *context, td_status status)
{
    exchange *call = context;
    td_request *request = &call->request;
    if (status == TD_WOULD_BLOCK) {
        td_workers_unpark(request->service->workers, &call->work);
        return;
    }
    request->phase = TD_REQUEST_WRITTEN;
    request->write_status = status;
    td_workers_complete(request->service->workers, &call->work);
}

static bool withdraw_write(void *context)
{
    return td_store_withdraw(&((exchange *)context)->request.run);
}

/* A write goes to the store's queue, and gets a worker only if the store asks for one. */
static enum MHD_Result hand_over(const td_http *http, exchange *call)
{
    td_request *request = &call->request;
    bool submits = call->phase == SERVING && request->phase == TD_REQUEST_SUBMITTABLE;
    request->job.nonblocking = false;
    request->run.on_ready = submits ? on_write_ready : NULL;
    request->run.context = call;
    call->work = (td_work){&request->job,
                           request->session,
                           call,
                           resume_on_worker,
                           hand_back,
                           submits ? withdraw_write : NULL,
                           call->phase == READING_BODY || call->phase == SENDING};
    MHD_suspend_connection(call->mhd);
    if (call->phase == SERVING)
        td_connection_attach(call->connection, &request->job, !call->http_1_0);

    td_pacing_pause();
    td_status status = td_workers_submit(http->service->workers, &call->work);
    if (status != TD_OK) {
        call->status = status;
        hand_back(call);
        return MHD_YES;
    }
    if (submits)
        td_store_submit(http->service->store, request->session, &request->run);
    td_maintenance_wake(http->maintenance);
    td_workers_poll_lone_job(http->service->workers);
    return MHD_YES;
}

/* The wait for the store is not the client's slowness, and has its own time-out. */
static enum MHD_Result hand_over_transfer(exchange *call)
{
    (void)!td_connection_enter(call->connection, TD_CONNECTION_WAITING);
    call->request.job.deadline_ns = TD_NO_DEADLINE;
    return hand_over(call->http, call);
}

static void refill(td_sender *sender)
{
    exchange *call = (exchange *)sender;
    call->phase = SENDING;
    hand_over_transfer(call);
}

static enum MHD_Result respond(exchange *call)
{
    if (!td_connection_enter(call->connection, TD_CONNECTION_DOWNLOADING))
        return MHD_NO;
    call->sender = (td_sender){&call->request, refill};
    return td_respond(call->mhd, &call->sender,
                      td_request_final_status(&call->request, call->status));
}

/* The head of a request. */

/*
 * MHD 1.0 in strict mode refuses most malformed heads. MHD 0.9 repairs them instead, and in strict
 * mode drops some with no reply, so check_syntax does the rest. The two share a soname, so the
 * version is known only at run time.
 */
static bool library_is_lenient(void)
{
    return MHD_get_version()[0] == '0';
}

/* Moves the cursor past a header line that starts at it; otherwise sets it to NULL. */
static enum MHD_Result pass_line(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    const char **cursor = context;
    *cursor = *cursor == name && value ? value + strlen(value) + strlen("\r\n") : NULL;
    return *cursor ? MHD_YES : MHD_NO;
}

/*
 * MHD splits a head into strings in place. They cover it exactly, unless a line was folded, held a
 * NUL, or ended with a bare LF.
 */
static bool has_plain_lines(struct MHD_Connection *connection, request_line line)
{
    const char *cursor = line.version + strlen(line.version) + strlen("\r\n");
    MHD_get_connection_values(connection, MHD_HEADER_KIND, pass_line, (void *)&cursor);
    size_t size =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
    return cursor == line.method + size - strlen("\r\n");
}

static td_status check_syntax(exchange *call, request_line line)
{
    td_error *error = &call->request.job.error;
    if (line.target != line.method + strlen(line.method) + 1 ||
        line.version != call->target_end + 1)
        return td_fail(error, TD_BAD_REQUEST,
                       "the request line holds stray white space or a NUL; write a space in a URL "
                       "as %%20");
    if (library_is_lenient() && !has_plain_lines(call->mhd, line))
        return td_fail(error, TD_BAD_REQUEST,
                       "a header is folded over two lines, holds a NUL, or does not end with CRLF");
    return TD_OK;
}

static enum MHD_Result take_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    exchange *call = context;
    td_request *request = &call->request;
    call->status = td_headers_add(&request->headers, name, value ? value : "", &request->job.error);
    return call->status == TD_OK ? MHD_YES : MHD_NO;
}

static enum MHD_Result take_query_pair(void *context, enum MHD_ValueKind kind, const char *key,
                                       const char *value)
{
    (void)kind;
    exchange *call = context;
    call->status = td_request_add_query(&call->request, key, value);
    return call->status == TD_OK ? MHD_YES : MHD_NO;
}

static td_status read_framing(exchange *call, request_line line)
{
    td_request *request = &call->request;
    TD_TRY(check_syntax(call, line));
    MHD_get_connection_values(call->mhd, MHD_HEADER_KIND, take_header, call);
    TD_TRY(call->status);
    return td_headers_body_length(&request->headers, call->http_1_0, &request->body_length,
                                  &request->job.error);
}

static td_status admit(exchange *call, request_line line)
{
    TD_TRY(td_request_route(&call->request, line.method, line.target));
    MHD_get_connection_values(call->mhd, MHD_GET_ARGUMENT_KIND, take_query_pair, call);
    TD_TRY(call->status);
    TD_TRY(td_form_open(call->mhd, &call->request, &call->form));
    TD_TRY(td_request_check_head(&call->request));
    return td_request_expect_body(&call->request);
}

/*
 * A reply at this point closes the connection, and a client that is still sending would never read
 * it. So an error waits for the body's end, unless the body is too long or awaits 100 Continue.
 */
static enum MHD_Result await_body(const td_http *http, exchange *call)
{
    td_request *request = &call->request;
    call->phase = READING_BODY;
    if (call->status != TD_OK &&
        (td_header_is(&request->headers, TD_HEADER_EXPECT, "100-continue") ||
         call->length > discard_limit(http)))
        return respond(call);
    bool is_welcome = call->status == TD_OK && request->in_flight;
    return td_connection_enter(call->connection,
                               is_welcome ? TD_CONNECTION_UPLOADING : TD_CONNECTION_DISCARDING)
               ? MHD_YES
               : MHD_NO;
}

static enum MHD_Result begin(const td_http *http, exchange *call, request_line line)
{
    call->http = http;
    call->phase = READING_HEAD;
    call->http_1_0 = !strcmp(line.version, MHD_HTTP_VERSION_1_0);
    td_request_init(&call->request, http->service);
    td_pacing_note_request(http->service->workers, call->request.began_ns);
    if (!td_connection_enter(call->connection, TD_CONNECTION_WAITING))
        return MHD_NO;
    call->request.is_surplus = td_connection_is_surplus(call->connection);
    call->status = read_framing(call, line);
    if (call->status != TD_OK)
        return respond(call);
    call->length = call->request.body_length;
    call->status = admit(call, line);
    return call->status == TD_WOULD_BLOCK ? hand_over(http, call) : await_body(http, call);
}

/* The body. */

static enum MHD_Result receive(const td_http *http, exchange *call, const char *bytes, size_t size)
{
    call->received += (int64_t)size;
    if (call->status == TD_OK)
        call->status = call->form ? td_form_feed(call->form, bytes, size)
                                  : td_request_feed(&call->request, bytes, size);
    bool is_kept = call->status == TD_OK && call->request.body;
    return is_kept || call->received <= discard_limit(http) ? MHD_YES : MHD_NO;
}

/* Serving. */

/*
 * A request that needs a worker is handed over on the next call, which follows at once. By then MHD
 * has stopped reading. If suspended sooner, it would read again on resuming, and drop the reply to
 * a client that has closed its sending side.
 */
static enum MHD_Result conclude(const td_http *http, exchange *call)
{
    if (call->status == TD_OK && call->phase == READING_BODY) {
        if (!td_connection_enter(call->connection, TD_CONNECTION_WAITING))
            return MHD_NO;
        call->phase = SERVING;
        call->status = serve(call);
        if (call->status == TD_WOULD_BLOCK)
            return MHD_YES;
    }
    if (call->status != TD_WOULD_BLOCK)
        return respond(call);
    return hand_over(http, call);
}

/* MHD's callbacks. */

/* NULL if there was no memory for it. */
static client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void end_exchange(client *sender)
{
    exchange *call = sender->call;
    if (call && call->phase != NOT_BEGUN) {
        (void)!td_connection_enter(call->connection, TD_CONNECTION_IDLE);
        td_request_finish(&call->request);
    }
    free(call);
    sender->call = NULL;
}

/* Allocates a request's state. Only this callback sees the whole target, as it was sent. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
    (void)context;
    client *sender = client_of(connection);
    exchange *call = sender && target ? calloc(1, sizeof *call) : NULL;
    if (call) {
        call->mhd = connection;
        call->connection = sender->connection;
        call->target_end = target + strcspn(target, " \t\r\v\f");
        sender->call = call;
    }
    return call;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *target, const char *method, const char *version,
                                  const char *bytes, size_t *size, void **state)
{
    (void)connection;
    const td_http *http = context;
    exchange *call = *state;
    if (!call)
        return MHD_NO;
    if (call->phase == NOT_BEGUN)
        return begin(http, call, (request_line){method, target, version});
    if (call->phase == READING_HEAD)
        return await_body(http, call);
    if (*size == 0)
        return conclude(http, call);
    if (call->status == TD_OK &&
        (call->form ? td_form_must_flush(call->form) : td_request_must_flush(&call->request)))
        return hand_over_transfer(call); /* MHD keeps these bytes, and offers them again */
    enum MHD_Result result = receive(http, call, bytes, *size);
    *size = 0;
    return result;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode how)
{
    (void)context, (void)how;
    if (*state)
        end_exchange(client_of(connection));
    *state = NULL;
}

static client *add_client(const td_http *http, struct MHD_Connection *connection)
{
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    client *added = calloc(1, sizeof *added);
    if (added && (added->connection = td_connections_add(http->service->connections, socket)))
        return added;
    free(added);
    return NULL;
}

/*
 * MHD 1.0.1 closes a connection without ending its request if a chunk's first line is too long.
 * That request's headers may already have been freed with MHD's buffer.
 */
static void remove_client(client *gone)
{
    if (gone->call)
        gone->call->request.headers = (td_headers){0};
    end_exchange(gone);
    td_connection_remove(gone->connection);
    free(gone);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *state = add_client(context, connection);
    else if (*state)
        remove_client(*state);
}

/* MHD's own decoding would turn %2F into a separator, and end a name at %00. */
static size_t leave_escaped(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    return strlen(text);
}

/* Starting and stopping. */

static struct MHD_Daemon *start_daemon(td_http *http, int socket)
{
    unsigned io_threads = (unsigned)td_min(http->service->settings->threads, MAX_IO_THREADS);
    bool encrypts = http->tls.key.data != NULL;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, socket},
        {MHD_OPTION_THREAD_POOL_SIZE, io_threads > 1 ? io_threads : 0}, /* 0 means one thread */
        {MHD_OPTION_CONNECTION_LIMIT, http->service->max_connections + TD_SPARE_CONNECTIONS},
        {MHD_OPTION_CONNECTION_TIMEOUT, TD_IDLE_SECONDS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, TD_MAX_HEADER_BYTES},
        {MHD_OPTION_STRICT_FOR_CLIENT, !library_is_lenient()},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_target},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_end, http},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, http},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)leave_escaped},
        {encrypts ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, http->tls.chain.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, http->tls.key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TD_TLS_PRIORITIES},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME;
    return MHD_start_daemon(flags | (encrypts ? MHD_USE_TLS : 0), 0, NULL, NULL, on_request, http,
                            MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

static td_status start(td_http *http, int socket, td_error *error)
{
    TD_TRY(td_tls_load(http->service->settings, &http->tls, error));
    http->maintenance = td_maintenance_start(http->service);
    http->daemon = http->maintenance ? start_daemon(http, socket) : NULL;
    if (http->daemon)
        return TD_OK;
    return td_fail(error, TD_OVERLOADED,
                   "the system refused the threads or the files to start the HTTP server");
}

td_status td_http_start(td_service *service, const td_listener *listener, td_http **http,
                        td_error *error)
{
    *http = calloc(1, sizeof **http);
    if (!*http)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory to start the HTTP server");
    (*http)->service = service;
    td_status status = start(*http, listener->socket, error);
    if (status != TD_OK)
        td_http_stop(*http);
    return status;
}

/* MHD aborts if stopped with a connection suspended, so first stop the threads that resume them. */
void td_http_stop(td_http *http)
{
    if (http->maintenance)
        td_maintenance_stop(http->maintenance);
    td_workers_stop(http->service->workers);
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    if (http->maintenance)
        td_maintenance_free(http->maintenance);
    td_tls_free(&http->tls);
    free(http);
}
