/* PNG, through libpng's classic interface: the simplified one changes samples by their gamma. */
#include <math.h>
#include <png.h>
#include <string.h>
#include <zlib.h>

#include "runtime/base/idle.h"
#include "runtime/base/util.h"
#include "runtime/codecs/codec.h"

enum {
    SIGNATURE_BYTES = 8,
    CHUNK_OVERHEAD = 12, /* a length, a name and a checksum */
    BEST_DEFLATE_RATIO = 1032,
    MAX_PROFILE_BYTES = 32 << 20,
};

static const double metres_an_inch = 0.0254;

struct context {
    struct kiln_error *err;
    const struct file_view *file; /* when reading */
    size_t position;
    bool bad_profile;
    struct buffer *out, profile; /* when writing */
};

static _Noreturn void on_error(png_structp png, const char *text) {
    struct context *context = png_get_error_ptr(png);
    if (strcasestr(text, "out of memory") || strcasestr(text, "insufficient memory"))
        (void)fail_memory(context->err);
    else
        error_set(context->err, KILN_E_FILE, "%s: %s",
                  context->file ? "the PNG is damaged" : "cannot make the PNG", text);
    png_longjmp(png, 1);
}

/* libpng only warns of zlib's errors after the last row, and of transparency that it drops. */
static bool tells_of_wrong_pixels(const char *text) {
    if (strstr(text, "IDAT"))
        return strstr(text, "invalid") || strstr(text, "incorrect") || strstr(text, "ADLER32");
    return strstr(text, "tRNS") && strstr(text, "CRC");
}

static void on_warning(png_structp png, const char *text) {
    struct context *context = png_get_error_ptr(png);
    if (tells_of_wrong_pixels(text))
        on_error(png, text);
    context->bad_profile |= strstr(text, "iCCP") != NULL;
}

static bool recognize(const struct file_view *file) {
    return file->size >= 4 && png_sig_cmp(file->data, 0, 4) == 0;
}

static void read_bytes(png_structp png, png_bytep to, size_t size) {
    struct context *context = png_get_io_ptr(png);
    if (size > context->file->size - context->position) {
        error_set(context->err, KILN_E_FILE, "the PNG is cut short");
        png_longjmp(png, 1);
    }
    memcpy(to, (const char *)context->file->data + context->position, size);
    context->position += size;
}

/* EXIF may follow the pixels, where libpng meets it too late for a probe to know the shape. */
static void find_exif(const struct file_view *file, struct buffer *exif) {
    const uint8_t *bytes = file->data;
    for (size_t at = SIGNATURE_BYTES; at + CHUNK_OVERHEAD <= file->size;) {
        size_t length = png_get_uint_32(bytes + at);
        if (length > file->size - at - CHUNK_OVERHEAD)
            return;
        if (memcmp(bytes + at + 4, "eXIf", 4) == 0) {
            size_t prefix = length > 6 && memcmp(bytes + at + 8, "Exif", 4) == 0 ? 6 : 0;
            buffer_append(exif, bytes + at + 8 + prefix, length - prefix);
            return;
        }
        at += length + CHUNK_OVERHEAD;
    }
}

/* Dots a metre are whole, so 300 DPI is stored as 299.9994. */
static double to_dpi(png_uint_32 dots_a_metre) {
    double dpi = dots_a_metre * metres_an_inch;
    return fabs(dpi - round(dpi)) <= metres_an_inch / 2 ? round(dpi) : dpi;
}

static void read_metadata(png_structp png, png_infop info, struct decoding *decoding) {
    const struct context *context = png_get_io_ptr(png);
    struct picture *picture = decoding->picture;
    char *name;
    png_bytep profile;
    png_uint_32 size, across, down;
    int compression, unit;
    if (png_get_iCCP(png, info, &name, &compression, &profile, &size))
        buffer_append(&picture->profile, profile, size);
    else if (context->bad_profile)
        picture->warning =
            "its ICC profile is damaged or not for the colours that it holds, and is ignored";
    if (png_get_pHYs(png, info, &across, &down, &unit) && unit == PNG_RESOLUTION_METER && across &&
        down) {
        picture->dpi_x = to_dpi(across);
        picture->dpi_y = to_dpi(down);
    }
    find_exif(decoding->file, &picture->exif);
}

