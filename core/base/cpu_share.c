#include "core/base/cpu_share.h"

#include "core/base/checked.h"

#include <pthread.h>
#include <stdlib.h>

enum { FIRST_TURN_NS = 50000000, TURN_NS = 20000000 };

struct td_gate {
    pthread_mutex_t lock;
    int seats;
    int64_t free_at_ns[];
};

td_gate *td_gate_new(int seats)
{
    td_gate *gate = calloc(1, sizeof *gate + (size_t)seats * sizeof *gate->free_at_ns);
    if (gate) {
        pthread_mutex_init(&gate->lock, NULL);
        gate->seats = seats;
    }
    return gate;
}

void td_gate_free(td_gate *gate)
{
    if (gate)
        pthread_mutex_destroy(&gate->lock);
    free(gate);
}

td_turn td_gate_next_turn(td_gate *gate, td_turn last, int64_t now_ns)
{
    if (last.ends_ns == 0)
        return (td_turn){now_ns, now_ns + FIRST_TURN_NS};
    pthread_mutex_lock(&gate->lock);
    int64_t *soonest = gate->free_at_ns;
    for (int seat = 1; seat < gate->seats; seat++)
        soonest = gate->free_at_ns[seat] < *soonest ? &gate->free_at_ns[seat] : soonest;
    int64_t starts_ns = td_max(*soonest, now_ns);
    *soonest = starts_ns + TURN_NS + last.overrun_ns;
    pthread_mutex_unlock(&gate->lock);
    return (td_turn){starts_ns, starts_ns + TURN_NS};
}
