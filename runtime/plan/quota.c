#include "runtime/plan/quota.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/util.h"

/* The file's number at `position`, or 0 when there is none, as for "max". */
static long long read_number(const char *folder, const char *name, int position) {
    char path[PATH_MAX], line[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    long long number = 0;
    char *at = fgets(line, sizeof line, file);
    for (int i = 0; at && i <= position; i++)
        number = strtoll(at, &at, 10);
    fclose(file);
    return number;
}

static int64_t cpus_of_folder(const char *folder, bool unified) {
    long long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    long long period =
        unified ? read_number(folder, "cpu.max", 1) : read_number(folder, "cpu.cfs_period_us", 0);
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT64_MAX;
}

static int64_t memory_of_folder(const char *folder, bool unified) {
    long long bytes = read_number(folder, unified ? "memory.max" : "memory.limit_in_bytes", 0);
    return bytes > 0 ? bytes : INT64_MAX;
}

struct controller {
    const char *name;
    int64_t (*limit_of_folder)(const char *folder, bool unified);
};

/* A container may see its own group at the mount's root, under a path that names the host's, so
 * folders that do not exist are passed over. */
static int64_t limit_of_group(struct controller controller, const char *mount, char *group,
                              bool unified) {
    int64_t least = INT64_MAX;
    for (;;) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/%s%s", mount, unified ? "" : controller.name, group);
        int64_t limit = controller.limit_of_folder(folder, unified);
        least = MIN(least, limit);
        char *slash = strrchr(group, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

static bool lists(char *controllers, const char *wanted) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static int64_t tightest(struct controller controller, const char *membership, const char *mount) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT64_MAX;
    int64_t least = INT64_MAX;
    /* Each line is "hierarchy:controllers:path"; version 2 lists no controllers. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        bool unified = !*controllers;
        if (unified || lists(controllers, controller.name)) {
            int64_t limit = limit_of_group(controller, mount, group, unified);
            least = MIN(least, limit);
        }
    }
    fclose(file);
    return least;
}

int cpus_in_quota(const char *membership, const char *mount) {
    int64_t cpus = tightest((struct controller){ "cpu", cpus_of_folder }, membership, mount);
    return (int)MIN(cpus, INT_MAX);
}

int64_t memory_in_quota(const char *membership, const char *mount) {
    return tightest((struct controller){ "memory", memory_of_folder }, membership, mount);
}

int64_t memory_available(void) {
    int64_t machine = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t allowed = memory_in_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return MIN(machine, allowed);
}

size_t cache_available(void) {
    long bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
    return bytes > 0 ? (size_t)bytes : SIZE_MAX;
}

int cpus_available(void) {
    cpu_set_t mask;
    long cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                              : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)clamp_int(cpus, 1, cpus_in_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}
