#include "runtime/codecs/exif.h"

#include <stdlib.h>
#include <string.h>
#include <tiff.h>

#include "runtime/base/util.h"

enum {
    ENTRY_BYTES = 12, /* a tag, a type, a count, and the value or its offset */
    MAX_ENTRIES = 256,
    MAX_VALUE_BYTES = 16 << 10,
};

struct tiff {
    const uint8_t *data;
    size_t size;
};

static bool is_big_endian(struct tiff tiff) {
    return tiff.size && tiff.data[0] == 'M';
}

/* 0 past the end. */
static uint32_t number_at(struct tiff tiff, size_t at, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; at + bytes <= tiff.size && i < bytes; i++)
        value = value << 8 | tiff.data[at + (is_big_endian(tiff) ? i : bytes - 1 - i)];
    return value;
}

static void store(uint8_t *to, size_t bytes, uint32_t value, bool big_endian) {
    for (size_t i = 0; i < bytes; i++)
        to[big_endian ? bytes - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

static struct tiff view(const struct buffer *exif) {
    return (struct tiff){ (const uint8_t *)exif->data, exif->size };
}

static size_t first_directory(struct tiff tiff) {
    return number_at(tiff, 2, 2) == TIFF_VERSION_CLASSIC ? number_at(tiff, 4, 4) : 0;
}

static size_t entry_at(size_t directory, size_t index) {
    return directory + 2 + index * ENTRY_BYTES;
}

static size_t entry_count(struct tiff tiff, size_t directory) {
    size_t count = directory >= 8 ? number_at(tiff, directory, 2) : 0;
    return entry_at(directory, count) <= tiff.size ? count : 0;
}

/* The entry's offset, or 0. */
static size_t find_entry(struct tiff tiff, size_t directory, uint32_t tag) {
    for (size_t i = 0, count = entry_count(tiff, directory); i < count; i++)
        if (number_at(tiff, entry_at(directory, i), 2) == tag)
            return entry_at(directory, i);
    return 0;
}

static size_t integer_bytes(struct tiff tiff, size_t entry) {
    return number_at(tiff, entry + 2, 2) == TIFF_SHORT ? 2 : 4;
}

static uint32_t get_integer(struct tiff tiff, size_t directory, uint32_t tag) {
    size_t entry = find_entry(tiff, directory, tag);
    return entry ? number_at(tiff, entry + 8, integer_bytes(tiff, entry)) : 0;
}

static void set_integer(struct buffer *exif, size_t directory, uint32_t tag, uint32_t value) {
    size_t entry = find_entry(view(exif), directory, tag);
    if (entry)
        store((uint8_t *)exif->data + entry + 8, integer_bytes(view(exif), entry), value,
              is_big_endian(view(exif)));
}

int exif_orientation(const struct buffer *exif) {
    uint32_t value = get_integer(view(exif), first_directory(view(exif)), TIFFTAG_ORIENTATION);
    return value >= 1 && value <= 8 ? (int)value : 1;
}

void exif_reset_orientation(struct buffer *exif) {
    set_integer(exif, first_directory(view(exif)), TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
}

static double get_rational(struct tiff tiff, size_t directory, uint32_t tag) {
    size_t at = get_integer(tiff, directory, tag);
    uint32_t divisor = at ? number_at(tiff, at + 4, 4) : 0;
    return divisor ? (double)number_at(tiff, at, 4) / divisor : 0;
}

void exif_dpi(const struct buffer *exif, double *x, double *y) {
    struct tiff tiff = view(exif);
    size_t directory = first_directory(tiff);
    uint32_t unit = get_integer(tiff, directory, TIFFTAG_RESOLUTIONUNIT);
    double scale = unit == RESUNIT_NONE ? 0 : unit == RESUNIT_CENTIMETER ? 2.54 : 1;
    double across = scale * get_rational(tiff, directory, TIFFTAG_XRESOLUTION);
    double down = scale * get_rational(tiff, directory, TIFFTAG_YRESOLUTION);
    if (across > 0 && down > 0) {
        *x = across;
        *y = down;
    }
}

void exif_describe_result(struct buffer *exif, int32_t width, int32_t height) {
    size_t directory = first_directory(view(exif)), count = entry_count(view(exif), directory);
    size_t photo = get_integer(view(exif), directory, TIFFTAG_EXIFIFD);
    set_integer(exif, directory, TIFFTAG_IMAGEWIDTH, (uint32_t)width);
    set_integer(exif, directory, TIFFTAG_IMAGELENGTH, (uint32_t)height);
    set_integer(exif, photo, EXIFTAG_PIXELXDIMENSION, (uint32_t)width);
    set_integer(exif, photo, EXIFTAG_PIXELYDIMENSION, (uint32_t)height);
    size_t link = entry_at(directory, count);
    if (count && link + 4 <= exif->size)
        memset(exif->data + link, 0, 4);
}

/* Copying directories into a little-endian TIFF structure that begins at `start` in `out`. */

struct copier {
    struct tiff from;
    struct buffer *out;
    size_t start;
};

struct directory {
    uint8_t entries[MAX_ENTRIES][ENTRY_BYTES];
    size_t count;
};

static uint32_t next_offset(const struct copier *copier) {
    if ((copier->out->size - copier->start) % 2)
        buffer_append(copier->out, "", 1);
    return (uint32_t)(copier->out->size - copier->start);
}

static int compare_tags(const void *a, const void *b) {
    const uint8_t *left = a, *right = b;
    return (left[0] | left[1] << 8) - (right[0] | right[1] << 8);
}

static uint32_t write_directory(const struct copier *copier, struct directory *directory) {
    uint32_t offset = next_offset(copier);
    uint8_t count[2];
    store(count, 2, (uint32_t)directory->count, false);
    qsort(directory->entries, directory->count, ENTRY_BYTES, compare_tags);
    buffer_append(copier->out, count, 2);
    buffer_append(copier->out, directory->entries, directory->count * ENTRY_BYTES);
    buffer_append(copier->out, "\0\0\0", 4);
    return offset;
}

/* Gives the entry's value, or the offset of its copy, to `field`. */
static bool copy_value(const struct copier *copier, size_t entry, uint8_t field[4]) {
    static const uint8_t type_bytes[] = { 0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8 };
    struct tiff from = copier->from;
    uint32_t type = number_at(from, entry + 2, 2);
    size_t width = type < COUNT_OF(type_bytes) ? type_bytes[type] : 0;
    size_t bytes = width * number_at(from, entry + 4, 4);
    size_t at = bytes <= 4 ? entry + 8 : number_at(from, entry + 8, 4);
    if (!bytes || bytes > MAX_VALUE_BYTES || at + bytes > from.size)
        return false;
    uint8_t *to = field;
    if (bytes > 4) {
        store(field, 4, next_offset(copier), false);
        buffer_append(copier->out, from.data + at, bytes);
        if (copier->out->failed)
            return false;
        to = (uint8_t *)copier->out->data + copier->out->size - bytes;
    }
    size_t unit = type == TIFF_RATIONAL || type == TIFF_SRATIONAL ? 4 : width;
    size_t flip = is_big_endian(from) ? unit - 1 : 0;
    for (size_t i = 0; i < bytes; i++)
        to[i] = from.data[at + (i ^ flip)];
    return true;
}

/* Of a first directory, the tags that are not about how the pixels are stored. */
static bool is_descriptive(uint32_t tag) {
    static const uint16_t tags[] = {
        TIFFTAG_IMAGEDESCRIPTION, TIFFTAG_MAKE,     TIFFTAG_MODEL,  TIFFTAG_ORIENTATION,
        TIFFTAG_SOFTWARE,         TIFFTAG_DATETIME, TIFFTAG_ARTIST, TIFFTAG_COPYRIGHT,
        TIFFTAG_EXIFIFD,          TIFFTAG_GPSIFD,
    };
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (tags[i] == tag)
            return true;
    return false;
}

static void copy_entries(const struct copier *copier, size_t source, bool first,
                         struct directory *to) {
    struct tiff from = copier->from;
    uint32_t previous = 0;
    for (size_t i = 0; i < entry_count(from, source) && to->count < MAX_ENTRIES; i++) {
        size_t entry = entry_at(source, i);
        uint32_t tag = number_at(from, entry, 2);
        bool is_link = tag == TIFFTAG_EXIFIFD || tag == TIFFTAG_GPSIFD;
        if (first ? !is_descriptive(tag) || find_entry(from, source, tag) != entry
                  : is_link || tag == EXIFTAG_MAKERNOTE || tag == TIFFTAG_INTEROPERABILITYIFD ||
                        (i && tag == previous))
            continue;
        previous = tag;
        uint8_t *copy = memset(to->entries[to->count], 0, ENTRY_BYTES);
        store(copy, 2, tag, false);
        store(copy + 2, 2, is_link ? TIFF_LONG : number_at(from, entry + 2, 2), false);
        store(copy + 4, 4, is_link ? 1 : number_at(from, entry + 4, 4), false);
        if (is_link) {
            struct directory linked = { .count = 0 };
            copy_entries(copier, number_at(from, entry + 8, 4), false, &linked);
            if (!linked.count)
                continue;
            store(copy + 8, 4, write_directory(copier, &linked), false);
        } else if (!copy_value(copier, entry, copy + 8)) {
            continue;
        }
        to->count++;
    }
}

/* Writes the first directory again, with the source's descriptive tags added to its own. */
static size_t add_descriptive_tags(const struct copier *copier, struct directory *directory) {
    copy_entries(copier, first_directory(copier->from), true, directory);
    uint32_t offset = write_directory(copier, directory);
    if (!copier->out->failed)
        store((uint8_t *)copier->out->data + copier->start + 4, 4, offset, false);
    return directory->count;
}

void exif_extract(const void *tiff, size_t size, struct buffer *exif) {
    buffer_append(exif, "II*\0\0\0\0", 8);
    if (!add_descriptive_tags(&(struct copier){ { tiff, size }, exif, 0 },
                              &(struct directory){ .count = 0 }))
        buffer_free(exif);
}

void exif_from_orientation(int orientation, struct buffer *exif) {
    uint8_t bytes[26] = { 'I', 'I', 42, 0, 8, 0, 0, 0, 1, 0, 0x12, 1, TIFF_SHORT, 0, 1 };
    bytes[18] = (uint8_t)orientation;
    buffer_append(exif, bytes, sizeof bytes);
}

void exif_insert(const void *exif, size_t size, struct buffer *file, size_t start) {
    struct tiff written = { (const uint8_t *)file->data + start, file->size - start };
    size_t first = first_directory(written);
    struct directory directory = { .count = MIN(entry_count(written, first), MAX_ENTRIES) };
    if (!directory.count)
        return;
    memcpy(directory.entries, written.data + entry_at(first, 0), directory.count * ENTRY_BYTES);
    add_descriptive_tags(&(struct copier){ { exif, size }, file, start }, &directory);
}
