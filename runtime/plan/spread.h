/* Keeps the pool's threads on different CPUs. Linux may wake a worker behind one that is running,
 * because the other CPU was busy for that moment, and then leave that CPU idle for milliseconds.
 * No thread stays pinned: the kernel must be free to move one that another program holds up. */
#ifndef KILN_PLAN_SPREAD_H
#define KILN_PLAN_SPREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum { NO_CPU = -1, SPREAD_AFTER_NS = 100000 /* a wake-up takes less */ };

struct whereabouts {
    pthread_t thread;
    atomic_int cpu;           /* where it last ran, or NO_CPU while it sleeps */
    _Atomic int64_t woken_ns; /* 0 once it has run, or has been moved */
};

struct spread {
    struct whereabouts *workers;
    int count;
    atomic_int caller_cpu; /* of a caller that runs tiles, or NO_CPU; it is never moved */
    atomic_bool moving;
};

/* For a thread that is running tiles; `self` is NULL for a caller. Moves the workers that seem to
 * wait behind it, or a worker that has taken the caller's CPU, to CPUs that the pool is not on. */
void spread_out(struct spread *spread, struct whereabouts *self, int64_t now_ns);

#endif
