#include "daemon/cli/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/util.h"

enum { SIGNATURE_BYTES = 16 };

/* Stops short only at the end of the file. */
static bool read_bytes(struct source *source, void *to, size_t size, size_t *count,
                       struct kiln_error *err) {
    *count = MIN(size, source->ahead.size - source->ahead_used);
    if (*count)
        memcpy(to, source->ahead.data + source->ahead_used, *count);
    source->ahead_used += *count;
    while (*count < size) {
        ssize_t got = read(source->fd, (char *)to + *count, size - *count);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return fail_errno(err, "cannot read %s", source->name);
        *count += (size_t)MAX(got, 0);
    }
    return true;
}

/* --format names what a file cannot: a mosaic in a gray picture, BGR in an array, Y4M's matrix. */
static bool relabel(struct source *source, struct kiln_error *err) {
    struct kiln_format *held = &source->frame.shape.format, said = source->options->raw.format;
    if (!said.channels || source->options->raw.width)
        return true;
    bool same_planes = format_is_yuv(said) || format_is_yuv(*held) ? said.layout == held->layout
                                                                   : said.layout != KILN_BLOBS;
    if (!same_planes || said.sample != held->sample || said.channels != held->channels)
        return fail(err, KILN_E_FRAME, "%s holds %s, which cannot be read as --format %s",
                    source->name, format_name(*held).text, format_name(said).text);
    *held = said;
    return true;
}

static bool decode(struct source *source, const struct buffer *bytes, struct kiln_error *err) {
    struct decode_options options = {
        .upright = source->options->upright,
        .jpeg_cmyk = source->options->plain_cmyk ? CMYK_PLAIN : CMYK_INVERTED,
    };
    const char *warned = source->picture.warning;
    picture_free(&source->picture);
    if (!picture_decode(&(struct file_view){ source->name, bytes->data, bytes->size }, &options,
                        &source->picture, err))
        return false;
    if (source->picture.warning && source->picture.warning != warned)
        fprintf(stderr, "kiln: warning: %s: %s\n", source->name, source->picture.warning);
    source->frame = source->picture.frame;
    return relabel(source, err);
}

static bool next_framed(struct source *source, struct kiln_error *err) {
    enum stream_step step;
    while ((step = stream_parser_next(source->parser, &source->framed, err)) ==
           STREAM_NEEDS_BYTES) {
        size_t size, count;
        void *space = stream_parser_space(source->parser, &size);
        if (!read_bytes(source, space, size, &count, err))
            return false;
        source->ended = count == 0;
        if (source->ended)
            return stream_parser_finish(source->parser, err) || fail_in(err, "%s", source->name);
        stream_parser_filled(source->parser, count);
    }
    if (step == STREAM_FAILED)
        return fail_in(err, "%s", source->name);
    if (source->framed.style.framing == FRAMING_MJPEG)
        return decode(source, &source->framed.bytes, err);
    source->frame = frame_packed(&source->framed.shape, source->framed.bytes.data);
    return relabel(source, err);
}

/* Lays a raw frame out at `data` as V4L2 does, and returns its size. */
static size_t lay_out_raw(const struct options *options, char *data, struct kiln_frame *frame) {
    const struct kiln_shape *shape = &options->raw;
    bool half_chroma = shape->format.layout == KILN_YUV420 || shape->format.layout == KILN_YUV422;
    size_t offset = 0;
    *frame = (struct kiln_frame){ .shape = *shape };
    for (int plane = 0; plane < format_plane_count(shape->format); plane++) {
        struct plane_extent extent = shape_plane(shape, plane);
        size_t stride =
            MAX(extent.row_bytes, (size_t)options->stride / (plane && half_chroma ? 2 : 1));
        frame->planes[plane] =
            (struct kiln_plane){ data ? data + offset : NULL, (ptrdiff_t)stride };
        offset += stride * (size_t)extent.rows;
    }
    return offset;
}

static bool not_whole_frames(const struct source *source, size_t left, size_t frame_bytes,
                             struct kiln_error *err) {
    const struct kiln_shape *shape = &source->options->raw;
    return fail(err, KILN_E_FRAME,
                "%s is cut short, or is not %dx%d %s: it ends with %zu of a frame's %zu bytes",
                source->name, shape->width, shape->height, format_name(shape->format).text, left,
                frame_bytes);
}

static bool next_raw(struct source *source, struct kiln_error *err) {
    struct buffer *bytes = &source->framed.bytes;
    size_t size = lay_out_raw(source->options, NULL, &source->frame), count;
    if (!buffer_reserve(bytes, size))
        return fail_memory(err);
    lay_out_raw(source->options, bytes->data, &source->frame);
    if (!read_bytes(source, bytes->data, size, &count, err))
        return false;
    source->ended = count == 0;
    return source->ended || count == size || not_whole_frames(source, count, size, err);
}

static bool check_raw(struct source *source, struct kiln_error *err) {
    const struct options *options = source->options;
    if (!options->raw.format.channels)
        return fail(err, KILN_E_USAGE, "raw frames need --format as well as --size");
    if (!shape_check(&options->raw, err))
        return false;
    size_t row_bytes = shape_plane(&options->raw, 0).row_bytes, stride = (size_t)options->stride;
    if (stride && stride < row_bytes)
        return fail(err, KILN_E_USAGE, "--stride %zu is less than a row's %zu bytes", stride,
                    row_bytes);
    size_t size = lay_out_raw(options, NULL, &source->frame);
    for (int plane = 0; plane < KILN_MAX_PLANES; plane++)
        if ((size_t)source->frame.planes[plane].stride % sample_bytes(options->raw.format.sample))
            return fail(err, KILN_E_USAGE, "--stride %zu would start a row inside a sample",
                        stride);
    struct stat status;
    bool is_sized = size && fstat(source->fd, &status) == 0 && S_ISREG(status.st_mode);
    size_t left = is_sized ? (size_t)status.st_size % size : 0;
    return !left || not_whole_frames(source, left, size, err);
}

