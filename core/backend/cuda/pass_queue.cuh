/* Lets concurrent requests that search one large table share a pass over it. */
#pragma once

#include "core/backend/cuda/dots.cuh"

/* Sets up the GPU's `passes`. Call td_pass_queue_close even if this fails. */
TD_MUST_CHECK td_status td_pass_queue_open(td_stream stream);
void td_pass_queue_close(td_gpu *gpu);

/* Like td_run_pass, but the queries may join another thread's pass, in that thread's stream. */
TD_MUST_CHECK td_status td_share_pass(td_stream stream, const td_pass &pass);
