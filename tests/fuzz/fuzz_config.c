/* kilnd's configuration file. Nothing that it names is opened. */
#include <sys/mman.h>
#include <unistd.h>

#include "config/settings.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct kiln_error err = { 0 };
    int fd = memfd_create("kilnd.conf", 0);
    REQUIRE(file_write_fd(fd, "kilnd.conf", data, size, &err));
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct settings settings;
    if (explained(settings_load(&settings, 3, (char *[]){ "kilnd", "--config", path }, &err), &err))
        for (int i = 0; i < settings.feed_count; i++)
            REQUIRE(settings.feeds[i].pipeline && settings.feeds[i].input);
    settings_free(&settings);
    close(fd);
    return 0;
}
