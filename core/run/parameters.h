/* Passes a call's arguments to a stored program. Like the graph's builders, it fails by escaping.
 */
#pragma once

#include "core/run/scope.h"

/* Checks each argument against its parameter, and binds it in the callee's scope. */
void td_pass_arguments(td_scope *caller, const td_call_site *site, td_scope *callee);

/* The name of the callee's result that one of the step's targets stands for. */
const char *td_picked_result(td_scope *callee, const td_call_site *site, int target);
