/* kilnd --check: finds what would stop the daemon or break a feed, and touches nothing. */
#ifndef KILN_SERVER_CHECK_H
#define KILN_SERVER_CHECK_H

#include "daemon/server/server.h"

/* Needs the registry. Logs every problem, and fails to start if there is one. */
extern const struct service check_service;

#endif
