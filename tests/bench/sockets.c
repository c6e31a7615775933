#include "tests/bench/sockets.h"

#include <poll.h>
#include <sys/socket.h>

#include "runtime/base/util.h"

struct kiln_stream *open_pipeline(const char *socket, const char *name, enum kiln_policy policy,
                                  struct kiln_error *err) {
    struct kiln_stream_options options = { .pipeline = name, .policy = policy };
    return kiln_stream_open(socket, &options, err);
}

void echo_serve(int fd, void *frame, size_t size) {
    while (recv(fd, frame, size, MSG_WAITALL) == (ssize_t)size &&
           send(fd, frame, size, MSG_NOSIGNAL) == (ssize_t)size)
        ;
}

bool echo_frame(int fd, const void *input, void *output, size_t size) {
    return send(fd, input, size, MSG_NOSIGNAL) == (ssize_t)size &&
           recv(fd, output, size, MSG_WAITALL) == (ssize_t)size;
}

struct rig {
    struct kiln_stream **streams;
    struct pollfd polls[MAX_CAMERAS];
    int count, in_flight, results;
    double *latencies;
};

static bool take_results(struct rig *rig, struct kiln_stream *stream, struct kiln_error *err) {
    struct kiln_result result;
    int status;
    while ((status = kiln_stream_receive(stream, &result, 0, err)) == 1) {
        if (result.error.code != KILN_OK) {
            *err = result.error;
            return false;
        }
        rig->in_flight--;
        if (!result.dropped)
            rig->latencies[rig->results++] = (double)(monotonic_ns() - result.timestamp) / 1e6;
    }
    return status == 0;
}

static bool collect(struct rig *rig, int64_t until, bool is_last, struct kiln_error *err) {
    for (int64_t left; (left = until - monotonic_ns()) > 0 && (rig->in_flight || !is_last);) {
        struct timespec timeout = { left / 1000000000, left % 1000000000 };
        ppoll(rig->polls, (nfds_t)rig->count, &timeout, NULL);
        for (int i = 0; i < rig->count; i++)
            if (rig->polls[i].revents && !take_results(rig, rig->streams[i], err))
                return false;
    }
    return true;
}

int run_cameras(struct kiln_stream **streams, const struct kiln_frame *inputs,
                const struct kiln_frame *outputs, int count, int ticks, int rate, double *latencies,
                struct kiln_error *err) {
    struct rig rig = { .streams = streams, .count = count };
    rig.latencies = latencies;
    for (int i = 0; i < count; i++)
        rig.polls[i] = (struct pollfd){ .fd = kiln_stream_fd(streams[i]), .events = POLLIN };
    const int64_t second = 1000000000, start = monotonic_ns();
    for (int tick = 0; tick < ticks; tick++) {
        for (int i = 0; i < count; i++, rig.in_flight++) {
            struct kiln_request request = { (uint64_t)tick, start + tick * second / rate,
                                            &inputs[i], &outputs[i] };
            if (!kiln_stream_try_submit(streams[i], &request, err))
                return -1;
        }
        if (!collect(&rig, start + (tick + 1) * second / rate, false, err))
            return -1;
    }
    return collect(&rig, monotonic_ns() + 60 * second, true, err) ? rig.results : -1;
}
