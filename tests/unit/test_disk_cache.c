#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "compiler/backend/disk_cache.h"
#include "tests/unit/unit.h"

enum { REPLY_BYTES = 1000, TICK_MICROSECONDS = 20000 };

static enum disk_cache_result get(const struct disk_cache *cache, char name) {
    struct buffer reply = { 0 };
    usleep(TICK_MICROSECONDS); /* file times move in ticks */
    enum disk_cache_result result =
        disk_cache_get(cache, &(struct buffer){ .data = &name, .size = 1 }, &reply);
    assert_int_equal(reply.size, result == DISK_CACHE_HIT ? REPLY_BYTES : 0);
    assert_true(result != DISK_CACHE_HIT || reply.data[0] == name);
    buffer_free(&reply);
    return result;
}

static void put(const struct disk_cache *cache, char name) {
    char bytes[REPLY_BYTES] = { name };
    struct kiln_error err;
    usleep(TICK_MICROSECONDS);
    assert_true(disk_cache_put(cache, &(struct buffer){ .data = &name, .size = 1 },
                               &(struct buffer){ .data = bytes, .size = sizeof bytes }, &err));
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void the_entry_used_least_recently_goes_first(void **state) {
    (void)state;
    char folder[] = "/tmp/kiln-cache-XXXXXX";
    struct disk_cache cache;
    struct kiln_error err;
    assert_non_null(mkdtemp(folder));
    assert_true(disk_cache_open(&cache, folder, 5 * REPLY_BYTES / 2, &err));
    put(&cache, 'a');
    put(&cache, 'b');
    assert_int_equal(get(&cache, 'a'), DISK_CACHE_HIT);
    put(&cache, 'c');
    assert_int_equal(get(&cache, 'b'), DISK_CACHE_MISS);
    assert_int_equal(get(&cache, 'a'), DISK_CACHE_HIT);
    assert_int_equal(get(&cache, 'c'), DISK_CACHE_HIT);
    disk_cache_close(&cache);

    assert_int_equal(nftw(folder, remove_file, 1, FTW_DEPTH), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(
        the_entry_used_least_recently_goes_first) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
