/*
 * Lets a busy I/O thread's requests gather. Linux normally runs a thread as soon as it wakes. Where
 * a client or a proxy shares the cores, each request then interrupts its sender, and the switches
 * cost about a sixth of the throughput. So while an I/O thread has a steady stream of requests it
 * runs as SCHED_BATCH, which gets the same share of the CPU but does not preempt on waking.
 *
 * It stops once it finds a worker running, so that small requests can still interrupt long ones.
 */
#pragma once

#include "server/scheduling/workers.h"

/* Call on an I/O thread, for each request. */
void td_pacing_note_request(td_workers *workers, int64_t now_ns);

/* Restores the calling thread's policy. Call before starting a thread, which would inherit it. */
void td_pacing_pause(void);
