/* What this process may use of its machine, after affinity and cgroups (v1 and v2). */
#pragma once

#include <stddef.h>

int td_host_cpus(void);
size_t td_host_memory(void);

/* The cgroup limits alone, read below `root` ("" for the real files); 0 where there is none. */
double td_cgroup_cpus(const char *root);
double td_cgroup_memory(const char *root);
