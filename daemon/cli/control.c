#include "daemon/cli/control.h"

#include <stdlib.h>

#include "daemon/client/kiln_client.h"
#include "daemon/json/bytes.h"

json_t *control_call(const struct options *options, const char *command, json_t *body,
                     struct kiln_error *err) {
    struct buffer text = { 0 };
    json_append(&text, body);
    json_decref(body);
    char *answer = text.failed ? NULL : kiln_command(options->socket, command, text.data, err);
    json_t *reply = answer ? json_loads(answer, 0, NULL) : NULL;
    if (text.failed)
        fail_memory(err);
    else if (answer && !reply)
        error_set(err, KILN_E_PROTOCOL, "the daemon's reply is not JSON");
    free(answer);
    buffer_free(&text);
    return reply;
}

const char *reply_text(const json_t *reply, const char *field) {
    const char *text = json_string_value(json_object_get(reply, field));
    return text ? text : "";
}

long long reply_count(const json_t *reply, const char *field) {
    return json_integer_value(json_object_get(reply, field));
}

double reply_number(const json_t *reply, const char *field) {
    return json_number_value(json_object_get(reply, field));
}

void reply_print_json(const json_t *value) {
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
}

void print_escaped(FILE *to, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_c1 = at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0;
        at += is_c1;
        if (is_c1 || *at < ' ' || *at == 0x7F)
            fprintf(to, "\\x%02x", *at);
        else
            putc(*at, to);
    }
}
