#include "runtime/geometry/calibration/calibration.h"

#include <assert.h>
#include <string.h>

#include "runtime/base/util.h"
#include "runtime/geometry/calibration/formats.h"

enum { MAX_FILE_BYTES = 64 << 20 };

struct camera *calibration_add(struct calibration *calibration, const char *file,
                               const char *format, struct kiln_error *err) {
    struct camera *cameras = arena_grow(calibration->arena, calibration->cameras,
                                        (size_t)calibration->count, sizeof *cameras);
    if (!cameras) {
        (void)fail_memory(err);
        return NULL;
    }
    calibration->cameras = cameras;
    cameras[calibration->count] = (struct camera){ .file = file,
                                                   .format = format,
                                                   .number = calibration->count,
                                                   .rotation = MAT3_IDENTITY,
                                                   .pose.rotation = MAT3_IDENTITY };
    return &cameras[calibration->count++];
}

/* No number or key needs more than ASCII, and comments come in every encoding. */
static void reduce_to_ascii(char *text) {
    for (; *text; text++)
        if ((*text < ' ' && *text != '\n' && *text != '\t') || (unsigned char)*text > '~')
            *text = '?';
}

/* Blanks the comments, directives and titles above the first line that has a syntax, which it
 * returns. */
static const char *skip_preamble(char *text) {
    while (*text) {
        char *line = text + strspn(text, " \t"), *end = strchrnul(line, '\n');
        bool is_comment = line == end || strchr("#;%/", *line);
        bool has_syntax = strchr("<[{-", *line) || colmap_recognize(line) ||
                          strcspn(line, ":\n") < (size_t)(end - line);
        if (has_syntax && !is_comment)
            return line;
        memset(line, ' ', (size_t)(end - line));
        text = *end ? end + 1 : end;
    }
    return text;
}

/* COLMAP has no tree: its cameras are added at once, and `root` stays empty. */
static bool parse(struct calibration *calibration, const struct file_view *file, struct entry *root,
                  struct kiln_error *err) {
    *root = (struct entry){ .file = file->name, .line = 1 };
    if (file->size > MAX_FILE_BYTES)
        return fail(err, KILN_E_LIMIT, "%s: too large for a calibration", file->name);
    if (file->size >= 4 && memcmp(file->data, "PK\3\4", 4) == 0)
        return fail(err, KILN_E_FILE,
                    "%s: an .npz archive is not read; save the arrays as JSON: "
                    "{\"camera_matrix\": mtx.tolist(), \"dist_coeffs\": dist.tolist()}",
                    file->name);
    char *text = text_of_file(calibration->arena, file, err);
    if (!text)
        return false;
    reduce_to_ascii(text);
    const char *first = skip_preamble(text);
    if (colmap_recognize(first))
        return read_colmap(calibration, &(struct lines){ .file = file->name, .rest = text }, err);
    if (*first == '<')
        return xml_document_read(calibration->arena, text, root, err);
    if (*first == '[')
        return ini_document_read(calibration->arena, text, root, err);
    return yaml_document_read(calibration->arena, text, root, err);
}

static bool is_extrinsics(const struct entry *root) {
    return entry_find(root, "T|R1") &&
           !entry_find(root, "D|D1|dist_coeffs1|distortion_coefficients");
}

static bool read_layout(struct calibration *calibration, const struct entry *root,
                        struct kiln_error *err) {
    static layout_reader *const readers[] = { read_kitti,         read_kalibr,      read_ros_ini,
                                              read_opencv_stereo, read_camera_info, read_euroc };
    int before = calibration->count;
    for (size_t i = 0; i < COUNT_OF(readers) && calibration->count == before; i++)
        if (!readers[i](calibration, root, err))
            return false;
    if (calibration->count > before)
        return true;
    if (is_extrinsics(root))
        return fail_entry(err, root,
                          "holds only the extrinsics of a stereo pair; give the file with "
                          "M1, D1, M2 and D2 as well");
    return fail_entry(err, root,
                      "found no camera; Kiln reads calibrations from ROS, OpenCV, Kalibr, "
                      "EuRoC, KITTI and COLMAP");
}

/* OpenCV's stereo sample spreads one set of keys over two files. */
static void merge(struct entry *intrinsics, struct entry *extrinsics) {
    struct entry **end = &intrinsics->children;
    while (*end)
        end = &(*end)->next;
    *end = extrinsics->children;
}

bool calibration_read(struct calibration *calibration, const struct file_view *files,
                      int file_count, struct kiln_error *err) {
    struct entry roots[2] = { 0 };
    struct calibration colmap[2] = { { .arena = calibration->arena },
                                     { .arena = calibration->arena } };
    assert(file_count == 1 || file_count == 2);
    for (int i = 0; i < file_count; i++)
        if (!parse(&colmap[i], &files[i], &roots[i], err))
            return false;
    if (file_count == 2 && is_extrinsics(&roots[0]) != is_extrinsics(&roots[1])) {
        int intrinsics = is_extrinsics(&roots[0]);
        merge(&roots[intrinsics], &roots[!intrinsics]);
        return read_layout(calibration, &roots[intrinsics], err);
    }
    for (int i = 0; i < file_count; i++) {
        for (int j = 0; j < colmap[i].count; j++) {
            struct camera *camera = calibration_add(calibration, NULL, NULL, err);
            if (!camera)
                return false;
            *camera = colmap[i].cameras[j];
        }
        if (!colmap[i].count && !read_layout(calibration, &roots[i], err))
            return false;
    }
    return true;
}
