#include "compiler/backend/backend.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "compiler/backend/child.h"
#include "compiler/backend/code.h"
#include "compiler/backend/disk_cache.h"
#include "compiler/backend/explain.h"
#include "compiler/backend/target.h"

enum { DEFAULT_CACHE_BYTES = 256 << 20 };

struct backend {
    char cpu[64];
    struct target target;
    struct disk_cache disk;
    struct kiln_error warning;
    bool compile_only;
    struct code_list loaded;
    pthread_mutex_t compiling; /* one child at a time */
    _Atomic uint64_t compiles, compile_failures, cache_hits, damaged_entries, compile_ns;
};

struct backend *backend_new(const struct backend_options *options, struct kiln_error *err) {
    const char *cpu = options->cpu ? options->cpu : "native";
    struct target target;
    if (!target_find(cpu, &target, err) ||
        (!options->compile_only && !target_check_runs(cpu, &target, err)))
        return NULL;
    struct backend *backend = calloc(1, sizeof *backend);
    if (!backend) {
        (void)fail_memory(err);
        return NULL;
    }
    snprintf(backend->cpu, sizeof backend->cpu, "%s", cpu);
    backend->target = target;
    backend->compile_only = options->compile_only;
    pthread_mutex_init(&backend->loaded.lock, NULL);
    pthread_mutex_init(&backend->compiling, NULL);
    size_t limit = options->cache_bytes ? options->cache_bytes : DEFAULT_CACHE_BYTES;
    if (options->cache_dir &&
        !disk_cache_open(&backend->disk, options->cache_dir, limit, &backend->warning))
        error_prefix(&backend->warning, "the code cache is not used");
    return backend;
}

void backend_free(struct backend *backend) {
    if (!backend)
        return;
    code_list_free(&backend->loaded);
    disk_cache_close(&backend->disk);
    pthread_mutex_destroy(&backend->loaded.lock);
    pthread_mutex_destroy(&backend->compiling);
    free(backend);
}

const char *backend_cpu(const struct backend *backend) {
    return backend->cpu;
}

const char *backend_warning(const struct backend *backend) {
    return backend->warning.code ? backend->warning.text : NULL;
}

struct backend_counts backend_counts(struct backend *backend) {
    return (struct backend_counts){ backend->compiles, backend->compile_failures,
                                    backend->cache_hits, backend->damaged_entries,
                                    (double)backend->compile_ns * 1e-9 };
}

/* Everything but the machine code. */
struct prepared {
    struct schedule schedule;
    struct lowering lowering;
    struct linked linked;
};

static bool prepare(const struct backend *backend, struct graph *graph, int threads,
                    struct prepared *out, struct kiln_error *err) {
    jmp_buf escape;
    if (setjmp(escape)) {
        graph->arena->escape = NULL;
        return fail(err, KILN_E_LIMIT,
                    "scheduling this pipeline and laying out its tables needs more memory than is "
                    "allowed");
    }
    graph->arena->escape = &escape;
    bool ok = schedule_graph(&out->schedule, graph, err) &&
              lower_schedule(&out->schedule, (enum level)backend->target.level, &out->lowering);
    if (ok)
        out->linked = link_program(&out->schedule, &out->lowering, threads);
    graph->arena->escape = NULL;
    return ok;
}

static struct buffer write_request(const struct backend *backend, enum request_kind kind,
                                   const struct lowering *lowering) {
    struct buffer request = { 0 };
    request_begin(&request, kind, &backend->target, lowering->count);
    lowering_write(lowering, &request);
    return request;
}

static struct code *compile(struct backend *backend, const struct buffer *request,
                            struct kiln_error *err) {
    struct buffer reply = { 0 };
    int64_t start = monotonic_ns();
    struct code *code =
        child_ask(request, &reply, err) ? code_load(&backend->loaded, request, &reply, err) : NULL;
    backend->compile_ns += (uint64_t)(monotonic_ns() - start);
    *(code ? &backend->compiles : &backend->compile_failures) += 1;
    /* A full disk costs a later compilation, unless filling the cache was the whole point. */
    struct kiln_error ignored;
    if (code &&
        !disk_cache_put(&backend->disk, request, &reply, backend->compile_only ? err : &ignored) &&
        backend->compile_only) {
        code_release(&backend->loaded, code);
        code = NULL;
    }
    buffer_free(&reply);
    return code;
}

static struct code *find_cached(struct backend *backend, const struct buffer *request,
                                bool *damaged) {
    struct code *code = code_find(&backend->loaded, request);
    if (code)
        return code;
    struct buffer reply = { 0 };
    struct kiln_error ignored;
    enum disk_cache_result result = disk_cache_get(&backend->disk, request, &reply);
    *damaged = result == DISK_CACHE_DAMAGED;
    backend->damaged_entries += *damaged;
    if (result == DISK_CACHE_HIT)
        code = code_load(&backend->loaded, request, &reply, &ignored);
    buffer_free(&reply);
    return code;
}

static struct code *find_or_compile(struct backend *backend, const struct buffer *request,
                                    enum code_origin *origin, struct kiln_error *err) {
    bool damaged = false;
    struct code *code = find_cached(backend, request, &damaged);
    if (!code) {
        pthread_mutex_lock(&backend->compiling);
        code = code_find(&backend->loaded, request); /* another thread may have just made it */
        if (!code) {
            *origin = damaged ? CODE_REPAIRED : CODE_COMPILED;
            code = compile(backend, request, err);
        }
        pthread_mutex_unlock(&backend->compiling);
    }
    backend->cache_hits += *origin == CODE_CACHED;
    return code;
}

struct program *backend_build(struct backend *backend, struct graph *graph, int threads,
                              enum code_origin *origin, struct kiln_error *err) {
    struct prepared prepared;
    if (!prepare(backend, graph, threads, &prepared, err))
        return NULL;
    struct program *program = prepared.linked.program;
    *origin = CODE_CACHED;
    if (!prepared.lowering.count)
        return program;
    struct buffer request = write_request(backend, REQUEST_CODE, &prepared.lowering);
    struct code *code = NULL;
    if (!request.failed || fail_memory(err))
        code = find_or_compile(backend, &request, origin, err);
    buffer_free(&request);
    if (!code)
        return NULL;
    program->code = code;
    program->kernels = code->kernels;
    return program;
}

void backend_release(struct backend *backend, struct program *program) {
    if (program && program->code)
        code_release(&backend->loaded, program->code);
}

bool backend_explain(struct backend *backend, struct graph *graph, int threads,
                     enum backend_listing listing, struct buffer *out, struct kiln_error *err) {
    struct prepared prepared;
    if (!prepare(backend, graph, threads, &prepared, err))
        return false;
    if (listing == LIST_SCHEDULE) {
        buffer_printf(out, "target: %s (%s)\n", backend->cpu,
                      level_name((enum level)backend->target.level));
        explain_program(&prepared.schedule, &prepared.linked, out);
        return !out->failed || fail_memory(err);
    }
    struct buffer request = write_request(
        backend, listing == LIST_LLVM ? REQUEST_LLVM : REQUEST_ASSEMBLY, &prepared.lowering);
    pthread_mutex_lock(&backend->compiling);
    bool ok = child_ask(&request, out, err);
    pthread_mutex_unlock(&backend->compiling);
    buffer_free(&request);
    return ok;
}
