#include "core/backend/cpu/cpu.h"
#include "server/commands.h"
#include "server/config/quantity.h"
#include "server/http/http.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

/* Call before any thread starts: each inherits the mask, so only this thread takes the signals. */
static sigset_t reserve_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signals;
}

/* Waits up to `ns` for one signal. Reloads on SIGHUP, and returns true on SIGTERM or SIGINT. */
static bool is_told_to_stop(td_service *service, const sigset_t *signals, int64_t ns)
{
    int received =
        sigtimedwait(signals, NULL, &(struct timespec){ns / TD_SECOND_NS, ns % TD_SECOND_NS});
    if (received == SIGHUP)
        td_service_reload(service);
    return received == SIGTERM || received == SIGINT;
}

/* Keeps serving while load balancers see /readyz fail, until --drain-delay or a second signal. */
static void announce_shutdown(td_service *service, const sigset_t *signals)
{
    int64_t left_ns = service->settings->drain_delay_ns;
    int64_t until_ns = td_now_ns() + left_ns;
    service->phase = TD_LEAVING;
    td_log(TD_INFO, "shutting down");
    while (left_ns > 0 && !is_told_to_stop(service, signals, left_ns))
        left_ns = until_ns - td_now_ns();
}

/* Waits for the requests in flight, until --drain-timeout or another signal. */
static void drain(td_service *service, const sigset_t *signals)
{
    int64_t give_up_ns = td_now_ns() + service->settings->drain_timeout_ns;
    service->phase = TD_DRAINING;

    while (service->in_flight > 0) {
        if (td_now_ns() >= give_up_ns || is_told_to_stop(service, signals, 5 * TD_MILLISECOND)) {
            td_log(TD_WARN, "abandoning %d request(s)", (int)service->in_flight);
            return;
        }
    }
}

static td_status serve(td_service *service, const sigset_t *signals, td_error *error)
{
    td_listener listener;
    td_http *http = NULL;
    TD_TRY(td_listener_open(service->settings, &listener, error));
    TD_TRY(td_http_start(service, &listener, &http, error));
    td_log(TD_INFO, "tensord %s is listening on %s://%s (%s, %" PRId64 " threads)", TD_RELEASE,
           service->settings->tls_cert ? "https" : "http", listener.authority,
           td_cpu_level(service->devices.all[0]), service->settings->threads);

    while (!is_told_to_stop(service, signals, INT32_MAX * TD_SECOND_NS)) {
    }
    announce_shutdown(service, signals);
    drain(service, signals);
    td_http_stop(http);
    return TD_OK;
}

static td_status run(const td_settings *settings, td_error *error)
{
    sigset_t signals = reserve_signals();
    td_log_set_level(settings->log_level);
    td_service service;
    td_status status = td_service_open(&service, settings, error);
    if (status == TD_OK)
        status = serve(&service, &signals, error);
    td_service_close(&service);
    return status;
}

static int report(const td_error *error, int exit_code)
{
    fprintf(stderr, "tensord: %s\n", error->detail);
    return exit_code;
}

int main(int argc, char **argv)
{
    td_settings settings;
    td_error error;
    if (td_settings_read(argc, argv, &settings, &error) != TD_OK)
        return report(&error, EXIT_USAGE);

    if (settings.help)
        td_settings_print_help(stdout);
    else if (settings.version)
        puts("tensord " TD_RELEASE);
    else if ((settings.command == TD_SERVE ? run : td_run_command)(&settings, &error) != TD_OK)
        return report(&error, EXIT_FAILURE);
    return EXIT_SUCCESS;
}
