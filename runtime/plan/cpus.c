#include "runtime/plan/cpus.h"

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

static int quota_of_folder(const char *folder, bool unified) {
    long long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    long long period =
        unified ? read_number(folder, "cpu.max", 1) : read_number(folder, "cpu.cfs_period_us", 0);
    if (quota <= 0 || period <= 0)
        return INT_MAX;
    return (int)MIN((quota - 1) / period + 1, INT_MAX);
}

/* A container may see its own group at the mount's root, under a path that names the host's, so
 * folders that do not exist are passed over. */
static int quota_of_group(const char *mount, char *group, bool unified) {
    int cpus = INT_MAX;
    for (;;) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s%s%s", mount, unified ? "" : "/cpu", group);
        int quota = quota_of_folder(folder, unified);
        cpus = MIN(cpus, quota);
        char *slash = strrchr(group, '/');
        if (!slash)
            return cpus;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

int cpus_in_quota(const char *membership, const char *mount) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT_MAX;
    int cpus = INT_MAX;
    /* Each line is "hierarchy:controllers:path"; version 2 lists no controllers. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        bool unified = !*controllers;
        if (unified || lists_cpu(controllers)) {
            int quota = quota_of_group(mount, group, unified);
            cpus = MIN(cpus, quota);
        }
    }
    fclose(file);
    return cpus;
}

int cpus_available(void) {
    cpu_set_t mask;
    long cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                              : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)clamp_int(cpus, 1, cpus_in_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}
