/* `kiln stream` with no daemon. A second thread binds each edit while frames go on. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/cli/stream.h"
#include "daemon/watch/watch.h"
#include "runtime/base/file.h"
#include "runtime/base/util.h"

enum { MAX_FILE_BYTES = 1 << 30 };

struct version {
    struct kiln_pipeline *pipeline;
    int result;
    struct kiln_plan *plan; /* NULL until a frame has come */
    struct kiln_run *run;
};

struct local {
    struct processor processor;
    const struct options *options;
    struct kiln_engine *engine;
    int stop_fd;
    pthread_t thread;
    bool has_thread;
    /* Whoever makes a new version holds `changing`; a frame, and the swap, hold `running`. */
    pthread_mutex_t changing, running;
    struct watcher *watcher;
    struct watch watch;
    bool is_behind; /* the last save was refused */
    struct kiln_shape shape;
    struct kiln_format preferred;
    struct version version;
};

static void version_free(struct version *version) {
    if (version->run)
        kiln_run_free(version->run);
    if (version->plan)
        kiln_plan_release(version->plan);
    if (version->pipeline)
        kiln_pipeline_release(version->pipeline);
    *version = (struct version){ 0 };
}

static bool read_and_stamp(void *context, const char *path, const char *param, void **data,
                           size_t *size, struct kiln_error *err) {
    (void)param;
    struct buffer contents = { 0 };
    bool ok = (file_list_put(context, path, file_stamp(path)) || fail_memory(err)) &&
              file_read(path, MAX_FILE_BYTES, &contents, err);
    return buffer_hand_over(&contents, ok, data, size);
}

static bool load(struct local *local, struct version *version, struct kiln_error *err) {
    const struct options *options = local->options;
    struct file_list files = { 0 };
    struct kiln_source source = { .spec = options->arguments.items[0],
                                  .settings = options->settings,
                                  .setting_count = options->setting_count,
                                  .read = read_and_stamp,
                                  .read_context = &files };
    version->pipeline = kiln_load(&source, err);
    watch_set(local->watcher, &local->watch, &files);
    file_list_free(&files);
    if (!version->pipeline)
        return false;
    const struct kiln_pipeline_info *info = kiln_pipeline_info(version->pipeline);
    const char *names[KILN_MAX_PORTS];
    for (int i = 0; i < info->output_count; i++)
        names[i] = info->outputs[i].name;
    version->result = choose_result(info->name, info->input_count, names, info->output_count,
                                    options->result, err);
    return version->result >= 0;
}

/* Binds the version, if a frame has come, and swaps it with the one in use. */
static bool install(struct local *local, struct version *version, struct kiln_error *err) {
    if (local->shape.width) {
        int count = kiln_pipeline_info(version->pipeline)->output_count;
        struct kiln_format formats[KILN_MAX_PORTS] = { 0 };
        formats[version->result] = local->preferred;
        struct kiln_binding binding = {
            .inputs = &local->shape,
            .skipped_outputs = ((1U << count) - 1) & ~(1U << version->result),
            .preferred_formats = formats,
        };
        version->plan = kiln_bind(local->engine, version->pipeline, &binding, err);
        if (!version->plan || !(version->run = kiln_run_new(version->plan, err)))
            return false;
        cli_warn(kiln_plan_info(version->plan)->warnings);
    }
    pthread_mutex_lock(&local->running);
    struct version old = local->version;
    local->version = *version;
    *version = old;
    pthread_mutex_unlock(&local->running);
    return true;
}

static void reload(struct local *local) {
    struct version version = { 0 };
    struct kiln_error err;
    local->watch.is_stale = false;
    bool ok = load(local, &version, &err);
    if (watch_is_torn(local->watcher, &local->watch)) {
        local->is_behind = true;
    } else {
        local->is_behind = !(ok && install(local, &version, &err));
        report_reload(NULL, local->is_behind ? &err : NULL);
    }
    version_free(&version);
}

