/* YAML and JSON through libyaml, which gives the line of every value. */
#include <string.h>
#include <yaml.h>

#include "runtime/geometry/calibration/document.h"

enum { MAX_ANCHORS = 256 };

/* A tab indents by one step, which is the least that the file's spaces indent by. */
static size_t indent_step(const char *text) {
    size_t step = 8;
    while ((text = strchr(text, '\n'))) {
        size_t spaces = strspn(++text, " ");
        if (spaces && spaces < step && !strchr("\t\n#", text[spaces]))
            step = spaces;
    }
    return step;
}

/* Rewrites what libyaml refuses and these files have: tabs, the // comments of OpenCV's JSON, and
 * its compact maps, such as { x:167 }. Lines keep their numbers. */
static void tidy(const char *text, struct buffer *out) {
    size_t step = indent_step(text);
    int braces = 0;
    while (*text) {
        size_t indent = 0;
        for (; *text == ' ' || *text == '\t'; text++)
            indent = *text == '\t' ? indent / step * step + step : indent + 1;
        buffer_printf(out, "%*s", (int)indent, "");
        bool quoted = false, comment = *text == '#' || *text == '%' || strncmp(text, "//", 2) == 0;
        for (; *text && *text != '\n'; text++) {
            comment |= !quoted && *text == '#' && (text[-1] == ' ' || text[-1] == '\t');
            if (comment)
                continue;
            quoted ^= *text == '"';
            braces += quoted ? 0 : (*text == '{') - (*text == '}');
            buffer_append(out, *text == '\t' ? " " : text, 1);
            if (*text == ':' && braces > 0 && !quoted)
                buffer_append(out, " ", 1);
        }
        text += *text == '\n';
        buffer_append(out, "\n", 1);
    }
}

struct yaml_reader {
    struct document_builder builder;
    bool in_map[DOCUMENT_MAX_DEPTH];
    const char *key; /* read, and waiting for its value */
    int key_line;
    struct {
        const char *name;
        const struct entry *entry;
    } anchors[MAX_ANCHORS];
    int anchor_count;
};

static const char *keep(struct yaml_reader *reader, const yaml_char_t *text) {
    return arena_copy(reader->builder.arena, text, strlen((const char *)text) + 1);
}

/* PyYAML, and so Kalibr, writes an alias wherever two lists are one object. */
static bool follow_alias(const struct yaml_reader *reader, const char *name, struct entry *entry,
                         struct kiln_error *err) {
    for (int i = reader->anchor_count; i-- > 0;) {
        if (strcmp(reader->anchors[i].name, name) == 0) {
            entry->text = reader->anchors[i].entry->text;
            entry->children = reader->anchors[i].entry->children;
            return true;
        }
    }
    return fail_entry(err, entry, "the alias *%s has no anchor", name);
}

static bool add_value(struct yaml_reader *reader, const yaml_event_t *event, int line,
                      struct kiln_error *err) {
    struct entry *entry =
        document_open(&reader->builder, reader->key, reader->key ? reader->key_line : line, err);
    reader->key = NULL;
    if (!entry)
        return false;
    if (event->type == YAML_ALIAS_EVENT) {
        reader->builder.depth--;
        return follow_alias(reader, (const char *)event->data.alias.anchor, entry, err);
    }
    const yaml_char_t *anchor;
    if (event->type == YAML_SCALAR_EVENT) {
        reader->builder.depth--;
        anchor = event->data.scalar.anchor;
        entry->text = keep(reader, event->data.scalar.value);
        if (!entry->text)
            return fail_memory(err);
    } else {
        bool is_map = event->type == YAML_MAPPING_START_EVENT;
        reader->in_map[reader->builder.depth] = is_map;
        anchor = is_map ? event->data.mapping_start.anchor : event->data.sequence_start.anchor;
    }
    if (!anchor || reader->anchor_count == MAX_ANCHORS)
        return true;
    reader->anchors[reader->anchor_count].entry = entry;
    reader->anchors[reader->anchor_count].name = keep(reader, anchor);
    return reader->anchors[reader->anchor_count++].name || fail_memory(err);
}

static bool take_event(struct yaml_reader *reader, const yaml_event_t *event,
                       struct kiln_error *err) {
    int line = (int)event->start_mark.line + 1;
    switch (event->type) {
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        reader->builder.depth--;
        return true;
    case YAML_SCALAR_EVENT:
    case YAML_ALIAS_EVENT:
    case YAML_SEQUENCE_START_EVENT:
    case YAML_MAPPING_START_EVENT:
        if (reader->key || !reader->in_map[reader->builder.depth])
            return add_value(reader, event, line, err);
        if (event->type != YAML_SCALAR_EVENT)
            return fail_at(err, reader->builder.open[0].entry->file, line, "a key must be a name");
        reader->key = keep(reader, event->data.scalar.value);
        reader->key_line = line;
        return reader->key || fail_memory(err);
    default:
        return true;
    }
}

/* Reads the first document only: `rostopic echo` repeats its message. */
static bool take_document(struct yaml_reader *reader, yaml_parser_t *parser, const char *file,
                          struct kiln_error *err) {
    for (bool done = false; !done;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event)) {
            if (parser->error == YAML_MEMORY_ERROR)
                return fail_memory(err);
            int line = (int)parser->problem_mark.line + 1;
            if (!parser->context)
                return fail_at(err, file, line, "%s", parser->problem);
            return fail_at(err, file, line, "%s %s that begins on line %d", parser->problem,
                           parser->context, (int)parser->context_mark.line + 1);
        }
        bool ok = take_event(reader, &event, err);
        done = event.type == YAML_DOCUMENT_END_EVENT || event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        if (!ok)
            return false;
    }
    return true;
}

bool yaml_document_read(struct arena *arena, char *text, struct entry *root,
                        struct kiln_error *err) {
    struct buffer tidied = { 0 };
    yaml_parser_t parser;
    tidy(text, &tidied);
    if (tidied.failed || !yaml_parser_initialize(&parser)) {
        buffer_free(&tidied);
        return fail_memory(err);
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)(tidied.size ? tidied.data : ""),
                                 tidied.size);
    struct yaml_reader reader = { .builder = { .arena = arena, .open[0].entry = root } };
    bool ok = take_document(&reader, &parser, root->file, err);
    yaml_parser_delete(&parser);
    buffer_free(&tidied);
    if (root->children)
        root->children = root->children->children;
    return ok;
}