static void configure_reader(png_structp png) {
    /* Gamma and its like can make libpng reject a good profile; text would be unpacked for nothing.
     */
    static const png_byte skipped[] = "gAMA\0cHRM\0sRGB\0tEXt\0zTXt\0iTXt\0sPLT\0eXIf";
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, skipped, sizeof skipped / 5);
    png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    png_set_chunk_malloc_max(png, MAX_PROFILE_BYTES);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* shape_check words it better */
}

/* Turns the indexes at the start of each row into colours. libpng would paint an index that is past
 * the palette's end black, and say nothing. */
static void expand_palette(png_structp png, png_infop info, const struct kiln_frame *frame) {
    png_colorp colours = NULL;
    png_bytep alphas = NULL;
    int colour_count = 0, alpha_count = 0;
    png_get_PLTE(png, info, &colours, &colour_count);
    png_get_tRNS(png, info, &alphas, &alpha_count, NULL);
    size_t channels = frame->shape.format.channels;
    for (int32_t y = 0; y < frame->shape.height; y++) {
        uint8_t *row = plane_row(&frame->planes[0], y);
        for (size_t x = (size_t)frame->shape.width; x-- > 0;) {
            uint8_t index = row[x], *to = row + x * channels;
            if (index >= colour_count)
                png_error(png, "a pixel names a colour that its palette lacks");
            to[0] = colours[index].red;
            to[1] = colours[index].green;
            to[2] = colours[index].blue;
            if (frame->shape.format.alpha)
                to[3] = index < alpha_count ? alphas[index] : UINT8_MAX;
        }
        idle_give_way();
    }
}

static void read_pixels(png_structp png, png_infop info, const struct kiln_frame *frame) {
    bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
    if (has_palette)
        png_set_packing(png);
    else
        png_set_expand(png);
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!has_palette && png_get_rowbytes(png, info) != shape_plane(&frame->shape, 0).row_bytes)
        png_error(png, "its transparency does not match its colours");
    for (int pass = 0; pass < passes; pass++)
        for (int32_t y = 0; y < frame->shape.height; y++) {
            png_read_row(png, plane_row(&frame->planes[0], y), NULL);
            idle_give_way();
        }
    if (has_palette)
        expand_palette(png, info, frame);
    png_read_end(png, NULL);
}

static bool read_picture(png_structp png, png_infop info, struct decoding *decoding) {
    configure_reader(png);
    png_read_info(png, info);
    read_metadata(png, info, decoding);
    int type = png_get_color_type(png, info);
    bool alpha = (type & PNG_COLOR_MASK_ALPHA) || png_get_valid(png, info, PNG_INFO_tRNS);
    enum kiln_model model = type & PNG_COLOR_MASK_COLOR ? KILN_RGB : KILN_GRAY;
    enum kiln_sample sample = png_get_bit_depth(png, info) == 16 ? KILN_U16 : KILN_U8;
    struct kiln_shape shape = { format_interleaved(model, sample, model_channels(model) + alpha),
                                (int32_t)png_get_image_width(png, info),
                                (int32_t)png_get_image_height(png, info) };
    if (!shape_check(&shape, decoding->err))
        return false;
    if (png_get_rowbytes(png, info) * (size_t)shape.height / BEST_DEFLATE_RATIO >
        decoding->file->size)
        return decoding_claims_too_much(decoding, &shape);
    size_t row_bytes = shape_plane(&shape, 0).row_bytes;
    if (!decoding_admit(decoding, &shape, 4 * row_bytes))
        return false;
    if (!decoding->header_only)
        read_pixels(png, info, &decoding->picture->frame);
    return true;
}

static bool read_guarded(png_structp png, png_infop info, struct decoding *decoding) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    return read_picture(png, info, decoding);
}

