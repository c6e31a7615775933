#include "runtime/geometry/calibration/document.h"

#include <stdio.h>
#include <string.h>

struct entry *document_open(struct document_builder *builder, const char *key, int line,
                            struct kiln_error *err) {
    struct entry *parent = builder->open[builder->depth].entry;
    struct entry **last = &builder->open[builder->depth].last_child;
    if (builder->depth + 1 == DOCUMENT_MAX_DEPTH) {
        (void)fail_at(err, parent->file, line, "nested more than %d deep", DOCUMENT_MAX_DEPTH);
        return NULL;
    }
    struct entry *entry = ARENA_NEW(builder->arena, struct entry, 1);
    if (!entry) {
        (void)fail_memory(err);
        return NULL;
    }
    *entry = (struct entry){ .key = key, .file = parent->file, .line = line };
    *(*last ? &(*last)->next : &parent->children) = entry;
    *last = entry;
    builder->depth++;
    builder->open[builder->depth].entry = entry;
    builder->open[builder->depth].last_child = NULL;
    return entry;
}

static int next_letter(const char **name) {
    *name += strspn(*name, " \t_-");
    char c = **name;
    if (c == '\0' || c == '|')
        return 0;
    ++*name;
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool names_match(const char *a, const char *b) {
    for (;;) {
        int letter = next_letter(&a);
        if (letter != next_letter(&b))
            return false;
        if (!letter)
            return true;
    }
}

static const struct entry *find_from(const struct entry *entry, const char *key) {
    while (entry && !(entry->key && names_match(entry->key, key)))
        entry = entry->next;
    return entry;
}

const struct entry *entry_find(const struct entry *map, const char *keys) {
    for (const char *key = keys;; key++) {
        const struct entry *found = find_from(map->children, key);
        key = strchr(key, '|');
        if (found || !key)
            return found;
    }
}

bool entry_get(const struct entry *map, const char *keys, const struct entry **found,
               struct kiln_error *err) {
    *found = entry_find(map, keys);
    const struct entry *again = *found ? find_from((*found)->next, (*found)->key) : NULL;
    if (again)
        return fail_entry(err, again, "%s is given twice; the first is at %s:%d", again->key,
                          (*found)->file, (*found)->line);
    return true;
}

bool entry_require(const struct entry *map, const char *keys, const struct entry **found,
                   struct kiln_error *err) {
    if (!entry_get(map, keys, found, err))
        return false;
    if (*found)
        return true;
    const struct entry *last = map;
    for (const struct entry *child = map->children; child; child = child->next)
        last = child;
    return fail_entry(err, last, "%s has no %.*s; is it cut short?",
                      map->key ? map->key : "the file", (int)strcspn(keys, "|"), keys);
}

static bool add_words(const struct entry *scalar, const char *key, struct numbers *numbers,
                      struct kiln_error *err) {
    static const char blanks[] = " \t\n";
    for (const char *at = scalar->text; *(at += strspn(at, blanks));) {
        char word[64];
        size_t length = strcspn(at, blanks);
        snprintf(word, sizeof word, "%.*s", (int)(length < sizeof word ? length : sizeof word), at);
        if (numbers->count == ENTRY_MAX_NUMBERS)
            return fail_entry(err, scalar, "%s has more than %d values", key, ENTRY_MAX_NUMBERS);
        if (length >= sizeof word || !word_to_number(word, &numbers->values[numbers->count++]))
            return fail_entry(err, scalar, "'%s' in %s is not a finite number", word, key);
        at += length;
    }
    return true;
}

static bool add_numbers(const struct entry *entry, const char *key, int depth,
                        struct numbers *numbers, struct kiln_error *err) {
    if (entry->text)
        return add_words(entry, key, numbers, err);
    for (const struct entry *child = entry->children; child; child = child->next) {
        int before = numbers->count;
        if (child->key || depth == 2)
            return fail_entry(err, child, "%s is not a list of numbers", key);
        if (!add_numbers(child, key, depth + 1, numbers, err))
            return false;
        if (numbers->count == before)
            return fail_entry(err, child, "%s has an empty item; is it cut short?", key);
    }
    return true;
}

bool entry_numbers(const struct entry *entry, struct numbers *numbers, struct kiln_error *err) {
    *numbers = (struct numbers){ 0 };
    if (!entry->children || !entry->children->key)
        return add_numbers(entry, entry->key, 0, numbers, err);

    const struct entry *data, *rows = entry_find(entry, "rows"), *cols = entry_find(entry, "cols");
    if (!entry_require(entry, "data", &data, err) ||
        !add_numbers(data, entry->key, 0, numbers, err))
        return false;
    /* Real files hold more values than they announce, so only fewer is a fault. */
    struct numbers size = { 0 };
    if ((rows && !add_numbers(rows, "rows", 0, &size, err)) ||
        (cols && !add_numbers(cols, "cols", 0, &size, err)))
        return false;
    if (size.count == 2 && numbers->count < size.values[0] * size.values[1])
        return fail_entry(err, data, "%s is %gx%g but has %d values; is it cut short?", entry->key,
                          size.values[0], size.values[1], numbers->count);
    return true;
}

bool entry_exactly(const struct entry *entry, int count, double *values, struct kiln_error *err) {
    struct numbers numbers;
    if (!entry_numbers(entry, &numbers, err))
        return false;
    if (numbers.count != count)
        return fail_entry(err, entry, "%s has %d values, not %d", entry->key, numbers.count, count);
    memcpy(values, numbers.values, (size_t)count * sizeof *values);
    return true;
}
