#include "server/service.h"

#include "core/backend/cpu/cpu.h"
#include "core/base/checked.h"
#include "proto/api/request.h"
#include "server/config/gpus.h"
#include "server/config/limits.h"
#include "server/config/quantity.h"

#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>

/* Long enough that a client's next request of the same size finds warm pages. */
#define IDLE_BLOCK_AGE (10 * TD_SECOND_NS)

/* For a database or a bucket, whose room cannot be asked for. */
#define ASSUMED_DISK_BYTES (INT64_C(1) << 40)

/* Raises the soft limit on open files, which is often 1,024, as far as is useful and allowed. */
static int claim_connections(int64_t connections)
{
    const rlim_t for_other_uses = 128 + TD_SPARE_CONNECTIONS;
    const rlim_t wanted = (rlim_t)connections + for_other_uses;
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);

    struct rlimit raised = {files.rlim_max < wanted ? files.rlim_max : wanted, files.rlim_max};
    if (files.rlim_cur < raised.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        files = raised;
    if (files.rlim_cur >= wanted)
        return (int)connections;
    return (int)td_max((int64_t)(files.rlim_cur - for_other_uses),
                       td_min((int64_t)files.rlim_cur / 4, connections));
}

static td_status allocate_parts(td_service *service, td_error *error)
{
    const td_settings *settings = service->settings;
    service->heap = td_heap_new((size_t)settings->max_memory);
    service->reserve_heap = td_heap_new(TD_RESERVE_BYTES);
    service->reserve = td_budget_new(service->reserve_heap, SIZE_MAX);
    service->workers = td_workers_new(settings->max_queue, settings->tokens_file != NULL);
    service->metrics = td_metrics_new();
    service->connections = td_connections_new((td_connection_rules){
        service->max_connections, settings->stall_timeout_ns, settings->tls_cert != NULL});
    if (!service->connections || !service->heap || !service->reserve_heap || !service->reserve ||
        !service->workers || !service->metrics)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory to start with");
    if (getrandom(&service->secret, sizeof service->secret, 0) != sizeof service->secret)
        return td_fail(error, TD_OVERLOADED, "the system gave no random bytes");
    return td_tenants_open(settings, service->heap, service->reserve_heap, &service->tenants,
                           error);
}

static td_status open_devices(td_service *service, td_error *error)
{
    const td_settings *settings = service->settings;
    td_devices *devices = &service->devices;
    td_error cause;
    if (td_cpu_open((int)settings->threads, settings->cpu, &devices->all[0], &cause) != TD_OK)
        return td_fail(error, cause.code, "cannot compute with this --cpu and --threads: %s",
                       cause.detail);
    devices->count = 1;
    return td_start_gpus(settings, service->reserve, devices, error);
}

static void report(td_severity severity, const char *message)
{
    static const td_log_level levels[] = {
        [TD_STORE_INFO] = TD_INFO, [TD_STORE_WARNING] = TD_WARN, [TD_STORE_ERROR] = TD_ERROR};
    td_log(levels[severity], "%s", message);
}

static td_status open_store(td_service *service, td_error *error)
{
    const td_settings *settings = service->settings;
    td_store_options options = {settings->store,
                                &service->devices,
                                service->heap,
                                service->reserve,
                                report,
                                settings->blobs,
                                settings->orphan_age_ns,
                                .read_program = td_read_program_source};
    TD_TRY(td_store_open(&options, &service->store, error));
    int64_t room = settings->max_disk;
    if (room == 0 && settings->tokens_file)
        TD_TRY(td_store_measure_room(service->store, &room, error));
    td_tenants_share_disk(service->tenants, room > 0 ? room : ASSUMED_DISK_BYTES);

    /* Log the path: a start in another folder finds another store, which looks like data loss. */
    char folder[PATH_MAX];
    if (strcmp(td_store_kind(service->store), "sqlite") == 0 &&
        realpath(service->settings->store, folder))
        td_log(TD_INFO, "sessions are kept in %s", folder);
    return TD_OK;
}

td_status td_service_open(td_service *service, const td_settings *settings, td_error *error)
{
    *service = (td_service){.settings = settings,
                            .max_connections = claim_connections(settings->max_connections)};
    TD_TRY(allocate_parts(service, error));
    TD_TRY(open_devices(service, error));
    return open_store(service, error);
}

void td_service_close(td_service *service)
{
    if (service->workers)
        td_workers_free(service->workers);
    if (service->connections)
        td_connections_free(service->connections);
    td_store_close(service->store);
    for (int i = service->devices.count - 1; i >= 0; i--)
        service->devices.all[i]->close(service->devices.all[i]);
    td_budget_free(service->reserve);
    td_heap_free(service->reserve_heap);
    td_tenants_free(service->tenants);
    td_metrics_free(service->metrics);
    td_heap_free(service->heap);
}

td_status td_service_check_phase(const td_service *service, td_service_phase latest,
                                 td_error *error)
{
    if (service->phase > latest)
        return td_fail(error, TD_OVERLOADED, "this server is shutting down");
    return TD_OK;
}

/* Counts the request before checking the phase, so that a drain which sees none has missed none. */
td_status td_service_enter(td_service *service, td_tenant *tenant, td_error *error)
{
    service->in_flight++;
    tenant->in_flight++;
    td_status status = td_service_check_phase(service, TD_LEAVING, error);
    if (status != TD_OK)
        td_service_leave(service, tenant);
    return status;
}

void td_service_leave(td_service *service, td_tenant *tenant)
{
    if (!service->has_worked)
        service->has_worked = true;
    tenant->in_flight--;
    service->in_flight--;
}

void td_service_reload(td_service *service)
{
    size_t count = 0;
    td_error error;
    if (!service->settings->tokens_file) {
        td_log(TD_INFO, "there is no --tokens-file to reload");
        return;
    }
    bool reloaded = td_tenants_reload(service->tenants, &count, &error) == TD_OK;
    td_metrics_note_reload(service->metrics, reloaded);
    if (reloaded)
        td_log(count > 0 ? TD_INFO : TD_WARN, "reloaded %zu token(s)", count);
    else
        td_log(TD_ERROR, "the old tokens stay in force: %s", error.detail);
}

void td_service_tidy(td_service *service)
{
    td_heap_trim(service->heap, IDLE_BLOCK_AGE);
    td_heap_trim(service->reserve_heap, IDLE_BLOCK_AGE);
    if (td_now_ns() < service->trim_at_ns || !atomic_exchange(&service->has_worked, false))
        return;
    malloc_trim(0); /* small blocks, and the libraries' own */
    service->trim_at_ns = td_now_ns() + IDLE_BLOCK_AGE;
}
