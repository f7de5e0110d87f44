/*
 * The routine TD_ROUTINE_LOOKUP, with hash tables of positions.
 *
 * A stored vector gets a cached table on its second use. That covers all but a short tail, so it
 * outlasts many appends. Whatever has no cached table is joined with the wanted ids in one pass,
 * through a table of the shorter of the two.
 */
#include "core/backend/cpu/matrix.h"
#include "core/backend/scalar/scalar.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/random.h>

enum { SHORTEST_CACHED = 2048, IDS_IN_TASK = 1 << 12, IDS_AHEAD = 16, FILTER_BITS = 16 };

typedef struct id_list {
    const int64_t *ids;
    int64_t step;
    int64_t count;
} id_list;

/* Open addressing, at most half full. A slot holds an id's first position plus 1, or 0. */
typedef struct id_table {
    const td_job *job;
    id_list keys;
    int bits;
    int64_t *slots;
} id_table;

/* Secret, so that no choice of ids can make them collide. */
static uint64_t seed;

static void choose_seed(void)
{
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        seed = (uint64_t)td_now_ns();
}

static uint64_t hash_of(int64_t id)
{
    return td_scramble((uint64_t)id + seed);
}

static int64_t id_at(id_list list, int64_t position)
{
    return list.ids[position * list.step];
}

static id_table table_for(const td_job *job, id_list keys)
{
    return (id_table){job, keys, 65 - __builtin_clzll((uint64_t)keys.count)};
}

static size_t bytes_of(const id_table *table)
{
    return sizeof *table->slots << table->bits;
}

static uint64_t home_of(const id_table *table, int64_t id)
{
    return hash_of(id) >> (64 - table->bits);
}

/* The id's slot, or the empty one that it would take. */
static int64_t *slot_of(const id_table *table, int64_t id)
{
    uint64_t at = home_of(table, id), mask = (UINT64_C(1) << table->bits) - 1;
    while (table->slots[at] != 0 && id_at(table->keys, table->slots[at] - 1) != id)
        at = (at + 1) & mask;
    return &table->slots[at];
}

static void prefetch_for(const id_table *table, id_list list, int64_t position)
{
    if (position + IDS_AHEAD >= list.count)
        return;
    __builtin_prefetch(&table->slots[home_of(table, id_at(list, position + IDS_AHEAD))]);
    int64_t sooner = table->slots[home_of(table, id_at(list, position + IDS_AHEAD / 2))];
    __builtin_prefetch(&table->keys.ids[td_max(sooner - 1, 0) * table->keys.step]);
    __asm__ volatile(""); /* or GCC drops the calls of a function that only prefetches */
}

static bool fill_table(void *context, void *slots)
{
    id_table *table = context;
    table->slots = memset(slots, 0, bytes_of(table));
    for (int64_t i = 0; i < table->keys.count; i++) {
        if (i % IDS_IN_TASK == 0 && td_job_should_stop(table->job))
            return false;
        prefetch_for(table, table->keys, i);
        int64_t *slot = slot_of(table, id_at(table->keys, i));
        *slot = *slot ? *slot : i + 1;
    }
    return true;
}

/* Probing. */

typedef struct probe_work {
    const id_table *table;
    id_list probes;
    int64_t origin;     /* the position of the first of the vector's ids that take part */
    int64_t *positions; /* of each wanted id, or −1 */
    const uint8_t *filter;
} probe_work;

/* For a table of the vector's ids. */
static void find_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const probe_work *work = context;
    for (int64_t i = number * IDS_IN_TASK;
         i < td_min((number + 1) * IDS_IN_TASK, work->probes.count); i++) {
        if (work->positions[i] >= 0)
            continue;
        prefetch_for(work->table, work->probes, i);
        int64_t slot = *slot_of(work->table, id_at(work->probes, i));
        work->positions[i] = slot ? work->origin + slot - 1 : -1;
    }
}

static uint64_t filter_place(int64_t id)
{
    return (uint64_t)id * (seed | 1) >> (64 - FILTER_BITS);
}

