/* .npy arrays of any rank, and image files with their EXIF. */
#include "runtime/codecs/npy.h"
#include "runtime/codecs/picture.h"
#include "tests/fuzz/fuzz.h"

static void read_array(const struct file_view *file) {
    struct kiln_error err = { 0 };
    struct npy_array array;
    if (!explained(npy_open(file, &array, &err), &err))
        return;
    REQUIRE(array.count <= file->size);
    void *elements = malloc(MAX(array.count * sample_bytes(array.sample), 1));
    explained(npy_read(file, &array, elements, &err), &err);
    free(elements);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct file_view file = { "picture", data, size };
    if (npy_recognize(&file))
        read_array(&file);
    struct decode_options options = { .memory_limit = FUZZ_MEMORY, .upright = true };
    struct kiln_error err = { 0 };
    struct picture_header header;
    struct picture picture = { 0 };
    if (explained(picture_probe(&file, &options, &header, &err), &err) &&
        explained(picture_decode(&file, &options, &picture, &err), &err))
        REQUIRE(shape_equal(&header.shape, &picture.frame.shape));
    picture_free(&picture);
    return 0;
}
