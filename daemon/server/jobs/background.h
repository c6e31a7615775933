/* Threads that give way to cameras. They always run below the daemon's priority. While live frames
 * flow they drop to SCHED_IDLE, which any other thread interrupts at once. They do not stay there,
 * since any busy program on the machine would then bring a job to a halt. */
#ifndef KILN_JOBS_BACKGROUND_H
#define KILN_JOBS_BACKGROUND_H

#include <pthread.h>

#include "daemon/server/server.h"

struct background {
    struct server *server;
    const char *name;
    /* Called until it returns false, and not always on one thread. */
    bool (*step)(struct background *background);
    pthread_t thread;
    bool started, ended, idle;
};

bool background_start(struct background *background, struct kiln_error *err);
void background_join(struct background *background); /* takes one that never started */

/* For a step to call before it works. Returns whether the thread is at SCHED_IDLE. */
bool background_give_way(struct background *background);

#endif
