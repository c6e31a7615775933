#include "compiler/backend/target.h"

#include <stdio.h>
#include <string.h>

#include "compiler/backend/child.h"

static const struct {
    const char *cpu, *instructions;
} levels[] = {
    [LEVEL_SSE42] = { "x86-64-v2", "SSE4.2" },
    [LEVEL_AVX2] = { "x86-64-v3", "AVX2" },
    [LEVEL_AVX512] = { "x86-64-v4", "AVX-512" },
    [LEVEL_VBMI] = { "x86-64-v4+vbmi", "AVX-512 VBMI" },
    [LEVEL_NEON] = { "aarch64", "NEON" },
};

const char *level_name(enum level level) {
    return levels[level].instructions;
}

#if defined(__x86_64__)
#include <cpuid.h>

/* These count an extension only when the kernel also saves its registers. */
static bool host_target(struct target *target) {
    unsigned model = 0, unused = 0, vendor[3] = { 0 };
    __get_cpuid(0, &unused, &vendor[0], &vendor[2], &vendor[1]);
    __get_cpuid(1, &model, &unused, &unused, &unused);
    *target = (struct target){ .level = LEVEL_SSE42, .tune = "native" };
    memcpy(target->host, vendor, sizeof vendor);
    memcpy(target->host + sizeof vendor, &model, sizeof model);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        target->level = LEVEL_AVX2;
    if (target->level == LEVEL_AVX2 && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512cd"))
        target->level = __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vnni")
                            ? LEVEL_VBMI
                            : LEVEL_AVX512;
    return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
}
#elif defined(__aarch64__)
static bool host_target(struct target *target) {
    *target = (struct target){ .level = LEVEL_NEON, .tune = "generic" };
    return true;
}
#else
#error "Kiln runs on x86-64 and aarch64"
#endif

static bool ask_level(const char *name, struct target *target, struct kiln_error *err) {
    struct buffer request = { 0 }, reply = { 0 };
    snprintf(target->tune, sizeof target->tune, "%s", name);
    request_begin(&request, REQUEST_LEVEL, target, 0);
    bool ok = child_ask(&request, &reply, err);
    if (ok && (reply.size != 1 || (uint8_t)reply.data[0] > LEVEL_NEON))
        ok = fail(err, KILN_E_USAGE,
                  "'%s' is not a CPU with SSE4.2 or NEON that LLVM knows; try native, x86-64-v2, "
                  "x86-64-v3, x86-64-v4, x86-64-v4+vbmi or aarch64",
                  name);
    if (ok)
        target->level = (uint8_t)reply.data[0];
    buffer_free(&request);
    buffer_free(&reply);
    return ok;
}

bool target_find(const char *name, struct target *target, struct kiln_error *err) {
    if (strcmp(name, "native") == 0)
        return host_target(target) || fail(err, KILN_E_SYSTEM, "Kiln needs a CPU with SSE4.2");
    *target = (struct target){ .tune = "generic" };
    for (target->level = 0; target->level <= LEVEL_NEON; target->level++)
        if (strcmp(name, levels[target->level].cpu) == 0)
            return true;
    *target = (struct target){ 0 };
    return ask_level(name, target, err);
}

bool target_check_runs(const char *name, const struct target *target, struct kiln_error *err) {
    struct target host;
    if (host_target(&host) &&
        (host.level == LEVEL_NEON ? target->level == LEVEL_NEON : target->level <= host.level))
        return true;
    return fail(
        err, KILN_E_USAGE,
        "this CPU cannot run code for %s, which needs %s; only `kiln compile` takes it here", name,
        level_name((enum level)target->level));
}
