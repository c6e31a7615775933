/* Netpbm's bitmaps, graymaps and pixmaps: P1 to P3 in text, and P4 to P6 in binary. */
#include <endian.h>
#include <string.h>

#include "runtime/base/text.h"
#include "runtime/codecs/codec.h"

struct reader {
    const uint8_t *start, *at, *end;
    bool is_text, is_bitmap;
    uint32_t largest; /* the header's "maxval" */
    struct kiln_error *err;
};

/* Turns 16-bit samples from the file's order to this machine's, or back. */
static void swap_big_endian(uint8_t *samples, size_t bytes) {
    for (size_t at = 0; at + 1 < bytes; at += 2) {
        uint16_t sample;
        memcpy(&sample, samples + at, 2);
        sample = be16toh(sample);
        memcpy(samples + at, &sample, 2);
    }
}

static bool is_space(int c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* Editors add a byte-order mark to the text kinds. */
static size_t mark_bytes(const struct file_view *file) {
    return text_mark_bytes(file->data, file->size);
}

static bool recognize(const struct file_view *file) {
    if (file->size < mark_bytes(file) + 3)
        return false;
    const char *text = (const char *)file->data + mark_bytes(file);
    return text[0] == 'P' && text[1] >= '1' && text[1] <= '6' &&
           (is_space(text[2]) || text[2] == '#');
}

static int line_number(const struct reader *reader) {
    int line = 1;
    for (const uint8_t *c = reader->start; c < reader->at; c++)
        line += *c == '\r' || (*c == '\n' && (c == reader->start || c[-1] != '\r'));
    return line;
}

static void skip_comment(struct reader *reader) {
    if (reader->at < reader->end && *reader->at == '#')
        while (reader->at < reader->end && *reader->at != '\n' && *reader->at != '\r')
            reader->at++;
}

static bool read_number(struct reader *reader, const char *what, int max_digits, uint32_t *value) {
    for (skip_comment(reader); reader->at < reader->end && is_space(*reader->at);
         skip_comment(reader))
        reader->at++;
    if (reader->at == reader->end)
        return fail(reader->err, KILN_E_FILE, "line %d: the file is cut short before %s",
                    line_number(reader), what);
    int digits = 0;
    for (*value = 0; digits < max_digits && reader->at < reader->end && *reader->at >= '0' &&
                     *reader->at <= '9';
         digits++)
        *value = 10 * *value + (uint32_t)(*reader->at++ - '0');
    bool ends =
        max_digits == 1 || reader->at == reader->end || is_space(*reader->at) || *reader->at == '#';
    return (digits && ends) ||
           fail(reader->err, KILN_E_FILE, "line %d: expected %s, as a whole number",
                line_number(reader), what);
}

static bool read_header(struct reader *reader, struct kiln_shape *shape) {
    int kind = reader->at[1] - '0';
    reader->at += 2;
    reader->is_text = kind <= 3;
    reader->is_bitmap = kind % 3 == 1;
    reader->largest = 1;
    uint32_t width, height;
    if (!read_number(reader, "the width", 9, &width) ||
        !read_number(reader, "the height", 9, &height) ||
        (!reader->is_bitmap && !read_number(reader, "the largest value", 9, &reader->largest)))
        return false;
    if (reader->largest < 1 || reader->largest > UINT16_MAX)
        return fail(reader->err, KILN_E_FILE, "line %d: the largest value is %u, not 1 to 65535",
                    line_number(reader), reader->largest);
    enum kiln_model model = kind % 3 ? KILN_GRAY : KILN_RGB;
    enum kiln_sample sample = reader->largest > UINT8_MAX ? KILN_U16 : KILN_U8;
    *shape = (struct kiln_shape){ format_interleaved(model, sample, model_channels(model)),
                                  (int32_t)width, (int32_t)height };
    return shape_check(shape, reader->err);
}

static size_t bitmap_row_bytes(const struct kiln_shape *shape) {
    return ((size_t)shape->width + 7) / 8;
}

/* One space ends a binary header; it is CRLF if the count of bytes left says so. */
static bool find_pixels(struct reader *reader, const struct kiln_shape *shape) {
    size_t count = (size_t)shape->width * (size_t)shape->height;
    if (reader->is_text)
        return (size_t)(reader->end - reader->at) >= count * shape->format.channels;
    size_t bytes =
        reader->is_bitmap ? bitmap_row_bytes(shape) * (size_t)shape->height : shape_bytes(shape);
    skip_comment(reader);
    size_t left = (size_t)(reader->end - reader->at);
    if (left <= bytes)
        return false;
    reader->at += left == bytes + 2 && memcmp(reader->at, "\r\n", 2) == 0 ? 2 : 1;
    return true;
}

static bool read_sample(struct reader *reader, const struct kiln_shape *shape, size_t index,
                        uint32_t *value) {
    if (reader->is_text) {
        if (!read_number(reader, "a sample", reader->is_bitmap ? 1 : 9, value))
            return false;
    } else if (reader->is_bitmap) {
        size_t x = index % (size_t)shape->width, y = index / (size_t)shape->width;
        *value = reader->at[y * bitmap_row_bytes(shape) + x / 8] >> (7 - x % 8) & 1;
    } else if (shape->format.sample == KILN_U8) {
        *value = reader->at[index];
    } else {
        *value = (uint32_t)reader->at[2 * index] << 8 | reader->at[2 * index + 1];
    }
    if (*value > reader->largest)
        return fail(reader->err, KILN_E_FILE, "sample %zu is %u, above the largest value of %u",
                    index, *value, reader->largest);
    if (reader->is_bitmap)
        *value = !*value; /* 1 is ink */
    return true;
}

/* `white` is what the file's largest value becomes. */
static bool read_pixels(struct reader *reader, const struct kiln_frame *frame, uint32_t white) {
    const struct kiln_shape *shape = &frame->shape;
    void *samples = frame->planes[0].data;
    size_t bytes = shape_bytes(shape), count = bytes / sample_bytes(shape->format.sample);
    if (!reader->is_text && (reader->largest == UINT8_MAX || reader->largest == UINT16_MAX)) {
        memcpy(samples, reader->at, bytes);
        if (shape->format.sample == KILN_U16)
            swap_big_endian(samples, bytes);
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t value;
        if (!read_sample(reader, shape, i, &value))
            return false;
        value = (value * white + reader->largest / 2) / reader->largest;
        if (shape->format.sample == KILN_U8)
            ((uint8_t *)samples)[i] = (uint8_t)value;
        else
            ((uint16_t *)samples)[i] = (uint16_t)value;
    }
    return true;
}

static bool decode(struct decoding *decoding) {
    const uint8_t *bytes = decoding->file->data;
    struct reader reader = { bytes, bytes + mark_bytes(decoding->file),
                             bytes + decoding->file->size, .err = decoding->err };
    struct kiln_shape shape;
    if (!read_header(&reader, &shape))
        return false;
    if (!find_pixels(&reader, &shape))
        return decoding_claims_too_much(decoding, &shape);
    uint32_t white = shape.format.sample == KILN_U8 ? UINT8_MAX : UINT16_MAX;
    /* A sensor's 9 to 15 bits are a format of their own. */
    if (shape.format.sample == KILN_U16 && shape.format.model == KILN_GRAY &&
        reader.largest < white && (reader.largest & (reader.largest + 1)) == 0) {
        shape.format.bits = (uint8_t)__builtin_popcount(reader.largest);
        white = reader.largest;
    }
    if (!decoding_admit(decoding, &shape, 0))
        return false;
    return decoding->header_only ||
           read_pixels(&reader, &decoding->picture->frame,
                       decoding->options.unscaled ? reader.largest : white);
}

static bool encode(struct encoding *encoding) {
    const struct kiln_shape *shape = &encoding->frame->shape;
    struct kiln_format format = encoding->format;
    int bits = format.bits ? format.bits : 8 * (int)sample_bytes(format.sample);
    buffer_printf(encoding->out, "P%d\n%d %d\n%d\n", format.model == KILN_GRAY ? 5 : 6,
                  shape->width, shape->height, (1 << bits) - 1);
    buffer_reserve(encoding->out, shape_bytes(shape));
    size_t row_bytes = shape_plane(shape, 0).row_bytes;
    for (int32_t y = 0; y < shape->height; y++) {
        uint8_t *row = encoding_row(encoding, y);
        if (format.sample == KILN_U16)
            swap_big_endian(row, row_bytes);
        buffer_append(encoding->out, row, row_bytes);
    }
    return true;
}

const struct codec pnm_codec = {
    .name = "PNM",
    .extensions = ".pnm.pgm.ppm.",
    .recognize = recognize,
    .decode = decode,
    .encode = encode,
    .takes_rows = true,
    .samples = BIT(KILN_U8) | BIT(KILN_U16),
    .models = BIT(KILN_GRAY) | BIT(KILN_RGB),
};
