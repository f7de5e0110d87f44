/*
 * Limits how many of one tenant's long jobs compute at once, so that sending more of them wins no
 * more of the processors. Each books a turn at the seat that is free soonest. A turn
 * simply expires, so a job that goes on to wait for something else holds nobody up.
 */
#pragma once

#include <stdint.h>

typedef struct td_cpu_share td_cpu_share;

typedef struct td_turn {
    int64_t starts_ns;
    int64_t ends_ns;
    int64_t overrun_ns; /* that its last task took beyond that; the next turn's seat pays for it */
} td_turn;

/* NULL if memory runs out. */
td_cpu_share *td_cpu_share_new(int seats);
void td_cpu_share_free(td_cpu_share *cpu_share);

/* Thread-safe. A job's first turn follows no other, and needs no seat: short jobs never wait. */
td_turn td_cpu_share_next_turn(td_cpu_share *cpu_share, td_turn last, int64_t now_ns);
