/* The text lines of a YUV4MPEG2 stream. */
#ifndef KILN_FRAMING_Y4M_H
#define KILN_FRAMING_Y4M_H

#include "runtime/framing/framing.h"

#define Y4M_SIGNATURE "YUV4MPEG2"

/* `tags` is what follows the signature, without the newline; it is cut into words. */
bool y4m_parse_header(char *tags, struct stream_style *style, struct kiln_shape *shape,
                      struct kiln_error *err);

bool y4m_write_header(const struct stream_style *style, const struct kiln_shape *shape,
                      struct buffer *out, struct kiln_error *err);

#endif
