#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/file.h"
#include "runtime/base/util.h"
#include "runtime/plan/pool.h"
#include "runtime/plan/quota.h"
#include "runtime/plan/seating.h"
#include "runtime/plan/spread.h"

enum { MAX_TILES = 64, MAX_SEATS = 8 };

/* A task that checks the pool's promises as it runs, and calls a hook in each tile. */
struct probe {
    struct pool_task task;
    struct pool *pool;
    int phases, tiles, phase;
    int runs[MAX_TILES]; /* not atomic, so that ThreadSanitizer checks the order of phases */
    int seat_of[MAX_TILES];
    atomic_int in_seat[MAX_SEATS], faults, tiles_run;
    void (*hook)(struct probe *probe, int tile);
    sem_t done, entered, gate;
    pthread_t caller;
    struct probe *other;
    int seen_of_other[MAX_TILES];
};

static atomic_int running; /* tiles, over all tasks */

static int probe_next_phase(struct pool_task *task) {
    struct probe *probe = CONTAINER_OF(task, struct probe, task);
    for (int tile = 0; tile < probe->tiles; tile++)
        probe->faults += probe->runs[tile] != probe->phase;
    if (probe->phase == probe->phases)
        return 0;
    probe->phase++;
    return probe->tiles;
}

static void probe_run_tile(struct pool_task *task, int tile, int seat) {
    struct probe *probe = CONTAINER_OF(task, struct probe, task);
    int threads = pool_threads(probe->pool);
    probe->faults += seat >= threads || probe->in_seat[seat]++ != 0;
    probe->faults += ++running > threads;
    probe->runs[tile]++;
    probe->seat_of[tile] = seat;
    if (probe->other)
        probe->seen_of_other[tile] = probe->other->tiles_run;
    if (probe->hook)
        probe->hook(probe, tile);
    probe->tiles_run++;
    running--;
    probe->in_seat[seat]--;
}

static void probe_done(struct pool_task *task) {
    sem_post(&CONTAINER_OF(task, struct probe, task)->done);
}

static void probe_init(struct probe *probe, struct pool *pool, int phases, int tiles) {
    *probe = (struct probe){
        .task = { .next_phase = probe_next_phase, .run_tile = probe_run_tile, .done = probe_done },
        .pool = pool,
        .phases = phases,
        .tiles = tiles,
    };
    sem_init(&probe->done, 0, 0);
    sem_init(&probe->entered, 0, 0);
    sem_init(&probe->gate, 0, 0);
    struct kiln_error err;
    assert_true(pool_task_init(pool, &probe->task, &err));
}

static void probe_check_and_release(struct probe *probe) {
    assert_int_equal(probe->faults, 0);
    assert_int_equal(probe->phase, probe->phases);
    pool_task_release(&probe->task);
}

static struct pool *new_pool(int threads) {
    struct kiln_error err;
    struct pool *pool = pool_new(threads, &err);
    assert_non_null(pool);
    return pool;
}

static void hold_first_tile(struct probe *probe, int tile) {
    if (tile == 0) {
        sem_post(&probe->entered);
        sem_wait(&probe->gate);
    }
}

static void *run_probe(void *argument) {
    struct probe *probe = argument;
    pool_run(probe->pool, &probe->task);
    sem_post(&probe->done);
    return NULL;
}

static void nap_now_and_then(struct probe *probe, int tile) {
    if ((tile + probe->phase) % 23 == 0)
        usleep(30);
}

static void *repeat_probe(void *argument) {
    struct probe *probe = argument;
    for (int round = 0; round < 40; round++) {
        probe->phase = 0;
        memset(probe->runs, 0, sizeof probe->runs);
        if ((round + probe->tiles) % 2)
            run_probe(probe);
        else
            pool_submit(probe->pool, &probe->task);
        sem_wait(&probe->done);
        probe->faults += probe->phase != probe->phases;
    }
    return NULL;
}

static void every_tile_runs_once_among_many_tasks(void **state) {
    (void)state;
    static const int tiles[] = { 1, 2, 3, 7, 16, 33, 64, 5 };
    for (int threads = 1; threads <= MAX_SEATS; threads *= 2) {
        struct pool *pool = new_pool(threads);
        struct probe probes[COUNT_OF(tiles)];
        for (size_t i = 0; i < COUNT_OF(tiles); i++) {
            probe_init(&probes[i], pool, (int)(i + 1) % 4, tiles[i]);
            probes[i].task.priority = i % 3 ? POOL_LIVE : POOL_BATCH;
            probes[i].hook = nap_now_and_then;
            pthread_create(&probes[i].caller, NULL, repeat_probe, &probes[i]);
        }
        for (size_t i = 0; i < COUNT_OF(tiles); i++) {
            pthread_join(probes[i].caller, NULL);
            probe_check_and_release(&probes[i]);
        }
        pool_free(pool);
    }
}

