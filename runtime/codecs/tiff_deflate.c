/* libtiff stops inflating once a block is full, and reports success. A damaged block that holds too
 * much thus never meets its checksum. So each deflated block is inflated here first, to its end. */
#define ZLIB_CONST
#include <libdeflate.h>
#include <string.h>
#include <zlib.h>

#include "runtime/base/util.h"
#include "runtime/codecs/tiff_io.h"

enum { PIECE_BYTES = 4096 };

static bool inflates_exactly(const uint8_t *stored, size_t stored_size, void *to, size_t size) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return false;
    int result = libdeflate_zlib_decompress(inflater, stored, stored_size, to, size, NULL);
    libdeflate_free_decompressor(inflater);
    return result == LIBDEFLATE_SUCCESS;
}

/* Slower, but needs no room for the result. Returns what is wrong, or NULL. */
static const char *find_fault(const uint8_t *stored, size_t stored_size, bool is_reversed,
                              size_t most) {
    uint8_t in[PIECE_BYTES], out[PIECE_BYTES];
    z_stream stream = { 0 };
    int status = inflateInit(&stream);
    while (status == Z_OK && stream.total_out <= most) {
        if (stream.avail_in == 0) {
            stream.avail_in = (uInt)MIN(sizeof in, stored_size - stream.total_in);
            stream.next_in = memcpy(in, stored + stream.total_in, stream.avail_in);
            if (is_reversed)
                TIFFReverseBits(in, stream.avail_in);
        }
        stream.next_out = out;
        stream.avail_out = sizeof out;
        status = inflate(&stream, Z_NO_FLUSH);
    }
    const char *fault = stream.total_out > most  ? "a deflated block holds more than its pixels"
                        : status == Z_MEM_ERROR  ? "out of memory"
                        : status != Z_STREAM_END ? "a deflated block fails its check"
                                                 : NULL;
    inflateEnd(&stream);
    return fault;
}

bool tiff_check_deflated(TIFF *tiff, struct tiff_io *io, uint32_t block, void *to, size_t size,
                         size_t padded_size) {
    const uint8_t *stored = (const uint8_t *)io->file->data + TIFFGetStrileOffset(tiff, block);
    size_t stored_size = TIFFGetStrileByteCount(tiff, block);
    uint16_t order = FILLORDER_MSB2LSB;
    TIFFGetField(tiff, TIFFTAG_FILLORDER, &order);
    if (order == FILLORDER_MSB2LSB && inflates_exactly(stored, stored_size, to, size))
        return true;
    const char *fault = find_fault(stored, stored_size, order != FILLORDER_MSB2LSB, padded_size);
    if (fault) {
        snprintf(io->message, sizeof io->message, "%s", fault);
        return false;
    }
    /* Through libdeflate, libtiff would leave the end of a padded block unwritten. */
    return TIFFSetField(tiff, TIFFTAG_DEFLATE_SUBCODEC, DEFLATE_SUBCODEC_ZLIB);
}
