/* The pool's threads; seating.c chooses their work. A thread in a seat runs the tiles of that
 * seat's range with no lock. It gets up when the range is empty, its task's turn is over, or live
 * work waits for a batch task's seat; every choice is then made under the pool's lock.
 *
 * The caller of pool_run is handed a seat, because it has to wake anyway. A worker is only told to
 * look for one, so that a frame never waits for a worker that is slow to wake. */
#include "runtime/plan/pool.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/idle.h"
#include "runtime/base/util.h"
#include "runtime/plan/quota.h"
#include "runtime/plan/seating.h"
#include "runtime/plan/spread.h"

enum {
    SPIN_NS = 100000,  /* waking a thread takes about half of this */
    EAGER_NS = 250000, /* time for a client to take a result and send its next frame */
    CROWDED_NS = 50000000,
    LOCK_TRIES = 100,
};

struct worker {
    struct pool *pool;
    struct whereabouts *whereabouts;
    sem_t wake;
    struct worker *next; /* among those that sleep, or those to be woken */
};

struct pool {
    /* Read between tiles, so it has a cache line to itself. */
    _Alignas(CACHE_LINE) atomic_bool live_waits;
    _Alignas(CACHE_LINE) atomic_uint worker_news;
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct seating seating;
    int spinning, waking; /* idle workers */
    struct worker *sleeping, *to_wake;
    int64_t crowded_until_ns; /* no task is eager before */
    bool stopping, has_several_cpus;
    struct worker workers[POOL_MAX_THREADS];
    _Alignas(CACHE_LINE) struct spread spread;
    struct whereabouts whereabouts[POOL_MAX_THREADS];
};

/* Waiting */

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void yield(void) {
    sched_yield();
}

/* The lock is held for far less time than a sleep takes. */
static void lock(struct pool *pool) {
    for (int i = 0; i < LOCK_TRIES; i++) {
        if (pthread_mutex_trylock(&pool->lock) == 0)
            return;
        relax();
    }
    pthread_mutex_lock(&pool->lock);
}

/* Workers are woken only now, since one may take this CPU at once, and it needs the lock. */
static void unlock(struct pool *pool) {
    struct worker *worker = pool->to_wake;
    pool->to_wake = NULL;
    pthread_mutex_unlock(&pool->lock);
    for (struct worker *next; worker; worker = next) {
        next = worker->next;
        atomic_store(&worker->whereabouts->woken_ns, monotonic_ns());
        sem_post(&worker->wake);
    }
}

static void wake_worker(struct pool *pool) {
    struct worker *worker = pool->sleeping;
    pool->sleeping = worker->next;
    worker->next = pool->to_wake;
    pool->to_wake = worker;
    pool->waking++;
}

/* Lets go of the lock until the counter changes, or the deadline. */
static void spin(struct pool *pool, atomic_uint *news, int64_t deadline, void (*pause)(void)) {
    unsigned seen = atomic_load(news);
    unlock(pool);
    while (atomic_load(news) == seen && monotonic_ns() < deadline)
        pause();
    lock(pool);
}

static void tell_caller(struct pool_claims *claims) {
    claims->caller_waits = false;
    atomic_fetch_add(&claims->caller_news, 1);
    pthread_cond_signal(&claims->caller_wake);
}

/* Filling seats; under the lock */

/* Returns the task that a worker should take next, if any. */
static struct pool_claims *seat_callers(struct pool *pool) {
    struct pool_claims *claims;
    while ((claims = seating_neediest(&pool->seating)) && claims->caller_waits) {
        claims->caller_seat = seating_sit_down(&pool->seating, claims);
        tell_caller(claims);
    }
    return claims;
}

/* Fills the free seats. Called after each change, before the lock is let go. */
static void dispatch(struct pool *pool) {
    if (seat_callers(pool)) {
        atomic_fetch_add(&pool->worker_news, 1);
        int wanted = seating_wanted(&pool->seating) - pool->spinning;
        while (pool->waking < wanted && pool->sleeping)
            wake_worker(pool);
    }
    bool live_waits = seating_live_waits(&pool->seating);
    if (live_waits != atomic_load(&pool->live_waits))
        atomic_store(&pool->live_waits, live_waits);
}

/* Running */

static void run_tiles(struct pool *pool, struct pool_claims *claims, struct pool_seat *seat,
                      struct whereabouts *self) {
    struct pool_task *task = claims->task;
    bool has_spread = pool->seating.threads == 1;
    for (int tile = seat->first_tile; tile != NO_TILE; tile = seating_next_tile(seat)) {
        task->run_tile(task, tile, (int)(seat - claims->seats));
        int64_t now = monotonic_ns();
        atomic_store_explicit(&seat->tile_started_ns, now, memory_order_relaxed);
        if (!has_spread && now - seat->taken_ns >= SPREAD_AFTER_NS) {
            spread_out(&pool->spread, self, now);
            has_spread = true;
        }
        if (now >= seat->turn_ends_ns ||
            (task->priority == POOL_BATCH && atomic_load(&pool->live_waits)))
            return;
    }
}

