#include "daemon/cli/job_client.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/client/kiln_client.h"
#include "daemon/json/bytes.h"
#include "runtime/base/util.h"

enum {
    FAILURES_PER_PAGE = 1000,
    FAILURES_SHOWN = 20,
    REDRAW_MS = 100,
    WAIT_MS = 1000,
    LEAST_POLL_NS = 50000000,
    RESTART_SECONDS = 15, /* how long --wait lets the daemon be away */
};

json_t *job_call(const struct options *options, const char *command, json_t *body,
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

const char *job_text(const json_t *job, const char *field) {
    const char *text = json_string_value(json_object_get(job, field));
    return text ? text : "";
}

long long job_count(const json_t *job, const char *field) {
    return json_integer_value(json_object_get(job, field));
}

void job_print_json(const json_t *value) {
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

static json_t *fetch_job(const struct options *options, const char *id, long long after, int limit,
                         struct kiln_error *err) {
    return job_call(options, "job",
                    json_pack("{ss sI si}", "id", id, "after", (json_int_t)after, "limit", limit),
                    err);
}

bool job_print_failures(const struct options *options, const char *id, long long most, FILE *to,
                        struct kiln_error *err) {
    for (long long after = 0; most > 0;) {
        json_t *job = fetch_job(options, id, after, (int)MIN(most, FAILURES_PER_PAGE), err);
        if (!job)
            return false;
        size_t count;
        const json_t *failure;
        json_array_foreach(json_object_get(job, "failures"), count, failure) {
            fputs("failed: ", to);
            print_escaped(to, job_text(failure, "input"));
            fputs(": ", to);
            print_escaped(to, job_text(failure, "reason"));
            putc('\n', to);
            after = job_count(failure, "number");
        }
        json_decref(job);
        most = count < FAILURES_PER_PAGE ? 0 : most - FAILURES_PER_PAGE;
    }
    return true;
}

struct time_left job_time_left(const json_t *job) {
    const json_t *value = json_object_get(job, "seconds_left");
    long long seconds = (long long)MIN(json_number_value(value) + 0.5, 1e12);
    struct time_left left = { "?" };
    if (seconds >= 3600)
        snprintf(left.text, sizeof left.text, "%lld:%02lld:%02lld", seconds / 3600,
                 seconds / 60 % 60, seconds % 60);
    else if (json_is_number(value))
        snprintf(left.text, sizeof left.text, "%lld:%02lld", seconds / 60, seconds % 60);
    return left;
}

static bool is_in_state(const json_t *job, const char *state) {
    return strcmp(job_text(job, "state"), state) == 0;
}

static void draw_progress(const json_t *job) {
    long long total = job_count(job, "total"), failed = job_count(job, "failed");
    long long ended = job_count(job, "done") + failed;
    char figures[128], failures[48] = "";
    if (failed)
        snprintf(failures, sizeof failures, " (%lld failed)", failed);
    if (is_in_state(job, "queued"))
        snprintf(figures, sizeof figures, "%lld/%lld%s  queued", ended, total, failures);
    else
        snprintf(figures, sizeof figures, "%lld/%lld%s  %.1f files/s  %s left", ended, total,
                 failures, json_number_value(json_object_get(job, "rate")),
                 job_time_left(job).text);
    struct winsize window;
    int columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    char bar[31] = "";
    int64_t width = clamp_int(columns - (int)strlen(figures) - 4, 0, sizeof bar - 1);
    for (int64_t i = 0; i < width; i++)
        bar[i] = i * total < ended * width ? '#' : '.';
    fprintf(stderr, "\r[%s] %.*s\033[K", bar, MAX(columns - 4, 0), figures);
}

/* Replaces `*job` until it has ended. */
static bool wait_for_end(const struct options *options, json_t **job, struct kiln_error *err) {
    bool on_terminal = isatty(STDERR_FILENO), ok = true;
    int64_t last_seen_ns = monotonic_ns();
    for (int64_t next_ns = 0;
         ok && (is_in_state(*job, "queued") || is_in_state(*job, "running"));) {
        if (on_terminal)
            draw_progress(*job);
        /* A daemon that is busy, old or gone does not wait before it answers. */
        int64_t early_ns = next_ns - monotonic_ns();
        if (early_ns > 0)
            usleep((useconds_t)(early_ns / 1000));
        next_ns = monotonic_ns() + LEAST_POLL_NS;
        json_t *newer = job_call(options, "job",
                                 json_pack("{ss si si}", "id", job_text(*job, "id"), "limit", 0,
                                           "wait_ms", on_terminal ? REDRAW_MS : WAIT_MS),
                                 err);
        if (newer) {
            json_decref(*job);
            *job = newer;
            last_seen_ns = monotonic_ns();
        }
        ok = monotonic_ns() - last_seen_ns < RESTART_SECONDS * INT64_C(1000000000);
    }
    if (on_terminal)
        fputs("\r\033[K", stderr);
    return ok || fail_in(err, "job %s goes on when the daemon is back", job_text(*job, "id"));
}

static bool report_end(const struct options *options, const json_t *job, struct kiln_error *err) {
    const char *id = job_text(job, "id");
    long long total = job_count(job, "total"), done = job_count(job, "done");
    long long failed = job_count(job, "failed");
    if (*job_text(job, "warning")) {
        fputs("kiln: warning: ", stderr);
        print_escaped(stderr, job_text(job, "warning"));
        putc('\n', stderr);
    }
    if (is_in_state(job, "done")) {
        if (isatty(STDERR_FILENO))
            fprintf(stderr, "job %s is done: %lld files, and %lld skipped\n", id, done,
                    job_count(job, "skipped"));
        return true;
    }
    if (failed && !job_print_failures(options, id, FAILURES_SHOWN, stderr, err))
        return false;
    if (is_in_state(job, "cancelled"))
        return fail(err, KILN_E_FILE, "job %s was cancelled with %lld of %lld files done", id, done,
                    total);
    if (done + failed < total)
        return fail(err, KILN_E_FILE, "job %s has stopped: %.800s; `kiln retry %s` goes on with it",
                    id, job_text(job, "error"), id);
    return fail(err, KILN_E_FILE,
                "%lld of %lld files failed; `kiln jobs %s` lists them, and `kiln retry %s` tries "
                "them again",
                failed, total, id, id);
}

bool job_finish_command(const struct options *options, json_t *job, struct kiln_error *err) {
    bool ok = !options->wait || wait_for_end(options, &job, err);
    json_object_del(job, "failures");
    if (ok && options->json)
        job_print_json(job);
    ok = ok && (!options->wait || report_end(options, job, err));
    json_decref(job);
    return ok;
}
