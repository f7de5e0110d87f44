#include "core/cpu/cpu.h"
#include "server/http.h"
#include "server/quantity.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

/* Call before any thread starts: each inherits the mask, so only sigwait takes these signals. */
static sigset_t reserve_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signals;
}

/* Serves on while balancers notice that /readyz fails, until --drain-delay or a second signal. */
static void take_leave(td_service *service, const sigset_t *stop_signals)
{
    int64_t left_ns = service->settings->drain_delay_ns;
    int64_t until_ns = td_now_ns() + left_ns;
    service->phase = TD_LEAVING;
    fprintf(stderr, "tensord: shutting down\n");

    for (; left_ns > 0; left_ns = until_ns - td_now_ns()) {
        const struct timespec pause = {left_ns / TD_SECOND, left_ns % TD_SECOND};
        if (sigtimedwait(stop_signals, NULL, &pause) > 0)
            return;
    }
}

/* Waits for the requests in flight, until --drain-timeout or another signal. */
static void drain(td_service *service, const sigset_t *stop_signals)
{
    const struct timespec pause = {.tv_nsec = 5 * TD_MILLISECOND};
    int64_t give_up_ns = td_now_ns() + service->settings->drain_timeout_ns;
    service->phase = TD_DRAINING;

    while (service->in_flight > 0) {
        if (td_now_ns() >= give_up_ns || sigtimedwait(stop_signals, NULL, &pause) > 0) {
            fprintf(stderr, "tensord: abandoning %d request(s)\n", (int)service->in_flight);
            return;
        }
    }
}

static td_status serve(td_service *service, const sigset_t *stop_signals, td_error *error)
{
    td_listener listener;
    td_http *http = NULL;
    TD_TRY(td_listener_open(service->settings, &listener, error));
    TD_TRY(td_http_start(service, &listener, &http, error));
    fprintf(stderr, "tensord %s: listening on http://%s (%s, %" PRId64 " threads)\n", TD_RELEASE,
            listener.authority, td_cpu_level(service->devices.all[0]), service->settings->threads);

    int received = 0;
    sigwait(stop_signals, &received);
    take_leave(service, stop_signals);
    drain(service, stop_signals);
    td_http_stop(http);
    return TD_OK;
}

static td_status run(const td_settings *settings, td_error *error)
{
    sigset_t stop_signals = reserve_stop_signals();
    td_service service;
    td_status status = td_service_open(&service, settings, error);
    if (status == TD_OK)
        status = serve(&service, &stop_signals, error);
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
    else if (run(&settings, &error) != TD_OK)
        return report(&error, EXIT_FAILURE);
    return EXIT_SUCCESS;
}
