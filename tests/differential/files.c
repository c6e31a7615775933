/* Random maps and tables, as files in memory. */
#include <math.h>
#include <string.h>

#include "runtime/codecs/npy.h"
#include "tests/differential/frames.h"
#include "tests/differential/generator.h"

static const char *add_file(struct trial *trial, const char *extension, const void *data,
                            size_t size) {
    const char *name = arena_printf(trial->arena, "file%d.%s", trial->file_count, extension);
    ARENA_PUSH(trial->arena, trial->files, trial->file_count,
               (struct file_view){ name, data, size });
    return name;
}

/* A .npy file whose samples are still to be filled. */
struct array {
    const char *name;
    void *samples;
    size_t count;
};

static struct array add_array(struct trial *trial, enum kiln_sample type, int rank,
                              const size_t *shape) {
    struct buffer header = { 0 };
    npy_write_header(&header, type, rank, shape);
    size_t start = header.size, count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= shape[axis];
    size_t size = start + count * sample_bytes(type);
    char *data = arena_alloc(trial->arena, size, 1);
    memcpy(data, header.data, start);
    buffer_free(&header);
    return (struct array){ add_file(trial, "npy", data, size), data + start, count };
}

/* Integers span their type, and floats lie in 0..1 or up to `overshoot` beyond it. */
static const char *filled_array(struct array array, struct random *random, enum kiln_sample type,
                                float overshoot) {
    if (type != KILN_F32)
        fill_samples(array.samples, type, array.count, random);
    for (size_t i = 0; type == KILN_F32 && i < array.count; i++)
        ((float *)array.samples)[i] = random_float(random, -overshoot, 1 + overshoot);
    return array.name;
}

const char *table_file(struct trial *trial, struct random *random, enum kiln_sample type,
                       size_t count) {
    return filled_array(add_array(trial, type, 1, &count), random, type, 1);
}

/* An affine map with some barrel distortion, laid over one of the trial's sizes. */
struct warp {
    float matrix[2][3], bend, jitter;
    int awkward_percent;
    bool snaps; /* to half pixels, where ties and weights of zero are */
};

static struct warp random_warp(const struct trial *trial, struct random *random, int width,
                               int height) {
    static const float jitters[] = { 0, 0, 0, 0, 0.5F, 3, 300 };
    static const float zooms[] = { 1, 1, 1, 1, 0.3F, 1.4F, -0.7F },
                       slopes[] = { 0.02F, 0.08F, 0.4F };
    static const int awkward_percents[] = { 0, 0, 0, 1, 30 };
    struct trial_size source = trial->sizes[MAX(trial->size_count - 1, 0)];
    struct warp warp = { 0 };
    bool covers = random_chance(random, 50), turns = random_chance(random, 15);
    float scales[2] = { covers ? (float)source.width / (float)width : 1,
                        covers ? (float)source.height / (float)height : 1 };
    for (int axis = 0; axis < 2; axis++) {
        float scale = scales[axis] * RANDOM_ITEM(random, zooms);
        warp.matrix[axis][axis ^ turns] = scale * random_float(random, 0.8F, 1.2F);
        float slope = RANDOM_ITEM(random, slopes);
        warp.matrix[axis][axis ^ !turns] = random_float(random, -slope, slope);
        warp.matrix[axis][2] = random_float(random, -3, 3) +
                               (scale < 0 ? (float)(axis ? source.height : source.width) : 0);
    }
    warp.bend = random_float(random, -3e-4F, 3e-4F);
    warp.jitter = RANDOM_ITEM(random, jitters);
    warp.awkward_percent = RANDOM_ITEM(random, awkward_percents);
    warp.snaps = random_chance(random, 15);
    return warp;
}

static float warp_place(const struct warp *warp, struct random *random, int axis, float x,
                        float y) {
    if (random_chance(random, warp->awkward_percent))
        return awkward_float(random);
    const float *row = warp->matrix[axis];
    float place = row[0] * x + row[1] * y + row[2] + warp->bend * (x * x + y * y) +
                  random_float(random, -warp->jitter, warp->jitter);
    return warp->snaps ? floorf(place * 2) / 2 : place;
}

const char *map_file(struct trial *trial, struct random *random, int width, int height) {
    struct array array =
        add_array(trial, KILN_F32, 3, (size_t[]){ (size_t)height, (size_t)width, 2 });
    float *places = array.samples;
    struct warp warp = random_warp(trial, random, width, height);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            for (int axis = 0; axis < 2; axis++)
                *places++ = warp_place(&warp, random, axis, (float)x, (float)y);
    return array.name;
}

/* How far nodes may lie outside 0..1, which decides a table's precision. */
static float random_overshoot(struct random *random) {
    static const float overshoots[] = { 0, 0, 0, 0.25F, 2, 500 };
    return RANDOM_ITEM(random, overshoots);
}

const char *lut_file(struct trial *trial, struct random *random, int inputs, int outputs) {
    static const enum kiln_sample types[] = { KILN_F32, KILN_F32, KILN_U8, KILN_U16 };
    enum kiln_sample type = RANDOM_ITEM(random, types);
    int longest = inputs == 1 ? 300 : inputs == 4 ? 9 : random_chance(random, 10) ? 52 : 17;
    int side = random_int(random, 2, longest);
    bool is_cubic = random_chance(random, 70);
    size_t shape[NPY_MAX_RANK] = { 0 };
    for (int axis = 0; axis < inputs; axis++)
        shape[axis] = (size_t)(is_cubic ? side : random_int(random, 2, longest));
    shape[inputs] = (size_t)outputs;
    float overshoot = random_overshoot(random);
    return filled_array(add_array(trial, type, inputs + 1, shape), random, type, overshoot);
}

static void print_rows(struct buffer *text, struct random *random, int rows, float overshoot) {
    for (int i = 0; i < 3 * rows; i++)
        buffer_printf(text, "%.5f%c", (double)random_float(random, -overshoot, 1 + overshoot),
                      i % 3 == 2 ? '\n' : ' ');
}

/* Unlike a .npy table, a cube can have a domain, curves for each channel, and a shaper. */
const char *cube_file(struct trial *trial, struct random *random) {
    int form = random_int(random, 0, 3);
    int curve = form >= 2 ? random_int(random, 2, 40) : 0;
    int side = form != 3 ? random_int(random, 2, 9) : 0;
    struct buffer text = { 0 };
    if (curve)
        buffer_printf(&text, "LUT_1D_SIZE %d\n", curve);
    if (side)
        buffer_printf(&text, "LUT_3D_SIZE %d\n", side);
    if (form == 1)
        buffer_printf(&text, "DOMAIN_MIN -0.25 0 0.125\nDOMAIN_MAX 1 2 0.75\n");
    print_rows(&text, random, curve, 0);
    print_rows(&text, random, side * side * side, random_overshoot(random));
    const char *name =
        add_file(trial, "cube", arena_copy(trial->arena, text.data, text.size), text.size);
    buffer_free(&text);
    return name;
}
