#include "runtime/base/lines.h"

#include <iconv.h>
#include <math.h>
#include <string.h>

#include "runtime/base/text.h"

static bool starts_with(const struct file_view *file, const char *mark) {
    return file->size >= strlen(mark) && memcmp(file->data, mark, strlen(mark)) == 0;
}

/* PowerShell's redirections write UTF-16. Returns the bytes written, or SIZE_MAX. */
static size_t convert_utf16(const struct file_view *file, char *text, size_t capacity) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return SIZE_MAX;
    char *in = (char *)file->data;
    size_t unread = file->size, room = capacity;
    size_t result = iconv(converter, &in, &unread, &text, &room);
    iconv_close(converter);
    return result == SIZE_MAX ? SIZE_MAX : capacity - room;
}

/* No-break spaces come with text that was pasted from a web page. */
static void unify_blanks(char *text) {
    char *out = text + strcspn(text, "\r\xc2");
    for (const char *in = out; *in; in++) {
        if (in[0] == '\xc2' && in[1] == '\xa0') {
            *out++ = ' ';
            in++;
        } else if (*in != '\r') {
            *out++ = *in;
        } else if (in[1] != '\n') {
            *out++ = '\n';
        }
    }
    *out = '\0';
}

char *text_of_file(struct arena *arena, const struct file_view *file, struct kiln_error *err) {
    bool utf16 = starts_with(file, "\xff\xfe") || starts_with(file, "\xfe\xff");
    size_t mark = text_mark_bytes(file->data, file->size);
    size_t size = utf16 ? 2 * file->size : file->size - mark;
    char *text = arena_alloc(arena, 1, size + 1);
    if (!text) {
        (void)fail_memory(err);
        return NULL;
    }
    if (utf16)
        size = convert_utf16(file, text, size);
    else if (size)
        memcpy(text, (const char *)file->data + mark, size);
    if (size == SIZE_MAX || strlen(text) != size) {
        error_set(err, KILN_E_FILE, "%s: holds binary data where text was expected", file->name);
        return NULL;
    }
    unify_blanks(text);
    return text;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static bool ends_word(char c) {
    return c == '\0' || c == '#' || is_blank(c);
}

static char *skip_blanks(char *text) {
    while (is_blank(*text))
        text++;
    return text;
}

char *lines_next(struct lines *lines) {
    while (*lines->rest) {
        char *line = skip_blanks(lines->rest), *end = strchrnul(line, '\n');
        lines->rest = *end ? end + 1 : end;
        lines->number++;
        *end = '\0';
        if (*line && *line != '#')
            return line;
    }
    return NULL;
}

char *line_word(char **line) {
    char *word = skip_blanks(*line), *end = word;
    while (!ends_word(*end))
        end++;
    *line = is_blank(*end) ? end + 1 : end;
    *end = '\0';
    return end == word ? NULL : word;
}

static const char *add_digits(const char *text, uint64_t *digits) {
    for (; *text >= '0' && *text <= '9'; text++)
        *digits = *digits * 10 + (uint64_t)(*text - '0');
    return text;
}

/* Returns the length of the number that begins the text, or 0. Up to 15 digits and a power of ten
 * are both exact as doubles, so their quotient is what strtod gives, at a tenth of its cost. */
static size_t scan_number(const char *text, double *value) {
    enum { EXACT_DIGITS = 15 };
    static const double powers[EXACT_DIGITS + 1] = { 1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                     1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15 };
    uint64_t digits = 0;
    const char *first = text + (*text == '-' || *text == '+');
    const char *point = add_digits(first, &digits);
    const char *end = *point == '.' ? add_digits(point + 1, &digits) : point;
    ptrdiff_t decimals = end == point ? 0 : end - point - 1, count = point - first + decimals;
    if (count == 0)
        return 0;
    if (count <= EXACT_DIGITS && *end != 'e' && *end != 'E') {
        *value = (double)(int64_t)digits / powers[decimals] * (*text == '-' ? -1 : 1);
        return (size_t)(end - text);
    }
    char *stop;
    *value = text_to_double(text, &stop);
    return isfinite(*value) ? (size_t)(stop - text) : 0;
}

bool word_to_number(const char *word, double *value) {
    size_t length = scan_number(word, value);
    return length && !word[length];
}

bool line_numbers(const struct lines *lines, char *line, double *values, int capacity, int *count,
                  struct kiln_error *err) {
    for (*count = 0; !ends_word(*(line = skip_blanks(line))); ++*count) {
        double value = 0;
        size_t length = scan_number(line, &value);
        if (!length || !ends_word(line[length])) {
            const char *word = line_word(&line);
            return fail_line(err, lines, "'%.40s' is not a finite number%s", word,
                             strchr(word, ',') ? "; write a decimal point, and no commas" : "");
        }
        if (*count < capacity)
            values[*count] = value;
        line += length;
    }
    return true;
}
