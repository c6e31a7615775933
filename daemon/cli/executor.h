/* Runs a pipeline's frames: in this process, or on a daemon. */
#ifndef KILN_CLI_EXECUTOR_H
#define KILN_CLI_EXECUTOR_H

#include "daemon/cli/cli.h"

struct ports {
    const char *names[KILN_MAX_PORTS];
    int count;
};

/* What the fields point to is valid until the next bind. */
struct executor {
    const char *name;
    struct ports inputs, outputs;
    bool uses_embedded_profile;
    const char *cpu; /* NULL on a daemon */
    int threads;

    /* Set by bind. */
    struct kiln_output results[KILN_MAX_PORTS];
    const char *warnings;
    bool cache_hit;
    double bind_seconds;

    bool (*bind)(struct executor *executor, const struct kiln_binding *binding,
                 struct kiln_error *err);
    /* A frame that travels at no cost, and lasts until close. At most one for each port. */
    bool (*shared_frame)(struct executor *executor, const struct kiln_shape *shape,
                         struct kiln_frame *frame, struct kiln_error *err);
    bool (*process)(struct executor *executor, const struct kiln_frame *inputs,
                    const struct kiln_frame *outputs, struct kiln_error *err);
    void (*close)(struct executor *executor);
};

struct executor *local_executor_open(const struct options *options, struct kiln_error *err);
struct executor *remote_executor_open(const struct options *options, struct kiln_error *err);

static inline struct executor *executor_open(const struct options *options,
                                             struct kiln_error *err) {
    return options->socket ? remote_executor_open(options, err) : local_executor_open(options, err);
}

#endif
