/* EXIF is a small TIFF file with no pixels. It is edited in place, because writing it anew moves
 * the camera maker's notes and breaks their offsets. Damaged EXIF reads as having no tags. */
#ifndef KILN_CODECS_EXIF_H
#define KILN_CODECS_EXIF_H

#include "runtime/base/buffer.h"

/* 1 to 8; 1 when it is absent or invalid. */
int exif_orientation(const struct buffer *exif);
void exif_reset_orientation(struct buffer *exif);

/* Leaves the numbers alone unless both are stated. */
void exif_dpi(const struct buffer *exif, double *x, double *y);

/* States the new size, and unlinks the thumbnail, which shows the old picture. */
void exif_describe_result(struct buffer *exif, int32_t width, int32_t height);

/* Makes EXIF from the descriptive tags of a TIFF file, or of other EXIF, without maker's notes.
 * Leaves `exif` empty when there are none. */
void exif_extract(const void *tiff, size_t size, struct buffer *exif);

/* Makes EXIF that holds only an orientation. */
void exif_from_orientation(int orientation, struct buffer *exif);

/* Adds the descriptive tags to the little-endian TIFF file that runs from `start` to the end of
 * `file`. */
void exif_insert(const void *exif, size_t size, struct buffer *file, size_t start);

#endif
