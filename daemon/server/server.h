/* What kilnd's parts share. Only the loop thread changes it, or one that stands in for it. */
#ifndef KILN_SERVER_SERVER_H
#define KILN_SERVER_SERVER_H

#include <uv.h>

#include "compiler/kiln.h"
#include "config/settings.h"

enum server_phase { SERVER_STARTING, SERVER_READY, SERVER_DRAINING };

/* The listening sockets of socket activation: a Unix one for frames, and a TCP one for HTTP. */
struct activation {
    int frames_fd, http_fd; /* -1 for none */
};

struct server {
    uv_loop_t *loop;
    enum server_phase phase;
    int64_t started_ns;
    time_t started_at;
    struct activation activation;
    /* These may be used from any thread. */
    const struct settings *settings;
    struct kiln_engine *engine;
    struct budget *budget;
    struct metrics *metrics;
    struct plans *plans;
    struct registry *registry;
    struct roots *roots;
    _Atomic int64_t last_frame_ns; /* when a live frame last ended, or 0; jobs give way to them */
    /* Each of these belongs to one service. */
    struct reloader *reloader;
    struct listener *listener;
    struct feeds *feeds;
    struct http *http;
    struct jobs *jobs;
    struct api *api;
    struct watchdog *watchdog;
};

/* A part with a life of its own: a row of the table in server.c. Services start in the table's
 * order and stop in reverse, on the loop thread. Any function but `start` may be NULL. */
struct service {
    /* When it fails, it is not stopped, and the daemon exits. */
    bool (*start)(struct server *server, struct kiln_error *err);
    /* On SIGHUP: read its files again. */
    void (*reload)(struct server *server);
    /* On SIGTERM: take no new work. The loop runs on until every service is idle. */
    void (*drain)(struct server *server);
    bool (*is_idle)(struct server *server);
    /* Joins its threads and closes its handles. The loop then runs until nothing is pending. */
    void (*stop)(struct server *server);
    /* After the loop has ended. */
    void (*release)(struct server *server);
};

struct server_task {
    void (*run)(struct server_task *task);
    struct server_task *next;
};

/* From any thread, without allocating: runs the task on the loop thread, in the order posted. */
void server_post(struct server *server, struct server_task *task);

/* Succeeds only while the loop thread sleeps, and keeps it from going on until server_stand_down.
 * The caller may use that thread's data meanwhile, but not libuv, which is tied to one thread. */
bool server_try_stand_in(struct server *server);
void server_stand_down(struct server *server);

/* On the loop thread: the daemon does not exit between a hold and its drop, so a task that is
 * posted in between always runs. */
void server_hold(struct server *server);
void server_drop(struct server *server);

/* What SIGHUP does. */
void server_reload(struct server *server);

/* Serves until a signal ends it. */
bool server_run(const struct settings *settings, struct kiln_error *err);

/* Loads all that server_run would, but opens no socket and writes no file. */
bool server_check(const struct settings *settings, struct kiln_error *err);

#endif
