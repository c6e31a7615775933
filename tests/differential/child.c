/* Each trial has a process of its own, so that a crash is one more result, and can be shrunk. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/differential/fence.h"
#include "tests/differential/trial.h"

enum { HANG_SECONDS = 300 };

struct child child_start(const struct trial *trial) {
    int ends[2];
    fflush(NULL);
    if (pipe2(ends, O_CLOEXEC) != 0)
        err(1, "pipe");
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        alarm(HANG_SECONDS);
        fence_allocations();
        struct outcome outcome = trial_compare(trial);
        exit(write(ends[1], &outcome, sizeof outcome) == sizeof outcome ? 0 : 1);
    }
    close(ends[1]);
    return (struct child){ pid, ends[0] };
}

struct outcome child_finish(struct child child) {
    struct outcome outcome = { 0 };
    bool answered = read(child.pipe, &outcome, sizeof outcome) == sizeof outcome;
    int status;
    close(child.pipe);
    if (waitpid(child.pid, &status, 0) < 0)
        err(1, "waitpid");
    if (answered && status == 0)
        return outcome;
    outcome.verdict = VERDICT_FAULT;
    if (WIFSIGNALED(status))
        error_set(&outcome.why, KILN_E_SYSTEM, "the trial ended with: %s",
                  strsignal(WTERMSIG(status)));
    else
        error_set(&outcome.why, KILN_E_SYSTEM, "the trial exited with status %d",
                  WEXITSTATUS(status));
    return outcome;
}

static struct trial without_part(const struct trial *trial, uint64_t part) {
    struct trial smaller = { .arena = trial->arena,
                             .seed = trial->seed,
                             .only_operators = trial->only_operators,
                             .cpu = trial->cpu };
    struct parts *pruned = &smaller.pruned;
    for (int i = 0; i < trial->pruned.count; i++)
        ARENA_PUSH(trial->arena, pruned->seeds, pruned->count, trial->pruned.seeds[i]);
    ARENA_PUSH(trial->arena, pruned->seeds, pruned->count, part);
    trial_generate(&smaller);
    return smaller;
}

static bool is_smaller(const struct trial *a, const struct trial *b) {
    return strlen(a->spec) < strlen(b->spec) || a->size_count < b->size_count ||
           a->threads < b->threads;
}

/* Parts come before their own parts, so the large ones go first. */
void trial_shrink(struct trial *trial, struct outcome *outcome, int seconds) {
    int64_t deadline = monotonic_ns() + (int64_t)seconds * 1000000000;
    for (int i = 0; i < trial->parts.count && monotonic_ns() < deadline; i++) {
        struct trial smaller = without_part(trial, trial->parts.seeds[i]);
        if (!is_smaller(&smaller, trial))
            continue;
        struct outcome result = child_finish(child_start(&smaller));
        if (result.verdict == VERDICT_FAULT) {
            *trial = smaller;
            *outcome = result;
            i--;
        }
    }
}
