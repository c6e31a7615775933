/* How many CPUs, and how much memory, this process may use. */
#ifndef KILN_PLAN_QUOTA_H
#define KILN_PLAN_QUOTA_H

#include <stddef.h>
#include <stdint.h>

/* The smaller of the affinity mask and the cgroup's quota; at least 1. */
int cpus_available(void);

/* The smaller of the machine's memory and the cgroup's limit, in bytes. */
int64_t memory_available(void);

/* The bytes of the CPU's third-level cache, or SIZE_MAX if it does not say. */
size_t cache_available(void);

/* The tightest quota, rounded up to whole CPUs, on the cgroups that the file `membership` lists and
 * on their ancestors under `mount`. INT_MAX when there is none. */
int cpus_in_quota(const char *membership, const char *mount);

/* Likewise in bytes, or INT64_MAX. */
int64_t memory_in_quota(const char *membership, const char *mount);

#endif
