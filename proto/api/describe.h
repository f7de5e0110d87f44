/* Writes a descriptor as part of a larger reply. */
#pragma once

#include "core/run/program.h"
#include "proto/json/writer.h"

void td_write_descriptor(td_writer *writer, const td_descriptor *descriptor);