/* For a table of the wanted ids. Positions are compared as unsigned, so −1 is the latest. */
static void scan_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const probe_work work = *(const probe_work *)context;
    for (int64_t i = number * IDS_IN_TASK;
         i < td_min((number + 1) * IDS_IN_TASK, work.probes.count); i++) {
        int64_t id = id_at(work.probes, i);
        int64_t slot = work.filter[filter_place(id)] ? *slot_of(work.table, id) : 0;
        if (slot == 0)
            continue;
        _Atomic uint64_t *earliest = (_Atomic uint64_t *)&work.positions[slot - 1];
        uint64_t seen = *earliest, own = (uint64_t)(work.origin + i);
        while (own < seen && !atomic_compare_exchange_weak(earliest, &seen, own)) {
        }
    }
}

static td_status probe(const td_cpu *cpu, td_job *job, td_task *task, probe_work work)
{
    return td_pool_run(cpu->pool, job, td_ceil_div(work.probes.count, IDS_IN_TASK), task, &work);
}

/* Looks for the ids that are not found yet among those of the vector from `origin` on. */
static td_status join(const td_cpu *cpu, td_job *job, id_list vector, int64_t origin,
                      id_list wanted, int64_t *positions)
{
    id_list rest = {vector.ids + origin * vector.step, vector.step, vector.count - origin};
    bool scans = wanted.count < rest.count / 4;
    id_table table = table_for(job, scans ? wanted : rest);
    td_block memory;
    TD_TRY(td_block_new(job->budget, bytes_of(&table) + ((size_t)scans << FILTER_BITS), &memory,
                        &job->error));
    uint8_t *filter =
        memset((char *)memory.data + bytes_of(&table), 0, (size_t)scans << FILTER_BITS);
    for (int64_t i = 0; scans && i < wanted.count; i++)
        filter[filter_place(wanted.ids[i])] = true;
    td_status status = fill_table(&table, memory.data) ? TD_OK : td_job_check(job);
    if (status == TD_OK)
        status = probe(cpu, job, scans ? scan_task : find_task,
                       (probe_work){&table, scans ? rest : wanted, origin, positions, filter});
    for (int64_t i = 0; scans && status == TD_OK && i < wanted.count; i++)
        positions[i] = positions[*slot_of(&table, wanted.ids[i]) - 1]; /* for a repeated id */
    td_block_free(&memory);
    return status;
}

/* The table of all but the last few ids, which number up to about 32 times their square root. */
static td_cache_entry *cached_table(td_job *job, const td_view *vector, id_table *table)
{
    int tail_bits = (int)td_min(table->bits / 2 + 4, table->bits - 5);
    td_view covered = *vector;
    table->keys.count = covered.layout.shape.dims[0] = table->keys.count >> tail_bits << tail_bits;
    td_cache_request request = td_request_form(job, &covered, TD_FORM_POSITIONS, TD_INT64);
    request.size = bytes_of(table);
    request.uses_to_wait = 1;
    request.outlasts_appends = true;
    request.fill = fill_table;
    request.context = table;
    return td_cache_get(job->tenant_budget, &request);
}

td_status td_cpu_lookup(td_device *device, td_job *job, const td_routine_call *call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_seed);
    const td_cpu *cpu = td_cpu_of(device);
    const td_view *given = call->inputs;
    id_list vector = {td_element_at(given->data, TD_INT64, given->layout.offset),
                      given->layout.strides[0], given->layout.shape.dims[0]};
    id_list wanted = {call->inputs[1].data, 1, call->outputs->layout.shape.dims[0]};
    int64_t *positions = memset(call->outputs->data, -1, (size_t)wanted.count * sizeof *positions);

    id_table table = table_for(job, vector);
    td_cache_entry *entry =
        given->stored && vector.count >= SHORTEST_CACHED ? cached_table(job, given, &table) : NULL;
    if (!entry)
        return join(cpu, job, vector, 0, wanted, positions);
    table.slots = td_cache_data(entry);
    td_status status = probe(cpu, job, find_task, (probe_work){&table, wanted, 0, positions});
    td_cache_release(entry);
    bool lacks_some = false;
    for (int64_t i = 0; i < wanted.count; i++)
        lacks_some |= positions[i] < 0;
    return status == TD_OK && lacks_some && table.keys.count < vector.count
               ? join(cpu, job, vector, table.keys.count, wanted, positions)
               : status;
}