static void expect_caller_in_order(struct probe *probe, int tile) {
    probe->faults += !pthread_equal(pthread_self(), probe->caller);
    probe->faults += tile != probe->tiles_run % probe->tiles;
    usleep(50);
}

static void one_thread_runs_on_the_caller(void **state) {
    (void)state;
    struct pool *pool = new_pool(1);
    struct probe probe;
    probe_init(&probe, pool, 3, 20);
    probe.hook = expect_caller_in_order;
    probe.caller = pthread_self();
    int64_t before = monotonic_ns();
    pool_run(pool, &probe.task);
    assert_in_range(probe.task.started_ns, before, monotonic_ns());
    probe_check_and_release(&probe);
    pool_free(pool);
}

static void hold_first_tile_until_the_rest_ran(struct probe *probe, int tile) {
    if (probe->seat_of[tile] != 0 && probe->tiles_run == 0)
        probe->faults += tile != probe->tiles / 2;
    while (tile == 0 && probe->tiles_run < probe->tiles - 1)
        usleep(100);
}

static void an_idle_thread_steals_from_the_back(void **state) {
    (void)state;
    struct pool *pool = new_pool(2);
    struct probe probe;
    probe_init(&probe, pool, 1, MAX_TILES);
    probe.hook = hold_first_tile_until_the_rest_ran;
    pool_run(pool, &probe.task);
    for (int tile = 0; tile < MAX_TILES; tile++)
        assert_int_equal(probe.seat_of[tile], tile != 0);
    probe_check_and_release(&probe);
    pool_free(pool);
}

static void live_work_takes_over_at_the_next_tile(void **state) {
    (void)state;
    for (int batch_has_caller = 0; batch_has_caller < 2; batch_has_caller++) {
        struct pool *pool = new_pool(1);
        struct probe batch, live;
        probe_init(&batch, pool, 1, 8);
        probe_init(&live, pool, 1, 8);
        batch.task.priority = POOL_BATCH;
        batch.hook = hold_first_tile;
        batch.other = &live;
        if (batch_has_caller)
            pthread_create(&batch.caller, NULL, run_probe, &batch);
        else
            pool_submit(pool, &batch.task);
        sem_wait(&batch.entered);
        pool_submit(pool, &live.task);
        sem_post(&batch.gate);
        sem_wait(&batch.done);
        sem_wait(&live.done);
        if (batch_has_caller)
            pthread_join(batch.caller, NULL);
        assert_int_equal(batch.seen_of_other[1], live.tiles);
        probe_check_and_release(&batch);
        probe_check_and_release(&live);
        pool_free(pool);
    }
}

static void outlast_a_turn(struct probe *probe, int tile) {
    hold_first_tile(probe, tile);
    usleep(2000);
}

/* The first watches the second, and neither starts before both are queued. */
static void run_together(struct pool *pool, struct probe probes[2]) {
    probes[0].other = &probes[1];
    for (int i = 0; i < 2; i++)
        pool_submit(pool, &probes[i].task);
    for (int i = 0; i < 2; i++)
        sem_post(&probes[i].gate);
    for (int i = 0; i < 2; i++)
        sem_wait(&probes[i].done);
}

static void tasks_of_one_priority_take_turns(void **state) {
    (void)state;
    struct pool *pool = new_pool(1);
    struct probe probes[2];
    for (int i = 0; i < 2; i++) {
        probe_init(&probes[i], pool, 1, 6);
        probes[i].hook = outlast_a_turn;
    }
    run_together(pool, probes);
    for (int tile = 0; tile < 6; tile++)
        assert_int_equal(probes[0].seen_of_other[tile], tile);
    for (int i = 0; i < 2; i++)
        probe_check_and_release(&probes[i]);
    pool_free(pool);
}

static void pass_a_turn(struct probe *probe, int tile) {
    hold_first_tile(probe, tile);
    for (int64_t end = monotonic_ns() + 1100000; monotonic_ns() < end;)
        continue;
}

static void probe_again(struct probe *probe) {
    probe->phase = probe->tiles_run = 0;
    memset(probe->runs, 0, sizeof probe->runs);
}

/* Runs each alone, then both. Returns how many of the second's tiles ran before the first's last.
 */
