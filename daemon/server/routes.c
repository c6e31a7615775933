/* The table of HTTP routes, and those that are open to all. They show no paths or spec text. */
#include "daemon/server/api/api.h"
#include "daemon/server/http.h"
#include "daemon/server/metrics.h"

enum { STUCK_TILE_SECONDS = 60 };

static void get_health(struct http_request *request) {
    double longest = kiln_engine_status(request->server->engine).longest_tile_seconds;
    if (longest > STUCK_TILE_SECONDS)
        http_respond_text(request, 503, "a worker has run one tile for %.0f s\n", longest);
    else
        http_respond_text(request, 200, "ok\n");
}

static void get_readiness(struct http_request *request) {
    static const char *const words[] = {
        [SERVER_STARTING] = "starting", [SERVER_READY] = "ready", [SERVER_DRAINING] = "draining"
    };
    enum server_phase phase = request->server->phase;
    http_respond_text(request, phase == SERVER_READY ? 200 : 503, "%s\n", words[phase]);
}

static void get_metrics(struct http_request *request) {
    struct buffer text = { 0 };
    metrics_write(request->server, &text);
    http_respond(request, 200, "text/plain; version=0.0.4; charset=utf-8", &text);
}

const struct http_route http_routes[] = {
    { "GET", "/healthz", .handle = get_health },
    { "GET", "/readyz", .handle = get_readiness },
    { "GET", "/metrics", .handle = get_metrics },
    { NULL, "/v1/*", api_handle, api_admit, API_BODY_LIMIT },
    { 0 },
};
