/* Stored maps: .npy, pairs of PGMs, and ST-maps in EXR and TIFF. */
#include "runtime/geometry/stored_map.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct file_view files[2];
    int count = split_files(data, size, files);
    struct arena arena = { .limit = FUZZ_MEMORY };
    struct kiln_error err = { 0 };
    struct stored_map_options options = { 0 };
    struct map map;
    if (explained(stored_map_read(&arena, files, count, &options, &map, &err), &err))
        REQUIRE(map.positions && MIN(map.width, map.height) > 0 &&
                MAX(map.width, map.height) <= KILN_MAX_SIDE);
    arena_release(&arena);
    return 0;
}
