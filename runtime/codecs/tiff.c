/* TIFF, through libtiff. This file writes, and tiff_read.c reads. */
#include <string.h>

#include "runtime/base/util.h"
#include "runtime/codecs/exif.h"
#include "runtime/codecs/tiff_io.h"

enum { STRIP_BYTES = 128 << 10 };

/* Offsets in a classic file have 32 bits, and noise grows a little when it is deflated. */
static const size_t classic_limit = (size_t)4000 << 20;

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
    .takes_rows = true,
    .samples = ~0U,
    .models = ~0U,
    .alpha = true,
};
