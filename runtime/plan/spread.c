#include "runtime/plan/spread.h"

#include <sched.h>
#include <stdbool.h>

static void leave_out(cpu_set_t *set, int cpu) {
    if (cpu != NO_CPU)
        CPU_CLR(cpu, set);
}

/* Narrowing its mask moves a thread at once, unless it is on one of those CPUs already. */
static void move(struct spread *spread, struct whereabouts *worker, int from) {
    if (atomic_exchange(&spread->moving, true))
        return;
    cpu_set_t allowed;
    if (pthread_getaffinity_np(worker->thread, sizeof allowed, &allowed) == 0) {
        cpu_set_t unused = allowed;
        leave_out(&unused, from);
        leave_out(&unused, atomic_load(&spread->caller_cpu));
        for (int i = 0; i < spread->count; i++)
            leave_out(&unused, atomic_load(&spread->workers[i].cpu));
        if (CPU_COUNT(&unused) > 0 &&
            pthread_setaffinity_np(worker->thread, sizeof unused, &unused) == 0)
            pthread_setaffinity_np(worker->thread, sizeof allowed, &allowed);
    }
    atomic_store(&worker->woken_ns, 0);
    atomic_store(&spread->moving, false);
}

void spread_out(struct spread *spread, struct whereabouts *self, int64_t now_ns) {
    int here = sched_getcpu();
    atomic_int *own = self ? &self->cpu : &spread->caller_cpu;
    if (here < 0)
        return;
    if (atomic_load(own) != here)
        atomic_store(own, here);
    if (self && atomic_load(&spread->caller_cpu) == here) {
        move(spread, self, here);
        atomic_store(own, sched_getcpu());
        return;
    }
    for (struct whereabouts *other = spread->workers; other < spread->workers + spread->count;
         other++) {
        int64_t woken_ns = atomic_load(&other->woken_ns);
        bool is_late = woken_ns && now_ns - woken_ns >= SPREAD_AFTER_NS;
        if (other != self && (is_late || atomic_load(&other->cpu) == here))
            move(spread, other, here);
    }
}