/* Moves a stream to its next frame, or sets `ended`. A picture stays as it is. */
static bool source_next(struct source *source, struct kiln_error *err) {
    return !source->is_stream ||
           (source->parser ? next_framed(source, err) : next_raw(source, err));
}

/* Cameras append depth maps and previews to a photograph, so only the name makes it a stream. */
static bool is_named_mjpeg(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".mjpeg") == 0 || strcasecmp(dot, ".mjpg") == 0);
}

static struct file_view bytes_ahead(const struct source *source) {
    return (struct file_view){ source->name, source->ahead.data, source->ahead.size };
}

static bool read_first_frame(struct source *source, struct kiln_error *err) {
    const struct options *options = source->options;
    struct file_view file = bytes_ahead(source);
    bool is_framed = strncmp(file.data, "YUV4MPEG2", 9) == 0 || is_named_mjpeg(source->name);
    if (is_framed && !(source->parser = stream_parser_new(NULL, 0, err)))
        return false;
    if (!is_framed && picture_recognize(&file)) {
        if (!file_read_fd(source->fd, source->name, SIZE_MAX - 1, &source->ahead, err))
            return false;
        file = bytes_ahead(source);
        /* Raw pixels may begin with a picture's signature by chance. */
        if (!options->raw.width || picture_probe(&file, NULL, &(struct picture_header){ 0 }, err)) {
            bool ok = decode(source, &source->ahead, err);
            buffer_free(&source->ahead);
            return ok;
        }
    }
    if (!is_framed && !options->raw.width && file.size)
        return fail(err, options->raw.format.channels ? KILN_E_USAGE : KILN_E_FILE,
                    "%s is not a JPEG, PNG, TIFF, PNM, .npy or Y4M file; raw frames need --format "
                    "and --size",
                    source->name);
    if (!file.size)
        return fail(err, KILN_E_FILE, "%s is empty", source->name);
    source->is_stream = true;
    if ((!is_framed && !check_raw(source, err)) || !source_next(source, err))
        return false;
    return !source->ended || fail(err, KILN_E_FILE, "%s holds no frame", source->name);
}

/* Reads the first frame; "-" is standard input. Whatever the result, source_close follows. */
static bool source_open(struct source *source, const char *path, const struct options *options,
                        struct kiln_error *err) {
    bool is_stdin = strcmp(path, "-") == 0;
    *source = (struct source){
        .options = options,
        .name = is_stdin ? "standard input" : path,
        .fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC),
    };
    if (source->fd < 0)
        return fail_errno(err, "cannot open %s", path);
    char signature[SIGNATURE_BYTES];
    size_t count;
    if (!read_bytes(source, signature, sizeof signature, &count, err))
        return false;
    buffer_append(&source->ahead, signature, count);
    return source->ahead.failed ? fail_memory(err) : read_first_frame(source, err);
}

static void source_close(struct source *source) {
    if (source->fd >= 0)
        close(source->fd);
    stream_parser_free(source->parser);
    picture_free(&source->picture);
    buffer_free(&source->framed.bytes);
    buffer_free(&source->ahead);
}

static void collect_frames(struct sources *sources) {
    for (int i = 0; i < sources->count; i++) {
        sources->frames[i] = sources->items[i].frame;
        sources->shapes[i] = sources->items[i].frame.shape;
    }
}

bool sources_open(struct sources *sources, const struct options *options, int input_count,
                  struct kiln_error *err) {
    int given = options->arguments.count - 1;
    if (given != input_count)
        return fail(err, KILN_E_USAGE, "%s takes %d input%s, not %d", options->arguments.items[0],
                    input_count, input_count == 1 ? "" : "s", given);
    sources->items[0].options = options; /* outputs follow the first source, even an absent one */
    for (int i = 0; i < given; i++)
        if (!source_open(&sources->items[sources->count++], options->arguments.items[i + 1],
                         options, err))
            return false;
    collect_frames(sources);
    return true;
}

bool sources_next(struct sources *sources, bool *ended, struct kiln_error *err) {
    const struct source *first = NULL;
    for (struct source *s = sources->items; s < sources->items + sources->count; s++) {
        if (!source_next(s, err))
            return false;
        if (s->is_stream && first && s->ended != first->ended)
            return fail(err, KILN_E_FILE, "%s has fewer frames than %s",
                        s->ended ? s->name : first->name, s->ended ? first->name : s->name);
        if (s->is_stream && !first)
            first = s;
    }
    *ended = !first || first->ended;
    collect_frames(sources);
    return true;
}

void sources_close(struct sources *sources) {
    for (int i = 0; i < sources->count; i++)
        source_close(&sources->items[i]);
}

struct kiln_binding sources_binding(const struct sources *sources, bool with_profile) {
    const struct buffer *profile = &sources->items[0].picture.profile;
    return (struct kiln_binding){ .inputs = sources->shapes,
                                  .profile = with_profile ? profile->data : NULL,
                                  .profile_size = with_profile ? profile->size : 0 };
}