static bool decode(struct decoding *decoding) {
    struct context context = { decoding->err, .file = decoding->file };
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &context, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &context, read_bytes);
    bool ok = info ? read_guarded(png, info, decoding) : fail_memory(decoding->err);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

static void write_bytes(png_structp png, png_bytep bytes, size_t size) {
    const struct context *context = png_get_io_ptr(png);
    buffer_append(context->out, bytes, size);
}

static void flush_nothing(png_structp png) {
    (void)png;
}

/* libpng drops a profile unless it is as long as its header says, and that is a multiple of 4. */
static void tidy_profile(const struct encode_options *options, struct buffer *tidy) {
    size_t size = options->profile_size ? png_get_uint_32((png_const_bytep)options->profile) : 0;
    if (size < sizeof(png_uint_32) || size > options->profile_size)
        return;
    buffer_append(tidy, options->profile, size);
    buffer_append(tidy, "\0\0", round_up(size, 4) - size);
    if (!tidy->failed)
        png_save_uint_32((png_bytep)tidy->data, (png_uint_32)tidy->size);
}

static void write_header(png_structp png, png_infop info, const struct encoding *encoding) {
    const struct encode_options *options = &encoding->options;
    struct kiln_format format = encoding->format;
    png_set_IHDR(png, info, (png_uint_32)encoding->frame->shape.width,
                 (png_uint_32)encoding->frame->shape.height, 8 * (int)sample_bytes(format.sample),
                 (format.model == KILN_RGB ? PNG_COLOR_MASK_COLOR : 0) |
                     (format.alpha ? PNG_COLOR_MASK_ALPHA : 0),
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_BASE, PNG_FILTER_TYPE_BASE);
    png_set_benign_errors(png, 1);
    png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    png_set_chunk_malloc_max(png, MAX_PROFILE_BYTES);
    const struct buffer *profile = &((const struct context *)png_get_io_ptr(png))->profile;
    if (profile->size)
        png_set_iCCP(png, info, "ICC profile", PNG_COMPRESSION_TYPE_BASE,
                     (png_const_bytep)profile->data, (png_uint_32)profile->size);
    if (options->dpi_x > 0 && options->dpi_y > 0 && MAX(options->dpi_x, options->dpi_y) < 1e7)
        png_set_pHYs(png, info, (png_uint_32)lround(options->dpi_x / metres_an_inch),
                     (png_uint_32)lround(options->dpi_y / metres_an_inch), PNG_RESOLUTION_METER);
    png_write_info(png, info);
    if (options->exif_size) /* png_set_eXIf_1 writes the chunk twice in some releases */
        png_write_chunk(png, (png_const_bytep) "eXIf", options->exif, options->exif_size);
}

static bool write_guarded(png_structp png, png_infop info, const struct encoding *encoding) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    /* Many times as fast as the defaults, for files a tenth larger. */
    png_set_compression_level(png, 1);
    png_set_compression_strategy(png, Z_RLE);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB);
    write_header(png, info, encoding);
    png_set_swap(png);
    for (int32_t y = 0; y < encoding->frame->shape.height; y++)
        png_write_row(png, encoding_row(encoding, y));
    png_write_end(png, NULL);
    return true;
}

static bool encode(struct encoding *encoding) {
    struct context context = { encoding->err, .out = encoding->out };
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, &context, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, &context, write_bytes, flush_nothing);
    tidy_profile(&encoding->options, &context.profile);
    bool ok = info && !context.profile.failed ? write_guarded(png, info, encoding)
                                              : fail_memory(encoding->err);
    png_destroy_write_struct(&png, &info);
    buffer_free(&context.profile);
    return ok;
}

const struct codec png_codec = {
    .name = "PNG",
    .extensions = ".png.",
    .recognize = recognize,
    .decode = decode,
    .encode = encode,
    .takes_rows = true,
    .samples = BIT(KILN_U8) | BIT(KILN_U16),
    .models = BIT(KILN_GRAY) | BIT(KILN_RGB),
    .alpha = true,
};
