/* Writes a descriptor as part of a larger reply. */
#pragma once

#include "core/store/programs/programs.h"
#include "proto/json/writer.h"

void td_write_descriptor(td_writer *writer, const td_descriptor *descriptor);

/* The outcome must have one. */
void td_write_profile(td_writer *writer, const td_outcome *outcome);

void td_write_program(td_writer *writer, const td_program_info *info, bool with_source);