static int tiles_that_cut_in(int first_tiles, int second_tiles) {
    struct pool *pool = new_pool(1);
    struct probe probes[2];
    for (int i = 0; i < 2; i++) {
        probe_init(&probes[i], pool, 1, i ? second_tiles : first_tiles);
        probes[i].hook = pass_a_turn;
        sem_post(&probes[i].gate);
        pool_run(pool, &probes[i].task);
        probe_again(&probes[i]);
    }
    run_together(pool, probes);
    for (int i = 0; i < 2; i++)
        probe_check_and_release(&probes[i]);
    pool_free(pool);
    return probes[0].seen_of_other[first_tiles - 1];
}

static void short_tasks_of_one_size_run_in_order(void **state) {
    (void)state;
    int tries = 200; /* a task that the machine holds up no longer counts as short */
    while (tiles_that_cut_in(3, 3) != 0 && --tries > 0)
        continue;
    assert_true(tries > 0);
    assert_true(tiles_that_cut_in(12, 12) > 0);
    assert_true(tiles_that_cut_in(3, 12) > 0);
}

static void nap_on_caller(struct probe *probe, int tile) {
    probe->faults += !pthread_equal(pthread_self(), probe->caller);
    nap_now_and_then(probe, tile);
}

static void a_serial_task_stays_on_its_caller(void **state) {
    (void)state;
    struct pool *pool = new_pool(4);
    struct probe probe;
    probe_init(&probe, pool, 3, MAX_TILES);
    probe.task.serial = true;
    probe.caller = pthread_self();
    probe.hook = nap_on_caller;
    pool_run(pool, &probe.task);
    probe_check_and_release(&probe);
    pool_free(pool);
}

static void *spin_until_moved(void *argument) {
    while (!atomic_load((atomic_bool *)argument))
        sched_yield();
    return NULL;
}

static void moving_a_worker_leaves_its_affinity_mask(void **state) {
    (void)state;
    cpu_set_t before, after;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    atomic_bool moved = false;
    struct whereabouts late = { .cpu = NO_CPU, .woken_ns = monotonic_ns() };
    struct spread spread = { .workers = &late, .count = 1, .caller_cpu = NO_CPU };
    assert_int_equal(pthread_create(&late.thread, NULL, spin_until_moved, &moved), 0);
    spread_out(&spread, NULL, late.woken_ns + SPREAD_AFTER_NS - 1);
    assert_true(late.woken_ns != 0);
    spread_out(&spread, NULL, late.woken_ns + SPREAD_AFTER_NS);
    assert_true(late.woken_ns == 0);
    assert_int_equal(pthread_getaffinity_np(late.thread, sizeof after, &after), 0);
    moved = true;
    pthread_join(late.thread, NULL);
    assert_true(CPU_EQUAL(&before, &after));
}

static void status_shows_a_stuck_tile(void **state) {
    (void)state;
    struct pool *pool = new_pool(1);
    struct probe stuck, behind;
    probe_init(&stuck, pool, 1, 1);
    probe_init(&behind, pool, 1, 1);
    stuck.hook = hold_first_tile;
    pool_submit(pool, &stuck.task);
    sem_wait(&stuck.entered);
    pool_submit(pool, &behind.task);
    usleep(5000);
    struct pool_status status = pool_status(pool);
    assert_int_equal(status.busy, 1);
    assert_int_equal(status.waiting_tasks, 1);
    assert_true(status.longest_tile_ns >= 5000000);
    sem_post(&stuck.gate);
    sem_wait(&stuck.done);
    sem_wait(&behind.done);
    status = pool_status(pool);
    assert_int_equal(status.busy + status.waiting_tasks + status.longest_tile_ns, 0);
    probe_check_and_release(&stuck);
    probe_check_and_release(&behind);
    pool_free(pool);
}

static void expect_blocked_signals(struct probe *probe, int tile) {
    (void)tile;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    probe->faults += !sigismember(&mask, SIGTERM) || !sigismember(&mask, SIGCHLD);
}

static void workers_block_signals_and_sleep_when_idle(void **state) {
    (void)state;
    struct pool *pool = new_pool(4);
    struct probe probe;
    probe_init(&probe, pool, 2, MAX_TILES);
    probe.hook = expect_blocked_signals;
    pool_submit(pool, &probe.task);
    sem_wait(&probe.done);
    clock_t before = clock();
    usleep(100000);
    assert_true(clock() - before < CLOCKS_PER_SEC / 50);
    probe_check_and_release(&probe);
    pool_free(pool);
}

