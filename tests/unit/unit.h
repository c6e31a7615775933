/* cmocka, with the headers that it needs first, and without its fail(), which is also ours. */
#ifndef KILN_TESTS_UNIT_H
#define KILN_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail

/* Shows both texts when it fails. */
#define assert_contains(text, words)                                                               \
    assert_string_equal(strstr(text, words) ? (words) : (text), words)

#endif