/* Uses a seat and leaves it. Takes and returns with the lock held, but does its work without.
 * `self` is NULL for a caller. */
static void work(struct pool *pool, struct pool_claims *claims, struct pool_seat *seat,
                 struct whereabouts *self) {
    if (seat->first_tile != NO_TILE) {
        unlock(pool);
        run_tiles(pool, claims, seat, self);
        lock(pool);
    }
    if (seating_ends_phase(&pool->seating, claims)) {
        unlock(pool);
        int tiles = claims->task->next_phase(claims->task);
        lock(pool);
        seating_begin_phase(claims, seat, tiles);
    }
    seating_get_up(&pool->seating, claims, seat);
}

static void finish(struct pool *pool, struct pool_claims *claims) {
    if (claims->has_caller) {
        tell_caller(claims);
        return;
    }
    struct pool_task *task = claims->task;
    dispatch(pool);
    unlock(pool);
    task->done(task);
    lock(pool);
}

static void sleep_until_wanted(struct pool *pool, struct worker *worker) {
    worker->next = pool->sleeping;
    pool->sleeping = worker;
    atomic_store(&worker->whereabouts->cpu, NO_CPU);
    unlock(pool);
    while (sem_wait(&worker->wake) != 0)
        continue;
    atomic_store(&worker->whereabouts->woken_ns, 0);
    atomic_store(&worker->whereabouts->cpu, sched_getcpu());
    lock(pool);
    pool->waking--;
}

/* How long a worker that leaves the task spins: the next phase usually comes soon, and so does the
 * next frame of a stream that has kept it waiting little. After any other submitted frame, whoever
 * hears that it is done needs this core. */
static int64_t patience_ns(const struct pool *pool, const struct pool_claims *claims) {
    if (claims->is_eager)
        return EAGER_NS;
    return pool->seating.threads == 1 || (claims->finished && !claims->has_caller) ? 0 : SPIN_NS;
}

/* An eager stream's client needs this core meanwhile, so the worker offers it. If some other
 * program takes it for a whole turn, sleeping is better: a thread that wakes goes first. */
static void await_news(struct pool *pool, int64_t deadline, bool yields) {
    pool->spinning++;
    spin(pool, &pool->worker_news, deadline, yields ? yield : relax);
    pool->spinning--;
    if (yields && monotonic_ns() > deadline + TURN_NS)
        pool->crowded_until_ns = monotonic_ns() + CROWDED_NS;
}

static void *worker_main(void *argument) {
    struct worker *worker = argument;
    struct pool *pool = worker->pool;
    pthread_setname_np(pthread_self(), "kiln-tiles");
    int64_t spin_until_ns = 0;
    bool yields = false;
    lock(pool);
    while (!pool->stopping) {
        struct pool_claims *claims = seat_callers(pool);
        struct pool_seat *seat = claims ? seating_sit_down(&pool->seating, claims) : NULL;
        dispatch(pool);
        if (seat) {
            work(pool, claims, seat, worker->whereabouts);
            int64_t patience = patience_ns(pool, claims);
            yields = claims->is_eager;
            if (claims->finished)
                finish(pool, claims);
            spin_until_ns = monotonic_ns() + patience;
        } else if (pool->seating.seats_taken + pool->spinning < pool->seating.threads &&
                   monotonic_ns() < spin_until_ns) {
            await_news(pool, spin_until_ns, yields);
        } else {
            sleep_until_wanted(pool, worker);
        }
    }
    unlock(pool);
    return NULL;
}

static void enqueue(struct pool *pool, struct pool_task *task, bool has_caller) {
    struct pool_claims *claims = task->claims;
    claims->has_caller = claims->caller_waits = has_caller;
    int64_t now = has_caller || !pool->has_several_cpus ? 0 : monotonic_ns();
    claims->is_eager = now > pool->crowded_until_ns && now - claims->ended_ns < 2 * EAGER_NS;
    seating_join(&pool->seating, task);
    dispatch(pool);
}

void pool_submit(struct pool *pool, struct pool_task *task) {
    lock(pool);
    enqueue(pool, task, false);
    unlock(pool);
}

/* Such a caller can be off its core for long, so it must not hold a seat or the lock. Nor should
 * the workers help: the kernel would let them keep a camera's threads waiting. */
static bool run_if_caller_is_idle(struct pool_task *task) {
    if (task->priority != POOL_BATCH || !idle_has_begun())
        return false;
    task->started_ns = monotonic_ns();
    task->is_cold = false;
    for (int tiles; (tiles = task->next_phase(task)) > 0;)
        for (int tile = 0; tile < tiles; tile++) {
            task->run_tile(task, tile, 0);
            idle_give_way();
        }
    return true;
}

