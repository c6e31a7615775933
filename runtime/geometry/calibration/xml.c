/* OpenCV's XML storage, through Expat. */
#include <expat.h>
#include <string.h>

#include "runtime/geometry/calibration/document.h"

struct xml_reader {
    XML_Parser parser;
    struct document_builder builder;
    struct buffer text; /* since the last tag */
    int skipped_lines;
    struct kiln_error *err;
    bool failed;
};

static int current_line(const struct xml_reader *reader) {
    return (int)XML_GetCurrentLineNumber(reader->parser) + reader->skipped_lines;
}

static void stop(struct xml_reader *reader) {
    reader->failed = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void open_element(void *context, const char *name, const char **attributes) {
    struct xml_reader *reader = context;
    (void)attributes;
    reader->text.size = 0;
    /* OpenCV calls the items of a list "_". */
    bool is_item = strcmp(name, "_") == 0;
    const char *key = is_item ? NULL : arena_printf(reader->builder.arena, "%s", name);
    bool ok = is_item || key || fail_memory(reader->err);
    if (!ok || !document_open(&reader->builder, key, current_line(reader), reader->err))
        stop(reader);
}

static void add_text(void *context, const char *text, int length) {
    struct xml_reader *reader = context;
    buffer_append(&reader->text, text, (size_t)length);
}

static void close_element(void *context, const char *name) {
    static const char padding[] = " \t\n\"";
    struct xml_reader *reader = context;
    (void)name;
    if (reader->failed)
        return;
    struct entry *entry = reader->builder.open[reader->builder.depth--].entry;
    if (entry->children)
        return;
    const char *text = reader->text.size ? reader->text.data : "";
    text += strspn(text, padding);
    size_t length = strlen(text);
    while (length && strchr(padding, text[length - 1]))
        length--;
    entry->text = arena_printf(reader->builder.arena, "%.*s", (int)length, text);
    if (!entry->text || reader->text.failed) {
        (void)fail_memory(reader->err);
        stop(reader);
    }
}

bool xml_document_read(struct arena *arena, char *text, struct entry *root,
                       struct kiln_error *err) {
    struct xml_reader reader = { .parser = XML_ParserCreate("US-ASCII"),
                                 .builder = { .arena = arena, .open[0].entry = root },
                                 .err = err };
    if (!reader.parser)
        return fail_memory(err);
    /* The declaration adds nothing, and Expat wants it in lower case on the first line. */
    const char *start = text + strspn(text, " \t\n");
    const char *declaration_end = start[1] == '?' ? strstr(start, "?>") : NULL;
    start = declaration_end ? declaration_end + 2 : start;
    for (; text < start; text++)
        reader.skipped_lines += *text == '\n';

    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, open_element, close_element);
    XML_SetCharacterDataHandler(reader.parser, add_text);
    bool ok = XML_Parse(reader.parser, text, (int)strlen(text), XML_TRUE) == XML_STATUS_OK;
    if (!ok && !reader.failed) {
        enum XML_Error code = XML_GetErrorCode(reader.parser);
        (void)fail_at(err, root->file, current_line(&reader), "%s",
                      code == XML_ERROR_NO_ELEMENTS ? "the XML is cut short"
                                                    : XML_ErrorString(code));
    }
    XML_ParserFree(reader.parser);
    buffer_free(&reader.text);
    if (root->children)
        root->children = root->children->children;
    return ok;
}