static void *follow_saves(void *context) {
    struct local *local = context;
    struct pollfd fds[] = { { .fd = local->stop_fd, .events = POLLIN },
                            { .fd = watcher_fd(local->watcher), .events = POLLIN } };
    while (!fds[0].revents) {
        pthread_mutex_lock(&local->changing);
        watcher_poll(local->watcher);
        if (local->watch.is_stale)
            reload(local);
        int timeout = watcher_timeout_ms(local->watcher);
        pthread_mutex_unlock(&local->changing);
        poll(fds, COUNT_OF(fds), timeout);
    }
    return NULL;
}

static bool reshape(struct local *local, const struct kiln_shape *shape,
                    struct kiln_format preferred, struct kiln_error *err) {
    pthread_mutex_lock(&local->changing);
    local->shape = *shape;
    local->preferred = preferred;
    /* A save that did not suit the old frames, such as a calibration, may suit the new ones. */
    bool ok = false;
    if (local->is_behind) {
        reload(local);
        ok = !local->is_behind;
    }
    if (!ok) {
        struct version version = { .pipeline = kiln_pipeline_retain(local->version.pipeline),
                                   .result = local->version.result };
        ok = install(local, &version, err);
        version_free(&version);
    }
    pthread_mutex_unlock(&local->changing);
    return ok;
}

static void free_output(struct processor *processor, struct kiln_frame *output) {
    (void)processor;
    frame_free(output);
    *output = (struct kiln_frame){ 0 };
}

static bool run_version(struct local *local, const struct kiln_frame *input,
                        struct kiln_frame *output, struct kiln_error *err) {
    const struct version *version = &local->version;
    const struct kiln_shape *shape = &kiln_plan_info(version->plan)->outputs[version->result].shape;
    if (!shape_equal(&output->shape, shape)) {
        free_output(&local->processor, output);
        if (!frame_alloc(output, shape, err))
            return false;
    }
    struct kiln_frame outputs[KILN_MAX_PORTS] = { 0 };
    outputs[version->result] = *output;
    return kiln_run_frame(version->run, input, outputs, err);
}

static bool run(struct processor *processor, const struct kiln_frame *input,
                struct kiln_format preferred, struct kiln_frame *output, struct kiln_error *err) {
    struct local *local = (struct local *)processor;
    bool is_same =
        shape_equal(&input->shape, &local->shape) && format_equal(preferred, local->preferred);
    if (!is_same && !reshape(local, &input->shape, preferred, err))
        return false;
    pthread_mutex_lock(&local->running);
    bool ok = run_version(local, input, output, err);
    pthread_mutex_unlock(&local->running);
    return ok;
}

static void close_local(struct processor *processor) {
    struct local *local = (struct local *)processor;
    if (local->has_thread) {
        eventfd_write(local->stop_fd, 1);
        pthread_join(local->thread, NULL);
    }
    if (local->stop_fd >= 0)
        close(local->stop_fd);
    watcher_free(local->watcher);
    version_free(&local->version);
    if (local->engine)
        kiln_engine_free(local->engine);
    free(local);
}

static bool start(struct local *local, struct kiln_error *err) {
    if (local->stop_fd < 0 || !local->watcher)
        return fail_errno(err, "cannot watch the pipeline's files");
    if (!load(local, &local->version, err) || !(local->engine = cli_engine(local->options, err)))
        return false;
    local->has_thread = !(errno = pthread_create(&local->thread, NULL, follow_saves, local));
    return local->has_thread || fail_errno(err, "cannot start a thread");
}

struct processor *watching_processor(const struct options *options, struct kiln_error *err) {
    struct local *local = malloc(sizeof *local);
    if (!local) {
        (void)fail_memory(err);
        return NULL;
    }
    *local = (struct local){ .processor = { run, free_output, close_local },
                             .options = options,
                             .stop_fd = eventfd(0, EFD_CLOEXEC),
                             .changing = PTHREAD_MUTEX_INITIALIZER,
                             .running = PTHREAD_MUTEX_INITIALIZER,
                             .watcher = watcher_new() };
    if (start(local, err))
        return &local->processor;
    close_local(&local->processor);
    return NULL;
}
