#include "runtime/color/lut_file.h"

#include <math.h>
#include <string.h>

#include "runtime/codecs/npy.h"
#include "runtime/codecs/picture.h"
#include "runtime/color/icc.h"
#include "runtime/color/readers.h"
#include "runtime/frame/samples.h"

static bool take_npy_shape(const struct npy_array *array, struct lut *lut, struct kiln_error *err) {
    int inputs = array->rank == 1 ? 1 : array->rank - 1;
    if (inputs != 1 && inputs != 3 && inputs != 4)
        return fail(
            err, KILN_E_FILE,
            "a table has an axis for each of 1, 3 or 4 inputs and then one for the outputs, "
            "and this has %d axes",
            array->rank);
    size_t outputs = array->rank == 1 ? 1 : array->shape[inputs];
    if (outputs < 1 || outputs > LUT_MAX_CHANNELS)
        return fail(err, KILN_E_FILE, "a table's last axis holds 1 to %d outputs, not %zu",
                    LUT_MAX_CHANNELS, outputs);
    *lut = (struct lut){ .inputs = inputs, .outputs = (int)outputs, .facts = ".npy" };
    size_t most = inputs == 1 ? LUT_MAX_CURVE : LUT_MAX_EDGE;
    for (int i = 0; i < inputs; i++) {
        if (array->shape[i] < 2 || array->shape[i] > most)
            return fail(err, KILN_E_FILE, "a table has 2 to %zu nodes along an input, not %zu",
                        most, array->shape[i]);
        *(inputs == 1 ? &lut->before.size : &lut->grid.size[i]) = (int)array->shape[i];
    }
    /* NumPy's default integers have 64 bits, which would make every ordinary table black. */
    if (array->stored.kind != 'f' && (array->stored.bytes > 2 || array->stored.kind == 'b' ||
                                      (array->stored.kind == 'i' && array->stored.bytes == 1)))
        return fail(err, KILN_E_FILE,
                    "a table's integers span their type, so save it as uint8, uint16 or floats");
    return true;
}

static bool npy_table_read(struct arena *arena, struct arena *scratch, const struct file_view *file,
                           struct lut *lut, struct kiln_error *err) {
    struct npy_array array;
    if (!npy_open(file, &array, err))
        return false;
    if (!take_npy_shape(&array, lut, err))
        return fail_in(err, "%s", file->name);
    float *nodes = ARENA_NEW(arena, float, array.count + LUT_SPARE_VALUES);
    void *samples = array.sample == KILN_F32
                        ? nodes
                        : arena_alloc(scratch, array.count, sample_bytes(array.sample));
    if (!nodes || !samples)
        return fail_memory(err);
    if (!npy_read(file, &array, samples, err))
        return false;
    for (size_t i = 0; i < array.count; i++) {
        nodes[i] = (float)sample_fraction(samples, array.sample, i);
        if (!isfinite(nodes[i]))
            return fail(err, KILN_E_FILE, "%s: element %zu is not finite", file->name, i);
    }
    if (lut->inputs == 1) {
        lut->before = (struct lut_curves){ lut->before.size, lut->outputs, LUT_UNIT_DOMAIN, nodes };
    } else {
        lut->grid.domain = LUT_UNIT_DOMAIN;
        lut->grid.nodes = nodes;
    }
    return true;
}

/* A .cube has a keyword of its own above its rows, and a .3dl has none. */
static bool is_cube(const char *text) {
    for (const char *line = text; *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\n");
        if (strncasecmp(line, "LUT_", 4) == 0 || strncasecmp(line, "DOMAIN_", 7) == 0)
            return true;
    }
    return false;
}

static bool read_by_content(struct arena *arena, struct arena *scratch,
                            const struct file_view *file, struct lut *lut, struct kiln_error *err) {
    if (npy_recognize(file))
        return npy_table_read(arena, scratch, file, lut, err);
    if (picture_recognize(file))
        return hald_read(arena, file, lut, err);
    struct lines lines = { .file = file->name, .rest = text_of_file(scratch, file, err) };
    if (!lines.rest)
        return false;
    return is_cube(lines.rest) ? cube_read(arena, &lines, lut, err)
                               : mesh_read(arena, &lines, lut, err);
}

bool lut_read(struct arena *arena, const struct file_view *file, struct lut *lut,
              struct kiln_error *err) {
    if (icc_is_link(file))
        return icc_lut(arena, file, NULL, &(struct icc_options){ 0 }, lut, err);
    if (icc_recognize(file))
        return fail(err, KILN_E_FILE,
                    "%s is an ICC profile and no device link; give it to icc(source, destination)",
                    file->name);
    struct arena scratch = arena_like(arena);
    jmp_buf *escape = arena->escape;
    arena->escape = NULL;
    bool ok = read_by_content(arena, &scratch, file, lut, err) &&
              lut_describe(arena, lut, file->name, err);
    arena->escape = escape;
    arena_release(&scratch);
    return ok;
}
