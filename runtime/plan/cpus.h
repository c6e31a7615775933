/* How many CPUs this process may keep busy. */
#ifndef KILN_PLAN_CPUS_H
#define KILN_PLAN_CPUS_H

/* The smaller of the affinity mask and the cgroup's quota; at least 1. */
int cpus_available(void);

/* The tightest quota, rounded up to whole CPUs, on the cgroups that the file `membership` lists and
 * on their ancestors under `mount`. INT_MAX when there is none. */
int cpus_in_quota(const char *membership, const char *mount);

#endif
