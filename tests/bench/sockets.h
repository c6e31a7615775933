/* Clients that the benchmark calls through ctypes, because Python would make them slow. */
#ifndef KILN_BENCH_SOCKETS_H
#define KILN_BENCH_SOCKETS_H

#include "daemon/client/kiln_client.h"

enum { MAX_CAMERAS = 16 };

struct kiln_stream *open_pipeline(const char *socket, const char *name, enum kiln_policy policy,
                                  struct kiln_error *err);

/* The least that a frame through a socket and back can cost. The server takes a whole frame, sends
 * it back, and returns when the client has gone. */
void echo_serve(int fd, void *frame, size_t size);
bool echo_frame(int fd, const void *input, void *output, size_t size);

/* On each tick every camera submits its frame. Writes the milliseconds from the tick to each result
 * and returns their number, which is short of count * ticks if any was dropped; or -1. */
int run_cameras(struct kiln_stream **streams, const struct kiln_frame *inputs,
                const struct kiln_frame *outputs, int count, int ticks, int rate, double *latencies,
                struct kiln_error *err);

#endif
