#include "core/base/host.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef double limit_reader(const char *folder);

/* The number in field `field` of a file's first line; 0 for "max", -1, or no such file. */
static double read_number(const char *folder, const char *file, int field)
{
    char path[PATH_MAX + 32];
    char line[128] = "";
    (void)snprintf(path, sizeof path, "%s/%s", folder, file);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return 0;
    char *cursor = fgets(line, sizeof line, stream);
    (void)fclose(stream);

    double number = 0;
    for (int i = 0; cursor && i <= field; i++)
        number = strtod(cursor, &cursor);
    return fmax(number, 0);
}

/* Each reader tries the file of cgroup v2, then that of v1. */
static double read_cpus(const char *folder)
{
    double quota = read_number(folder, "cpu.max", 0);
    if (quota > 0)
        return quota / read_number(folder, "cpu.max", 1);
    quota = read_number(folder, "cpu.cfs_quota_us", 0);
    return quota > 0 ? quota / read_number(folder, "cpu.cfs_period_us", 0) : 0;
}

static double read_memory(const char *folder)
{
    double limit = read_number(folder, "memory.max", 0);
    return limit > 0 ? limit : read_number(folder, "memory.limit_in_bytes", 0);
}

static double tighter(double a, double b)
{
    return a > 0 && b > 0 ? fmin(a, b) : fmax(a, b);
}

/* Every ancestor's limit applies to a cgroup, and a container mounts only some of them. */
static double limit_of_group(const char *root, const char *mount, char *group, limit_reader *read)
{
    double limit = 0;
    for (;;) {
        char folder[PATH_MAX];
        (void)snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, mount, group);
        limit = tighter(limit, read(folder));
        char *last_slash = strrchr(group, '/');
        if (!last_slash)
            return limit;
        *last_slash = '\0';
    }
}

/* Lines of /proc/self/cgroup are "id:controllers:path", with no controllers under v2. */
static double cgroup_limit(const char *root, limit_reader *read)
{
    char line[PATH_MAX / 2];
    (void)snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *stream = fopen(line, "re");
    if (!stream)
        return 0;

    double limit = 0;
    while (fgets(line, sizeof line, stream)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (group)
            limit = tighter(limit, limit_of_group(root, controllers, group, read));
    }
    (void)fclose(stream);
    return limit;
}

double td_cgroup_cpus(const char *root)
{
    return cgroup_limit(root, read_cpus);
}

double td_cgroup_memory(const char *root)
{
    return cgroup_limit(root, read_memory);
}

int td_host_cpus(void)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    double cpus = known ? CPU_COUNT(&allowed) : (double)sysconf(_SC_NPROCESSORS_ONLN);
    return (int)ceil(tighter(cpus, td_cgroup_cpus("")));
}

size_t td_host_memory(void)
{
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)tighter(installed, td_cgroup_memory(""));
}
