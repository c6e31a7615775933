/* Blobs as text. */
#include <stdio.h>
#include <string.h>

#include "runtime/base/util.h"
#include "runtime/codecs/codec.h"

struct kiln_blob_count blobs_count(const struct kiln_frame *frame) {
    struct kiln_blob_count head;
    memcpy(&head, frame->planes[0].data, sizeof head);
    head.count = (int32_t)clamp_int(head.count, 0, frame->shape.height - 1);
    return head;
}

static struct kiln_blob blob_at(const struct kiln_frame *frame, int32_t index) {
    struct kiln_blob blob;
    memcpy(&blob, plane_row(&frame->planes[0], index + 1), sizeof blob);
    return blob;
}

struct decimal {
    char text[24];
};

/* Enough digits to read back the same float, and a point in every locale. */
static struct decimal decimal(float value) {
    struct decimal number;
    snprintf(number.text, sizeof number.text, "%.9g", value);
    char *comma = strchr(number.text, ',');
    if (comma)
        *comma = '.';
    return number;
}

/* A list that was cut gains a column, which no reader of CSV takes for a record. */
static bool encode_csv(struct encoding *encoding) {
    struct kiln_blob_count head = blobs_count(encoding->frame);
    buffer_printf(encoding->out, "label,area,x,y,width,height,cx,cy%s\n",
                  head.truncated ? ",truncated" : "");
    for (int32_t i = 0; i < head.count; i++) {
        struct kiln_blob b = blob_at(encoding->frame, i);
        buffer_printf(encoding->out, "%d,%d,%d,%d,%d,%d,%s,%s%s\n", b.label, b.area, b.x, b.y,
                      b.width, b.height, decimal(b.cx).text, decimal(b.cy).text,
                      head.truncated ? ",1" : "");
    }
    return true;
}

static bool encode_json(struct encoding *encoding) {
    struct kiln_blob_count head = blobs_count(encoding->frame);
    buffer_printf(encoding->out, "{\"count\": %d, \"truncated\": %s, \"blobs\": [", head.count,
                  head.truncated ? "true" : "false");
    for (int32_t i = 0; i < head.count; i++) {
        struct kiln_blob b = blob_at(encoding->frame, i);
        buffer_printf(encoding->out,
                      "%s\n  {\"label\": %d, \"area\": %d, \"x\": %d, \"y\": %d, \"width\": %d, "
                      "\"height\": %d, \"cx\": %s, \"cy\": %s}",
                      i ? "," : "", b.label, b.area, b.x, b.y, b.width, b.height,
                      decimal(b.cx).text, decimal(b.cy).text);
    }
    buffer_printf(encoding->out, "\n]}\n");
    return true;
}

const struct codec csv_codec = { "CSV", ".csv.", .encode = encode_csv, .blobs = true };
const struct codec json_codec = { "JSON", ".json.", .encode = encode_json, .blobs = true };
