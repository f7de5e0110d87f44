/* Checks, before a device is offered, that its transfers and its engines give the CPU's answers. */
#pragma once

#include "core/backend/backend.h"

enum { TD_SELF_TEST_COUNT = 11 };

/* "transfer", or an engine's name. */
const char *td_self_test_name(int number);

/* For a device with its own memory space. TD_DEVICE_FAILED says where its result differs. */
TD_MUST_CHECK td_status td_self_test(int number, td_device *device, td_device *cpu, td_job *job);
