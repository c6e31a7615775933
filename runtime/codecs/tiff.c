/* TIFF, through libtiff: its way to memory, and writing. tiff_read.c does the reading. */
#include <stdio.h>
#include <string.h>

#include "runtime/base/util.h"
#include "runtime/codecs/exif.h"
#include "runtime/codecs/tiff_io.h"

enum { STRIP_BYTES = 128 << 10 };

/* Offsets in a classic file have 32 bits, and noise grows a little when it is deflated. */
static const size_t classic_limit = (size_t)4000 << 20;

static toff_t io_size(thandle_t handle) {
    const struct tiff_io *io = handle;
    return io->file ? io->file->size : io->out->size - io->start;
}

static tmsize_t io_read(thandle_t handle, void *to, tmsize_t wanted) {
    struct tiff_io *io = handle;
    if (io->position >= io_size(io))
        return 0;
    const char *bytes = io->file ? io->file->data : io->out->data + io->start;
    size_t size = MIN((size_t)wanted, io_size(io) - io->position);
    memcpy(to, bytes + io->position, size);
    io->position += size;
    return (tmsize_t)size;
}

static tmsize_t io_write(thandle_t handle, void *from, tmsize_t size) {
    struct tiff_io *io = handle;
    struct buffer *out = io->out;
    size_t at = io->start + io->position, end = at + (size_t)size;
    if (end > out->size) {
        if (!buffer_reserve(out, end - out->size))
            return -1;
        memset(out->data + out->size, 0, end + 1 - out->size);
        out->size = end;
    }
    memcpy(out->data + at, from, (size_t)size);
    io->position += (size_t)size;
    return size;
}

static toff_t io_seek(thandle_t handle, toff_t offset, int whence) {
    struct tiff_io *io = handle;
    io->position = offset + (whence == SEEK_CUR   ? io->position
                             : whence == SEEK_END ? io_size(io)
                                                  : 0);
    return io->position;
}

static int io_close(thandle_t handle) {
    (void)handle;
    return 0;
}

static int io_map(thandle_t handle, void **data, toff_t *size) {
    const struct tiff_io *io = handle;
    if (!io->file)
        return 0;
    *data = (void *)io->file->data;
    *size = io->file->size;
    return 1;
}

static void io_unmap(thandle_t handle, void *data, toff_t size) {
    (void)handle, (void)data, (void)size;
}

static int on_error(TIFF *tiff, void *context, const char *module, const char *format,
                    va_list args) {
    struct tiff_io *io = context;
    (void)tiff, (void)module;
    if (!io->message[0])
        vsnprintf(io->message, sizeof io->message, format, args);
    return 1;
}

/* Most warnings are about unknown tags, but these decoders only warn of lost pixels. */
static int on_warning(TIFF *tiff, void *context, const char *module, const char *format,
                      va_list args) {
    if (module && (strcmp(module, "JPEGLib") == 0 || strncmp(module, "Fax", 3) == 0 ||
                   strstr(format, "Improper JPEG strip/tile size")))
        on_error(tiff, context, module, format, args);
    return 1;
}

TIFF *tiff_io_open(struct tiff_io *io, const char *mode, size_t block_limit) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options) {
        snprintf(io->message, sizeof io->message, "out of memory");
        return NULL;
    }
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, io);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, io);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, (tmsize_t)MIN(block_limit, (size_t)PTRDIFF_MAX));
    TIFF *tiff = TIFFClientOpenExt("TIFF", mode, io, io_read, io_write, io_seek, io_close, io_size,
                                   io_map, io_unmap, options);
    TIFFOpenOptionsFree(options);
    return tiff;
}

static bool recognize(const struct file_view *file) {
    static const char signatures[][5] = { "II*\0", "MM\0*", "II+\0", "MM\0+" };
    for (size_t i = 0; file->size >= 4 && i < COUNT_OF(signatures); i++)
        if (memcmp(file->data, signatures[i], 4) == 0)
            return true;
    return false;
}

static void describe_pixels(TIFF *tiff, const struct kiln_shape *shape, struct kiln_format format) {
    static const int photometrics[] = { PHOTOMETRIC_MINISBLACK, PHOTOMETRIC_MINISBLACK,
                                        PHOTOMETRIC_RGB, PHOTOMETRIC_SEPARATED };
    static const int kinds[] = { SAMPLEFORMAT_UINT, SAMPLEFORMAT_UINT, SAMPLEFORMAT_INT,
                                 SAMPLEFORMAT_INT, SAMPLEFORMAT_IEEEFP };
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)shape->width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)shape->height);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, format.channels);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * (int)sample_bytes(format.sample));
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, kinds[format.sample]);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, photometrics[format.model]);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    uint16_t extras[KILN_MAX_CHANNELS] = { format.alpha ? EXTRASAMPLE_UNASSALPHA : 0 };
    int extra_count = format.model ? format.alpha : format.channels - 1;
    if (extra_count)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extra_count, extras);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP,
                 (uint32_t)MAX(1, STRIP_BYTES / shape_plane(shape, 0).row_bytes));
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    TIFFSetField(tiff, TIFFTAG_ZIPQUALITY, 1);
    if (format.sample != KILN_F32)
        TIFFSetField(tiff, TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
}

static void describe_metadata(TIFF *tiff, const struct encode_options *options) {
    if (options->profile_size)
        TIFFSetField(tiff, TIFFTAG_ICCPROFILE, (uint32_t)options->profile_size, options->profile);
    if (options->dpi_x > 0 && options->dpi_y > 0) {
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, options->dpi_x);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, options->dpi_y);
    }
    /* A classic file gets its orientation with the rest of the EXIF. */
    struct buffer exif = { .data = (char *)options->exif, .size = options->exif_size };
    if (TIFFIsBigTIFF(tiff))
        TIFFSetField(tiff, TIFFTAG_ORIENTATION, exif_orientation(&exif));
}

static bool encode(struct encoding *encoding) {
    const struct kiln_shape *shape = &encoding->frame->shape;
    struct tiff_io io = { .out = encoding->out, .start = encoding->out->size };
    TIFF *tiff = tiff_io_open(&io, shape_bytes(shape) > classic_limit ? "wl8" : "wl", 0);
    bool ok = tiff != NULL;
    if (tiff) {
        describe_pixels(tiff, shape, encoding->format);
        describe_metadata(tiff, &encoding->options);
        for (int32_t y = 0; ok && y < shape->height; y++)
            ok = TIFFWriteScanline(tiff, encoding_row(encoding, y), (uint32_t)y, 0) == 1;
        ok = ok && TIFFFlush(tiff) && !io.message[0]; /* a tag may have failed */
        TIFFClose(tiff);
    }
    if (ok && encoding->options.exif_size)
        exif_insert(encoding->options.exif, encoding->options.exif_size, io.out, io.start);
    return ok || fail(encoding->err, KILN_E_SYSTEM, "cannot make the TIFF: %s", io.message);
}

const struct codec tiff_codec = {
    .name = "TIFF",
    .extensions = ".tif.tiff.",
    .recognize = recognize,
    .decode = tiff_decode,
    .encode = encode,
    .samples = ~0U,
    .models = ~0U,
    .alpha = true,
};
