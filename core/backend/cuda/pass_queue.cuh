/* Lets concurrent requests that search one large table share a pass over it. */
#pragma once

#include "core/backend/cuda/dots.cuh"

/* Gives the GPU its `passes`. Close it whether or not this fails. */
TD_MUST_CHECK td_status td_pass_queue_open(td_stream stream);
void td_pass_queue_close(td_gpu *gpu);

/* As td_run_pass, but the pass may be done in another thread's stream, with that thread's own. */
TD_MUST_CHECK td_status td_share_pass(td_stream stream, const td_pass &pass);
