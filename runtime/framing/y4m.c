#include "runtime/framing/y4m.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/base/util.h"

/* A C tag is one of these, or `deep` and a count of bits. The first of a layout is written. */
static const struct chroma {
    const char *tag, *deep, *family;
    enum kiln_layout layout;
} chromas[] = {
    { "420jpeg", "420p", "yuv420p", KILN_YUV420 }, { "420mpeg2", NULL, "yuv420p", KILN_YUV420 },
    { "420paldv", NULL, "yuv420p", KILN_YUV420 },  { "420", NULL, "yuv420p", KILN_YUV420 },
    { "422", "422p", "yuv422p", KILN_YUV422 },     { "444", "444p", "yuv444p", KILN_YUV444 },
    { "mono", "mono", "gray", KILN_INTERLEAVED },
};

static bool parse_chroma(const char *tag, struct kiln_format *format, struct kiln_error *err) {
    for (const struct chroma *c = chromas; c < chromas + COUNT_OF(chromas); c++) {
        char name[40] = "";
        if (strcasecmp(tag, c->tag) == 0)
            snprintf(name, sizeof name, "%s", c->family);
        else if (c->deep && strncasecmp(tag, c->deep, strlen(c->deep)) == 0)
            snprintf(name, sizeof name, "%s%s", c->family, tag + strlen(c->deep));
        if (*name && format_parse(name, format, err) && format->sample <= KILN_U16 &&
            !format->alpha)
            return true;
    }
    return fail(err, KILN_E_FRAME,
                "the Y4M colour space C%.20s is not supported; convert it to 420, 422, 444 or mono",
                tag);
}

static bool parse_side(const char *word, int32_t *side, struct kiln_error *err) {
    char *end;
    long value = strtol(word + 1, &end, 10);
    *side = (int32_t)clamp_int(value, 0, INT32_MAX);
    return (value > 0 && !*end) ||
           fail(err, KILN_E_FRAME, "the Y4M header's %.20s is not a size", word);
}

static bool keep_tag(struct stream_style *style, const char *word, struct kiln_error *err) {
    size_t used = strlen(style->tags), room = sizeof style->tags - used;
    return (size_t)snprintf(style->tags + used, room, " %s", word) < room ||
           fail(err, KILN_E_LIMIT, "the Y4M header has more than %zu bytes of tags",
                sizeof style->tags - 1);
}

bool y4m_parse_header(char *tags, struct stream_style *style, struct kiln_shape *shape,
                      struct kiln_error *err) {
    *style = (struct stream_style){ FRAMING_Y4M, .chroma = "420jpeg" };
    *shape = (struct kiln_shape){ 0 };
    bool full_range = false, ok = true;
    char *rest;
    for (char *word = strtok_r(tags, " \t\r", &rest); ok && word;
         word = strtok_r(NULL, " \t\r", &rest)) {
        if (word[0] == 'W' || word[0] == 'H')
            ok = parse_side(word, word[0] == 'W' ? &shape->width : &shape->height, err);
        else if (word[0] == 'C')
            snprintf(style->chroma, sizeof style->chroma, "%s", word + 1);
        else if (strncasecmp(word, "XCOLORRANGE=", 12) == 0)
            full_range = strcasecmp(word + 12, "FULL") == 0;
        else if (strncmp(word, "XYSCSS=", 7) != 0) /* repeats C, which a result may not share */
            ok = keep_tag(style, word, err);
    }
    if (!ok || !parse_chroma(style->chroma, &shape->format, err))
        return false;
    if (!shape->width || !shape->height)
        return fail(err, KILN_E_FRAME, "the Y4M header has no %s",
                    shape->width ? "height (H)" : "width (W)");
    shape->format.full_range = full_range && format_is_yuv(shape->format);
    return shape_check(shape, err);
}

bool y4m_write_header(const struct stream_style *style, const struct kiln_shape *shape,
                      struct buffer *out, struct kiln_error *err) {
    struct kiln_format format = shape->format;
    const struct chroma *chroma = NULL;
    for (const struct chroma *c = chromas; c < chromas + COUNT_OF(chromas); c++)
        if (c->layout == format.layout &&
            (!chroma || (format.sample == KILN_U8 && strcmp(c->tag, style->chroma) == 0)))
            chroma = c;
    if (!chroma || format.sample > KILN_U16 || (!format_is_yuv(format) && format.channels != 1))
        return fail(err, KILN_E_FRAME,
                    "Y4M cannot hold %s; cast the output with u8(...), or declare it yuv420p, "
                    "yuv422p, yuv444p or gray8",
                    format_name(format).text);
    /* The rate comes first: players want one, and some read the tags only in this order. */
    const char *extensions = style->tags + strlen(style->tags);
    if (strstr(style->tags, " X"))
        extensions = strstr(style->tags, " X");
    buffer_printf(out, Y4M_SIGNATURE " W%d H%d%s%.*s C%s", shape->width, shape->height,
                  strstr(style->tags, " F") ? "" : " F25:1", (int)(extensions - style->tags),
                  style->tags, format.sample == KILN_U8 ? chroma->tag : chroma->deep);
    if (format.sample == KILN_U16)
        buffer_printf(out, "%d", format.bits ? format.bits : 16);
    buffer_printf(out, "%s XCOLORRANGE=%s\n", extensions,
                  format.full_range || !format_is_yuv(format) ? "FULL" : "LIMITED");
    return !out->failed || fail_memory(err);
}
