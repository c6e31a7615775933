/* kiln run: files in, files out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cli/executor.h"
#include "daemon/cli/sink.h"

struct work {
    const struct options *options;
    struct executor *executor;
    struct sources sources;
    struct kiln_shape bound[KILN_MAX_PORTS];
    struct sink sinks[KILN_MAX_PORTS];
    struct kiln_frame results[KILN_MAX_PORTS];
};

/* Ends a usage error with the names that -o can take. */
static bool name_outputs(const struct executor *executor, struct kiln_error *err) {
    for (int i = 0; i < executor->outputs.count; i++) {
        size_t used = strlen(err->text);
        snprintf(err->text + used, sizeof err->text - used, "%s%s",
                 i ? ", " : "; its outputs: ", executor->outputs.names[i]);
    }
    return false;
}

static bool assign_named(const struct executor *executor, const char *word, const char **paths,
                         struct kiln_error *err) {
    size_t length = cli_name_length(word);
    for (int i = 0; i < executor->outputs.count; i++) {
        const char *name = executor->outputs.names[i];
        if (strlen(name) != length || memcmp(name, word, length) != 0)
            continue;
        if (paths[i])
            return fail(err, KILN_E_USAGE, "the output '%s' is given two paths", name);
        paths[i] = word + length + 1;
        return true;
    }
    error_set(err, KILN_E_USAGE, "%s has no output '%.*s'", executor->name, (int)length, word);
    return name_outputs(executor, err);
}

/* Plain paths go, in order, to the outputs that no NAME=PATH has taken. */
static bool assign_paths(const struct executor *executor, struct words words, const char **paths,
                         struct kiln_error *err) {
    int named = 0;
    for (int i = 0; i < words.count; i++)
        if (cli_name_length(words.items[i])) {
            if (!assign_named(executor, words.items[i], paths, err))
                return false;
            named++;
        }
    if (named < words.count && words.count != executor->outputs.count) {
        error_set(err, KILN_E_USAGE, "%s needs %d -o, not %d, unless each is -o NAME=PATH",
                  executor->name, executor->outputs.count, words.count);
        return name_outputs(executor, err);
    }
    for (int i = 0, output = 0; i < words.count; i++) {
        if (cli_name_length(words.items[i]))
            continue;
        while (paths[output])
            output++;
        paths[output] = words.items[i];
    }
    return true;
}