static void tasks_are_cold_once_they_overflow_the_cache(void **state) {
    (void)state;
    struct pool *pool = new_pool(1);
    pool_set_cache_bytes(pool, 250);
    struct probe probes[3];
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        probe_init(&probes[i], pool, 1, 1);
        probes[i].task.frame_bytes = 100;
        pool_run(pool, &probes[i].task);
        assert_false(probes[i].task.is_cold); /* one at a time, they fit */
        probes[i].phases++;
    }
    probes[0].hook = hold_first_tile;
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        pool_submit(pool, &probes[i].task);
        assert_int_equal(probes[i].task.is_cold, i == 2);
    }
    sem_post(&probes[0].gate);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        sem_wait(&probes[i].done);

    probes[1].phases++;
    usleep(COLD_NS / 1000);
    pool_run(pool, &probes[1].task);
    assert_false(probes[1].task.is_cold);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        probe_check_and_release(&probes[i]);
    pool_free(pool);
}

static void size_follows_the_affinity_mask(void **state) {
    (void)state;
    cpu_set_t before, one;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    struct pool *pool = new_pool(0);
    sched_setaffinity(0, sizeof before, &before);
    assert_int_equal(pool_threads(pool), 1);
    pool_free(pool);

    struct kiln_error err;
    assert_null(pool_new(POOL_MAX_THREADS + 1, &err));
    assert_non_null(strstr(err.text, "257"));
}

static void quota_is_the_tightest_of_the_ancestors(void **state) {
    (void)state;
    static const char *const folders[] = { "a", "a/b", "cpu", "memory" };
    static const char *const files[][2] = {
        { "a/cpu.max", "250000 100000\n" },
        { "a/b/cpu.max", "max 100000\n" },
        { "cpu/cpu.cfs_quota_us", "50000\n" },
        { "cpu/cpu.cfs_period_us", "100000\n" },
        { "a/memory.max", "8589934592\n" },
        { "a/b/memory.max", "max\n" },
        { "memory/memory.limit_in_bytes", "4096\n" },
        { "v2", "0::/a/b\n" },
        { "v1", "4:memory:/docker/123\n3:cpuset:/a\n2:cpu,cpuacct:/docker/123\n" },
        { "free", "3:cpuset:/\nnonsense\n0::/\n" },
    };
    char root[] = "/tmp/kiln-cgroup-XXXXXX", before[PATH_MAX];
    assert_true(mkdtemp(root) && getcwd(before, sizeof before) && chdir(root) == 0);
    struct kiln_error err;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        assert_true(folder_create(folders[i], 0700, &err));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_true(file_replace(files[i][0], files[i][1], strlen(files[i][1]), 0600, &err));

    assert_int_equal(cpus_in_quota("v2", root), 3);
    assert_int_equal(cpus_in_quota("v1", root), 1);
    assert_int_equal(cpus_in_quota("free", root), INT_MAX);
    assert_int_equal(cpus_in_quota("missing", root), INT_MAX);
    assert_int_equal(memory_in_quota("v2", root), INT64_C(8) << 30);
    assert_int_equal(memory_in_quota("v1", root), 4096);
    assert_int_equal(memory_in_quota("free", root), INT64_MAX);

    for (size_t i = 0; i < COUNT_OF(files); i++)
        remove(files[i][0]);
    for (size_t i = COUNT_OF(folders); i-- > 0;)
        remove(folders[i]);
    assert_true(chdir(before) == 0 && remove(root) == 0);
}

int main(void) {
    alarm(300); /* a lost wake-up would otherwise hang the suite */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tile_runs_once_among_many_tasks),
        cmocka_unit_test(one_thread_runs_on_the_caller),
        cmocka_unit_test(an_idle_thread_steals_from_the_back),
        cmocka_unit_test(live_work_takes_over_at_the_next_tile),
        cmocka_unit_test(tasks_of_one_priority_take_turns),
        cmocka_unit_test(short_tasks_of_one_size_run_in_order),
        cmocka_unit_test(a_serial_task_stays_on_its_caller),
        cmocka_unit_test(moving_a_worker_leaves_its_affinity_mask),
        cmocka_unit_test(status_shows_a_stuck_tile),
        cmocka_unit_test(workers_block_signals_and_sleep_when_idle),
        cmocka_unit_test(tasks_are_cold_once_they_overflow_the_cache),
        cmocka_unit_test(size_follows_the_affinity_mask),
        cmocka_unit_test(quota_is_the_tightest_of_the_ancestors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
