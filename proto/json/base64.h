/* Base64 as any language writes it: either alphabet, with or without padding and line breaks. */
#pragma once

#include "core/base/error.h"

#include <stdint.h>

/* Checks the text, and gives the number of bytes that it stands for. */
TD_MUST_CHECK td_status td_base64_measure(const char *text, int64_t *size, td_error *error);

/* For text that has been measured. */
void td_base64_decode(const char *text, uint8_t *bytes);
