/* Where a daemon listens. */
#ifndef KILN_PROTOCOL_ADDRESS_H
#define KILN_PROTOCOL_ADDRESS_H

#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "runtime/base/error.h"

#define SYSTEM_SOCKET "/run/kiln/kilnd.sock"

/* The socket of the user's own daemon; false if the user has no runtime folder. */
bool user_socket(char path[PATH_MAX]);

/* Refuses a path that the address would cut short. */
bool socket_address(const char *path, struct sockaddr_un *address, struct kiln_error *err);

/* Sizes the socket's buffer for inline frames. */
void socket_widen(int fd);

#endif