static bool open_sinks(struct work *work, struct kiln_error *err) {
    const char *paths[KILN_MAX_PORTS] = { 0 };
    if (!assign_paths(work->executor, work->options->outputs, paths, err))
        return false;
    for (int i = 0; i < KILN_MAX_PORTS; i++) {
        if (paths[i] && !sink_open(&work->sinks[i], paths[i], err))
            return false;
        for (int earlier = 0; paths[i] && earlier < i; earlier++)
            if (strcmp(work->sinks[earlier].target, work->sinks[i].target) == 0)
                return fail(err, KILN_E_USAGE, "two outputs would be written to %s", paths[i]);
    }
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `i` is declared */
#define FOR_EACH_SINK(work, i)                                                                     \
    for (int i = 0; (i) < KILN_MAX_PORTS; (i)++)                                                   \
        if ((work)->sinks[i].path)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Binds again if a file cannot hold an output's own format, but can hold it converted. */
static bool bind_for_sinks(struct work *work, struct kiln_error *err) {
    struct executor *executor = work->executor;
    struct kiln_format preferred[KILN_MAX_PORTS] = { 0 };
    struct kiln_binding binding = sources_binding(&work->sources, executor->uses_embedded_profile);
    binding.preferred_formats = preferred;
    binding.skipped_outputs = (1U << executor->outputs.count) - 1;
    FOR_EACH_SINK(work, i) {
        binding.skipped_outputs &= ~(1U << i);
        preferred[i] = sink_preferred_format(&work->sinks[i], work->sources.shapes[0].format);
    }
    if (!executor->bind(executor, &binding, err))
        return false;
    bool again = false;
    FOR_EACH_SINK(work, i) {
        const struct kiln_shape *shape = &executor->results[i].shape;
        if (sink_holds(&work->sinks[i], shape, err))
            continue;
        preferred[i] = sink_fallback_format(&work->sinks[i], shape->format);
        if (!preferred[i].channels)
            return false;
        again = true;
    }
    return !again || executor->bind(executor, &binding, err);
}

static bool prepare(struct work *work, struct kiln_error *err) {
    if (!bind_for_sinks(work, err))
        return false;
    cli_warn(work->executor->warnings);
    memcpy(work->bound, work->sources.shapes, sizeof work->bound);
    FOR_EACH_SINK(work, i) {
        const struct kiln_shape *shape = &work->executor->results[i].shape;
        frame_free(&work->results[i]);
        if (!sink_holds(&work->sinks[i], shape, err) || !frame_alloc(&work->results[i], shape, err))
            return false;
    }
    return true;
}

static bool write_result(struct work *work, int output, struct kiln_error *err) {
    struct sink *sink = &work->sinks[output];
    const struct kiln_frame *frame = &work->results[output];
    const struct kiln_blob_count *blobs = frame->planes[0].data;
    if (frame->shape.format.layout == KILN_BLOBS && blobs->truncated)
        fprintf(stderr, "kiln: warning: %s is truncated to the first %d blobs; raise the limit\n",
                sink->path, blobs->count);
    return sink_write(sink, frame, &work->executor->results[output], &work->sources.items[0], err);
}

static bool run_frames(struct work *work, struct kiln_error *err) {
    for (long frame = 0;; frame++) {
        bool wanted = frame == 0, ended;
        FOR_EACH_SINK(work, i) {
            wanted |= work->sinks[i].is_stream;
            if (frame == 1 && !work->sinks[i].is_stream)
                fprintf(stderr, "kiln: warning: %s holds only the first frame; .y4m holds all\n",
                        work->sinks[i].path);
        }
        if (!wanted)
            return true;
        if ((frame == 0 || memcmp(work->bound, work->sources.shapes, sizeof work->bound) != 0) &&
            !prepare(work, err))
            return false;
        if (!work->executor->process(work->executor, work->sources.frames, work->results, err))
            return false;
        FOR_EACH_SINK(work, i) {
            if ((frame == 0 || work->sinks[i].is_stream) && !write_result(work, i, err))
                return false;
        }
        if (!sources_next(&work->sources, &ended, err))
            return false;
        if (ended)
            return true;
    }
}

static bool commit(struct work *work, struct kiln_error *err) {
    FOR_EACH_SINK(work, i) {
        if (!sink_finish(&work->sinks[i], err))
            return false;
    }
    FOR_EACH_SINK(work, i) {
        if (!sink_commit(&work->sinks[i], err))
            return false;
    }
    return true;
}

static bool run(const struct options *options, struct kiln_error *err) {
    if (!options->outputs.count)
        return fail(err, KILN_E_USAGE, "`kiln run` needs -o OUTPUT");
    struct work *work = calloc(1, sizeof *work);
    if (!work)
        return fail_memory(err);
    work->options = options;
    work->executor = executor_open(options, err);
    bool ok = work->executor && open_sinks(work, err) &&
              sources_open(&work->sources, options, work->executor->inputs.count, err) &&
              run_frames(work, err) && commit(work, err);
    FOR_EACH_SINK(work, i) {
        sink_close(&work->sinks[i]);
        frame_free(&work->results[i]);
    }
    sources_close(&work->sources);
    if (work->executor)
        work->executor->close(work->executor);
    free(work);
    return ok;
}

const struct command run_command = {
    .name = "run",
    .usage = "PIPELINE INPUT... -o OUTPUT [-o OUTPUT]...",
    .summary = "Run a pipeline on files, in this process or on a daemon",
    .details =
        "PIPELINE is a spec's path, or a name that `kiln list` shows. Inputs are known by\n"
        "their contents: JPEG, PNG, TIFF, PNM, .npy or Y4M, or raw frames with --format and\n"
        "--size. Outputs are known by their extensions: .jpg, .png, .tif, .pnm, .npy, .y4m,\n"
        ".mjpeg or .raw, and .csv or .json for blobs. Both go in the order declared.\n",
    .examples = "kiln run rectify photo.jpg -o straight.png --set calibration=camera.yaml\n"
                "kiln run soften frame.bin --format yuyv --size 640x480 -o soft.png\n"
                "kiln run ./find.kiln scan.tif -o spots=spots.csv --socket /run/kiln/kilnd.sock\n",
    .flags = "output socket quality " ENGINE_FLAGS " " INPUT_FLAGS,
    .min_arguments = 1,
    .max_arguments = 1 + KILN_MAX_PORTS,
    .run = run,
};
