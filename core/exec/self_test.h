/* A check, before a device is offered, that each of its engines gives the CPU's answer. */
#pragma once

#include "core/ops/device.h"

/* For a device with a space of its own. TD_DEVICE_FAILED names the engine that differs. */
TD_MUST_CHECK td_status td_self_test(td_device *device, td_device *cpu, td_job *job);
