#include "daemon/cli/sink.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/util.h"

/* What an interrupted run removes. */
static const char *_Atomic unfinished[KILN_MAX_PORTS];

static void remove_unfinished(int signal_number) {
    for (size_t i = 0; i < COUNT_OF(unfinished); i++) {
        const char *path = unfinished[i];
        if (path)
            unlink(path);
    }
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void replace_unfinished(const char *old, const char *new) {
    for (size_t i = 0; i < COUNT_OF(unfinished); i++)
        if (unfinished[i] == old) {
            unfinished[i] = new;
            return;
        }
}

static void clean_up_on_signals(void) {
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE };
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signal(signals[i], remove_unfinished) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

static const char *extension(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : "";
}

static bool choose_kind(struct sink *sink, struct kiln_error *err) {
    const char *kind = extension(sink->path);
    sink->framing = strcasecmp(kind, "y4m") == 0 ? FRAMING_Y4M
                    : strcasecmp(kind, "mjpeg") == 0 || strcasecmp(kind, "mjpg") == 0
                        ? FRAMING_MJPEG
                        : FRAMING_RAW;
    sink->is_stream = sink->framing != FRAMING_RAW || picture_name_is_raw(sink->path);
    return sink->is_stream || picture_can_encode(sink->path, NULL, err);
}

bool sink_open(struct sink *sink, const char *path, struct kiln_error *err) {
    *sink = (struct sink){ .path = path, .fd = -1 };
    if (!choose_kind(sink, err))
        return false;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists || !realpath(path, sink->target))
        if ((size_t)snprintf(sink->target, sizeof sink->target, "%s", path) >= sizeof sink->target)
            return fail(err, KILN_E_LIMIT, "the output's path is too long: %.200s...", path);
    if (exists && !S_ISREG(status.st_mode)) {
        sink->fd = open(path, O_WRONLY | O_CLOEXEC);
        return sink->fd >= 0 || fail_errno(err, "cannot write %s", path);
    }
    clean_up_on_signals();
    const char *slash = strrchr(sink->target, '/');
    /* The clock tells this file from one that a killed process of the same number left. */
    snprintf(sink->temporary, sizeof sink->temporary, "%.*s.kiln-%d-%lld.tmp",
             slash ? (int)(slash - sink->target) + 1 : 0, sink->target, (int)getpid(),
             (long long)monotonic_ns());
    replace_unfinished(NULL, sink->temporary);
    sink->fd = open(sink->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    exists ? status.st_mode & 0777 : 0666);
    return sink->fd >= 0 || fail_errno(err, "cannot write %s", path);
}

struct kiln_format sink_preferred_format(const struct sink *sink, struct kiln_format input) {
    if (sink->framing == FRAMING_Y4M && format_is_yuv(input))
        return framing_preferred_format(FRAMING_Y4M, input);
    return picture_preferred_format(sink->path, input);
}

struct kiln_format sink_fallback_format(const struct sink *sink, struct kiln_format output) {
    if (sink->framing == FRAMING_Y4M && output.sample == KILN_U8)
        return framing_preferred_format(FRAMING_Y4M, output);
    if (sink->framing != FRAMING_Y4M && format_is_yuv(output))
        return format_interleaved(KILN_RGB, output.sample, 3);
    return (struct kiln_format){ 0 };
}

bool sink_holds(const struct sink *sink, const struct kiln_shape *shape, struct kiln_error *err) {
    if (sink->framing == FRAMING_RAW)
        return picture_can_encode(sink->path, shape, err);
    struct buffer header = { 0 };
    bool ok = stream_write_header(&(struct stream_style){ .framing = sink->framing }, shape,
                                  &header, err);
    buffer_free(&header);
    return ok || fail_in(err, "%s", sink->path);
}

static bool encode_for_stream(struct sink *sink, const struct kiln_frame *frame,
                              const struct source *source, struct kiln_error *err) {
    struct stream_style style = source->framed.style;
    style.framing = sink->framing;
    style.quality = source->options->quality;
    const struct kiln_shape *before = &sink->shape, *now = &frame->shape;
    if (before->width && !shape_equal(before, now) && sink->framing != FRAMING_MJPEG)
        return fail(err, KILN_E_FRAME, "%s: its frames would change from %dx%d %s to %dx%d %s",
                    sink->path, before->width, before->height, format_name(before->format).text,
                    now->width, now->height, format_name(now->format).text);
    return (before->width || stream_write_header(&style, now, &sink->bytes, err)) &&
           stream_write_frame(&style, frame, &sink->bytes, err);
}

bool sink_write(struct sink *sink, const struct kiln_frame *frame, const struct kiln_output *output,
                const struct source *source, struct kiln_error *err) {
    struct result_colors colors = { output->keeps_profile, output->profile, output->profile_size };
    sink->bytes.size = 0;
    bool ok = sink->is_stream ? encode_for_stream(sink, frame, source, err)
                              : picture_encode_result(sink->path, frame, (struct row_supply){ 0 },
                                                      &source->picture, colors,
                                                      source->options->quality, &sink->bytes, err);
    sink->shape = frame->shape;
    return ok && file_write_fd(sink->fd, sink->path, sink->bytes.data, sink->bytes.size, err);
}

bool sink_finish(struct sink *sink, struct kiln_error *err) {
    int result = close(sink->fd);
    sink->fd = -1;
    return result == 0 || fail_errno(err, "cannot write %s", sink->path);
}

bool sink_commit(struct sink *sink, struct kiln_error *err) {
    return !sink->temporary[0] || rename(sink->temporary, sink->target) == 0 ||
           fail_errno(err, "cannot write %s", sink->path);
}

void sink_close(struct sink *sink) {
    if (sink->fd >= 0)
        close(sink->fd);
    if (sink->temporary[0]) {
        unlink(sink->temporary);
        replace_unfinished(sink->temporary, NULL);
    }
    buffer_free(&sink->bytes);
}
