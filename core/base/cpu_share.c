#include "core/base/cpu_share.h"

#include "core/base/checked.h"

#include <pthread.h>
#include <stdlib.h>

enum { FIRST_TURN_NS = 50000000, TURN_NS = 20000000 };

struct td_cpu_share {
    pthread_mutex_t lock;
    int slots;
    int64_t free_at_ns[];
};

td_cpu_share *td_cpu_share_new(int slots)
{
    td_cpu_share *cpu_share =
        calloc(1, sizeof *cpu_share + (size_t)slots * sizeof *cpu_share->free_at_ns);
    if (cpu_share) {
        pthread_mutex_init(&cpu_share->lock, NULL);
        cpu_share->slots = slots;
    }
    return cpu_share;
}

void td_cpu_share_free(td_cpu_share *cpu_share)
{
    if (cpu_share)
        pthread_mutex_destroy(&cpu_share->lock);
    free(cpu_share);
}

td_turn td_cpu_share_next_turn(td_cpu_share *cpu_share, td_turn last, int64_t now_ns)
{
    if (last.ends_ns == 0)
        return (td_turn){now_ns, now_ns + FIRST_TURN_NS};
    pthread_mutex_lock(&cpu_share->lock);
    int64_t *soonest = cpu_share->free_at_ns;
    for (int slot = 1; slot < cpu_share->slots; slot++)
        soonest = cpu_share->free_at_ns[slot] < *soonest ? &cpu_share->free_at_ns[slot] : soonest;
    int64_t starts_ns = td_max(*soonest, now_ns);
    *soonest = starts_ns + TURN_NS + last.overrun_ns;
    pthread_mutex_unlock(&cpu_share->lock);
    return (td_turn){starts_ns, starts_ns + TURN_NS};
}
