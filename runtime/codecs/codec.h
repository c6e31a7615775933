/* What picture.c needs from each kind of file, and what it offers them. */
#ifndef KILN_CODECS_CODEC_H
#define KILN_CODECS_CODEC_H

#include "runtime/codecs/picture.h"

struct decoding {
    const struct file_view *file;
    struct decode_options options;
    bool header_only;
    struct picture_header header;
    struct picture *picture;
    struct kiln_error *err;
};

/* A codec calls this once it has read the metadata, with what it will hold beside the picture.
 * Checks the limits and, unless only the header is wanted, allocates the frame. */
bool decoding_admit(struct decoding *decoding, const struct kiln_shape *shape,
                    size_t working_bytes);

/* For a header that promises more pixels than the rest of the file can hold. */
bool decoding_claims_too_much(struct decoding *decoding, const struct kiln_shape *shape);

struct encoding {
    const struct kiln_frame *frame;
    struct kiln_format format; /* as the file holds it: interleaved, with a model if one fits */
    struct encode_options options;
    uint8_t *row;
    struct buffer *out;
    struct kiln_error *err;
};

/* Row `y` as the frame has it. */
const uint8_t *encoding_source_row(const struct encoding *encoding, int32_t y);

/* The same in the encoding's format, as a copy that the codec may change. */
uint8_t *encoding_row(const struct encoding *encoding, int32_t y);

#define BIT(n) (1U << (n))

struct codec {
    const char *name;
    const char *extensions; /* each between dots */
    bool (*recognize)(const struct file_view *file);
    bool (*decode)(struct decoding *decoding);
    bool (*encode)(struct encoding *encoding);
    /* What its files can hold: a BIT of each kiln_sample, and of each kiln_model. */
    unsigned samples, models;
    bool alpha, yuv, blobs;
    bool takes_rows;  /* it gets all pixels from the two functions above */
    int32_t max_side; /* 0 for Kiln's own */
};

extern const struct codec jpeg_codec, png_codec, tiff_codec, pnm_codec, npy_codec, raw_codec;
extern const struct codec csv_codec, json_codec;

/* The records of a frame of blobs, whose count is cut to the rows that it has. */
struct kiln_blob_count blobs_count(const struct kiln_frame *frame);

#endif
