/* Maps that other programs have written. */
#ifndef KILN_GEOMETRY_STORED_MAP_H
#define KILN_GEOMETRY_STORED_MAP_H

#include "runtime/base/file.h"
#include "runtime/geometry/map.h"

/* The arguments of map(file, second, ...). A zeroed struct holds the defaults. */
struct stored_map_options {
    /* ints: the size of the source that an ST-map's 0..1 spans */
    int32_t source_width, source_height;
    /* No argument: the size of the pipeline's first input, or 0. An ST-map spans it by default,
     * and its own size when there is none. */
    int32_t frame_width, frame_height;
};

/* By content. One file is a .npy map, or an ST-map in EXR or TIFF. Two files hold x and y: ffmpeg's
 * PGMs, or .npy arrays. */
bool stored_map_read(struct arena *arena, const struct file_view *files, int file_count,
                     const struct stored_map_options *options, struct map *map,
                     struct kiln_error *err);

#endif
