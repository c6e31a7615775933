#include "daemon/protocol/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/protocol/protocol.h"

bool user_socket(char path[PATH_MAX]) {
    const char *folder = getenv("XDG_RUNTIME_DIR");
    return folder && folder[0] == '/' &&
           snprintf(path, PATH_MAX, "%s/kiln/kilnd.sock", folder) < PATH_MAX;
}

bool socket_address(const char *path, struct sockaddr_un *address, struct kiln_error *err) {
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    size_t length = strlen(path);
    if (length == 0)
        return fail(err, KILN_E_USAGE, "the socket's path is empty");
    if (length >= sizeof address->sun_path)
        return fail(err, KILN_E_USAGE, "a socket's path may have %zu bytes, and %.400s has %zu",
                    sizeof address->sun_path - 1, path, length);
    memcpy(address->sun_path, path, length + 1);
    return true;
}

void socket_widen(int fd) {
    int size = WIRE_SOCKET_BYTES;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}
