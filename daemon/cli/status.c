/* kiln status: what a daemon is doing. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cli/job_client.h"
#include "daemon/client/kiln_client.h"

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static double number_of(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

/* Other users' text must not drive this terminal, so C0 and C1 controls become '?'. */
static void print_text(const char *text, size_t length, int width) {
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t i = 0; i < length; i++) {
        bool is_c1 = bytes[i] == 0xc2 && i + 1 < length && bytes[i + 1] < 0xa0;
        i += is_c1;
        putchar(is_c1 || (bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] == 0x7f ? '?' : bytes[i]);
        width -= is_c1 || (bytes[i] & 0xc0) != 0x80;
    }
    if (width > 0)
        printf("%*s", width, "");
}

static void print_cell(const char *text, int width) {
    fputs("  ", stdout);
    print_text(text, strlen(text), width);
}

static void end_row(const json_t *row) {
    putchar('\n');
    for (const char *line = text_of(row, "error"); *line;) {
        size_t length = strcspn(line, "\n");
        fputs("    ! ", stdout);
        print_text(line, length, 0);
        putchar('\n');
        line += length + (line[length] == '\n');
    }
}

static void print_pipeline(const json_t *pipeline) {
    print_cell(text_of(pipeline, "name"), 20);
    print_cell(*text_of(pipeline, "error")                             ? "broken"
               : json_is_true(json_object_get(pipeline, "ready_made")) ? "ready-made"
                                                                       : "ok",
               10);
    print_cell(text_of(pipeline, "summary"), 0);
}

static void print_stream(const json_t *stream) {
    const json_t *input = json_array_get(json_object_get(stream, "inputs"), 0);
    char shape[80] = "-", client[160];
    if (input)
        snprintf(shape, sizeof shape, "%.0fx%.0f %s", number_of(input, "width"),
                 number_of(input, "height"), text_of(input, "format"));
    if (*text_of(stream, "feed"))
        snprintf(client, sizeof client, "feed %s", text_of(stream, "feed"));
    else
        snprintf(client, sizeof client, "pid %.0f %s", number_of(stream, "pid"),
                 text_of(stream, "label"));
    printf("  %-4.0f", number_of(stream, "id"));
    print_cell(text_of(stream, "pipeline"), 14);
    print_cell(shape, 17);
    print_cell(text_of(stream, "policy"), 6);
    printf(" %6.1f %7.2f %8.0f %7.0f %6.0f", number_of(stream, "fps"),
           number_of(stream, "latency_ms"), number_of(stream, "frames"),
           number_of(stream, "dropped"), number_of(stream, "errors"));
    print_cell(client, 0);
}

static void print_feed(const json_t *feed) {
    print_cell(text_of(feed, "name"), 14);
    print_cell(text_of(feed, "pipeline"), 14);
    print_cell(json_is_true(json_object_get(feed, "camera")) ? "connected" : "none", 9);
    printf(" %7.0f %8.0f %7.0f %6.0f", number_of(feed, "readers"), number_of(feed, "frames"),
           number_of(feed, "dropped"), number_of(feed, "errors"));
    print_cell(text_of(feed, "input"), 0);
    fputs(" ->", stdout);
    print_cell(text_of(feed, "output"), 0);
}

static const struct table {
    const char *key, *title, *columns;
    void (*print_row)(const json_t *row);
} tables[] = {
    { "pipelines", "Pipelines", "NAME                  STATE       SUMMARY", print_pipeline },
    { "streams", "Streams",
      "ID    PIPELINE        INPUT              POLICY    FPS      MS   FRAMES DROPPED ERRORS  "
      "CLIENT",
      print_stream },
    { "feeds", "Feeds",
      "NAME            PIPELINE        CAMERA    READERS   FRAMES DROPPED ERRORS  SOCKETS",
      print_feed },
    { 0 },
};

static void print_status(const json_t *status) {
    const json_t *memory = json_object_get(status, "memory");
    long minutes = (long)number_of(status, "uptime_seconds") / 60;
    printf("kilnd %s, pid %.0f, up %ld h %ld min, %.0f threads for %s\n",
           text_of(status, "version"), number_of(status, "pid"), minutes / 60, minutes % 60,
           number_of(status, "threads"), text_of(status, "cpu"));
    printf("Memory: %.1f of %.0f MiB. Plans: %.0f, of which %.0f idle.\n",
           number_of(memory, "used") / (1 << 20), number_of(memory, "limit") / (1 << 20),
           number_of(memory, "plans"), number_of(memory, "idle_plans"));
    for (const struct table *table = tables; table->key; table++) {
        const json_t *rows = json_object_get(status, table->key);
        printf("\n%s: %zu\n", table->title, json_array_size(rows));
        if (json_array_size(rows))
            printf("  %s\n", table->columns);
        for (size_t i = 0; i < json_array_size(rows); i++) {
            table->print_row(json_array_get(rows, i));
            end_row(json_array_get(rows, i));
        }
    }
}

/* The counts, and the progress of the jobs that are running. */
static bool print_jobs(const struct options *options, const json_t *counts,
                       struct kiln_error *err) {
    printf("\nJobs: %.0f running, %.0f queued, %.0f done, %.0f failed, %.0f cancelled\n",
           number_of(counts, "running"), number_of(counts, "queued"), number_of(counts, "done"),
           number_of(counts, "failed"), number_of(counts, "cancelled"));
    if (number_of(counts, "running") == 0)
        return true;
    json_t *jobs = job_call(options, "jobs", json_object(), err);
    if (!jobs)
        return false;
    fputs("  ", stdout);
    job_print_heading();
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (strcmp(text_of(json_array_get(jobs, i), "state"), "running") == 0) {
            fputs("  ", stdout);
            job_print_row(json_array_get(jobs, i));
        }
    json_decref(jobs);
    return true;
}

static bool run(const struct options *options, struct kiln_error *err) {
    json_t *status = job_call(options, "status", json_object(), err);
    if (!status)
        return false;
    if (options->json) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        print_status(status);
    }
    bool ok = options->json || print_jobs(options, json_object_get(status, "jobs"), err);
    json_decref(status);
    return ok;
}

const struct command status_command = {
    .name = "status",
    .usage = "",
    .summary = "Show a daemon's pipelines, streams, feeds and jobs, with their errors",
    .details = "Without --socket it asks $KILN_SOCKET, else your own daemon, else the system's.\n",
    .examples = "kiln status\nkiln status --socket /tmp/kiln.sock --json\n",
    .flags = "socket json",
    .run = run,
};
