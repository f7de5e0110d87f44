/* Opens the GPUs as the settings ask, and logs what it finds. */
#pragma once

#include "core/backend/devices.h"
#include "server/config/settings.h"

/* `devices` must already hold the CPU. Fails only under --require-gpu. */
TD_MUST_CHECK td_status td_start_gpus(const td_settings *settings, td_budget *budget,
                                      td_devices *devices, td_error *error);
