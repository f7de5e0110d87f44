/*
 * Limits how many of one tenant's long jobs compute at once, so that sending more of them wins no
 * more processor time. Each job books a turn, a time slice, in the slot that is free soonest. Turns
 * expire without being released, so a job that goes on to block elsewhere delays no other.
 */
#pragma once

#include <stdint.h>

typedef struct td_cpu_share td_cpu_share;

typedef struct td_turn {
    int64_t starts_ns;
    int64_t ends_ns;
    int64_t overrun_ns; /* its last task's time past the end, charged to the next turn's slot */
} td_turn;

/* NULL if memory runs out. */
td_cpu_share *td_cpu_share_new(int slots);
void td_cpu_share_free(td_cpu_share *cpu_share);

/* Thread-safe. A job's first turn (`last` zeroed) takes no slot, so short jobs never wait. */
td_turn td_cpu_share_next_turn(td_cpu_share *cpu_share, td_turn last, int64_t now_ns);