static void await_seat(struct pool *pool, struct pool_claims *claims) {
    if (claims->caller_waits && pool->seating.seats_taken < pool->seating.threads)
        spin(pool, &claims->caller_news, monotonic_ns() + SPIN_NS, relax);
    while (claims->caller_waits) {
        atomic_store(&pool->spread.caller_cpu, NO_CPU);
        if (pool->to_wake) {
            unlock(pool);
            lock(pool);
        } else {
            pthread_cond_wait(&claims->caller_wake, &pool->lock);
        }
    }
}

void pool_run(struct pool *pool, struct pool_task *task) {
    if (run_if_caller_is_idle(task))
        return;
    struct pool_claims *claims = task->claims;
    lock(pool);
    enqueue(pool, task, true);
    while (!claims->finished) {
        await_seat(pool, claims);
        if (claims->finished)
            break;
        atomic_store(&pool->spread.caller_cpu, sched_getcpu());
        work(pool, claims, claims->caller_seat, NULL);
        claims->caller_waits = !claims->finished;
        dispatch(pool);
    }
    atomic_store(&pool->spread.caller_cpu, NO_CPU);
    unlock(pool);
}

/* Lifetimes */

static void *allocate_lines(size_t size) {
    size = round_up(size, CACHE_LINE);
    void *memory = aligned_alloc(CACHE_LINE, size);
    return memory ? memset(memory, 0, size) : NULL;
}

/* Workers inherit the mask. Only their own faults reach them, which cannot be put off anyway. */
static int start_workers(struct pool *pool) {
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL };
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int status = 0;
    while (status == 0 && pool->spread.count < pool->seating.threads) {
        struct worker *worker = &pool->workers[pool->spread.count];
        worker->pool = pool;
        worker->whereabouts = &pool->whereabouts[pool->spread.count];
        atomic_init(&worker->whereabouts->cpu, NO_CPU);
        sem_init(&worker->wake, 0, 0);
        status = pthread_create(&worker->whereabouts->thread, NULL, worker_main, worker);
        pool->spread.count += status == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

struct pool *pool_new(int threads, struct kiln_error *err) {
    if (threads < 0 || threads > POOL_MAX_THREADS) {
        error_set(err, KILN_E_USAGE, "threads must be from 1 to %d, or 0 for one a CPU, not %d",
                  POOL_MAX_THREADS, threads);
        return NULL;
    }
    struct pool *pool = allocate_lines(sizeof *pool);
    if (!pool) {
        (void)fail_memory(err);
        return NULL;
    }
    int cpus = cpus_available();
    /* Maps, tables and other programs take the rest of the cache. */
    seating_init(&pool->seating, threads ? threads : MIN(cpus, POOL_MAX_THREADS),
                 cache_available() / 2);
    pool->has_several_cpus = cpus > 1;
    pthread_mutex_init(&pool->lock, NULL);
    pool->spread.workers = pool->whereabouts;
    atomic_init(&pool->spread.caller_cpu, NO_CPU);
    int status = start_workers(pool);
    if (status != 0) {
        errno = status;
        error_set_errno(err, "cannot start %d threads", pool->seating.threads);
        pool_free(pool);
        return NULL;
    }
    return pool;
}

void pool_free(struct pool *pool) {
    if (!pool)
        return;
    lock(pool);
    pool->stopping = true;
    while (pool->sleeping)
        wake_worker(pool);
    unlock(pool);
    for (int i = 0; i < pool->spread.count; i++) {
        pthread_join(pool->whereabouts[i].thread, NULL);
        sem_destroy(&pool->workers[i].wake);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void pool_set_cache_bytes(struct pool *pool, size_t bytes) {
    lock(pool);
    pool->seating.cache_bytes = bytes;
    pool->seating.cold_until_ns = 0;
    unlock(pool);
}

int pool_threads(const struct pool *pool) {
    return pool->seating.threads;
}

bool pool_task_init(struct pool *pool, struct pool_task *task, struct kiln_error *err) {
    task->claims = allocate_lines(sizeof *task->claims +
                                  (size_t)pool->seating.threads * sizeof(struct pool_seat));
    if (!task->claims)
        return fail_memory(err);
    pthread_cond_init(&task->claims->caller_wake, NULL);
    return true;
}

void pool_task_release(struct pool_task *task) {
    if (task->claims)
        pthread_cond_destroy(&task->claims->caller_wake);
    free(task->claims);
    task->claims = NULL;
}

struct pool_status pool_status(struct pool *pool) {
    lock(pool);
    struct pool_status status = seating_status(&pool->seating);
    unlock(pool);
    return status;
}
