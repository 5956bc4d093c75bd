/* The thread pool. Workers start on first use and are forgotten in a forked child.
 *
 * It serves one job at a time. A caller that finds it busy, as a task of the job itself does, runs its own job
 * alone: the cores are taken anyway, and results do not depend on how a job is split. For the same reason a
 * worker takes on the caller's floating-point mode, such as flush-to-zero, for each job. */
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include "cpus.inc"
#include "kernel.h"

enum {
  MAX_THREADS = 1024,
  TASKS_PER_THREAD = 8,
  MAX_SHARES = 64,
  LEAST_WORK_PER_THREAD = 15000, /* nanoseconds: about what waking a sleeping thread costs */
  SPIN = 100000,                 /* nanoseconds for which a thread looks for more before it sleeps */
};

typedef struct {
  ow_task *task;
  const void *context;
  const ow_loop *loops;
  int rank;
  int64_t pieces[OW_MAX_LOOPS], total;
  int code; /* atomic */
  fenv_t mode;
  void (*listen)(void); /* that of the caller's pack */
} pool_job;

/* Packs share the pool of the first one loaded, and so its code. */
typedef struct {
  void (*run)(pool_job *job, int helpers);
  int threads; /* atomic; 0 until it is first asked for */
} pool_handle;

static struct {
  pthread_mutex_t lock;
  pthread_cond_t posted, left;
  bool busy, hooked;
  pool_job *job;
  int started;
  int wanted, working; /* written under the lock, and read atomically by threads that spin */
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, false, false, NULL, 0, 0, 0};

/* What is left over goes with the last, so that no piece is shorter than a grain. */
static int64_t grains_of(ow_loop loop) { return ow_max_int64(loop.extent / loop.grain, 1); }

static ow_span piece_of(ow_loop loop, int64_t pieces, int64_t piece) {
  const int64_t each = grains_of(loop) / pieces, extra = grains_of(loop) % pieces;
  const int64_t first = (piece * each + ow_min_int64(piece, extra)) * loop.grain;
  return (ow_span){first, piece == pieces - 1 ? loop.extent - first : (each + (piece < extra)) * loop.grain};
}

static void run_task(pool_job *job, int64_t index) {
  if (__atomic_load_n(&job->code, __ATOMIC_RELAXED)) return;
  ow_span box[OW_MAX_LOOPS];
  for (int axis = job->rank; axis--; index /= job->pieces[axis])
    box[axis] = piece_of(job->loops[axis], job->pieces[axis], index % job->pieces[axis]);
  const int code = job->task(job->context, box);
  if (code) __atomic_store_n(&job->code, code, __ATOMIC_RELAXED);
}

/* Each thread starts on a run of tasks of its own, and then helps with the others. From one call to the next it
 * so has the same part of an array, which is still in its cache. */
static struct { _Alignas(64) int64_t next; int64_t end; } shares[MAX_SHARES];
static int share_count;

static void deal_tasks(const pool_job *job, int threads) {
  share_count = (int)ow_min_int64(threads, MAX_SHARES);
  for (int at = 0; at < share_count; at++) {
    const ow_span tasks = piece_of((ow_loop){job->total, 1}, share_count, at);
    shares[at].next = tasks.first, shares[at].end = tasks.first + tasks.count;
  }
}

static void take_tasks(pool_job *job, int seat) {
  for (int turn = 0; turn < share_count; turn++) {
    const int at = (seat + turn) % share_count;
    for (int64_t index; (index = __atomic_fetch_add(&shares[at].next, 1, __ATOMIC_RELAXED)) < shares[at].end;) run_task(job, index);
  }
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void spin_until(const int *counter, bool zero) {
  const int64_t end = nanoseconds() + SPIN;
  while ((__atomic_load_n(counter, __ATOMIC_RELAXED) == 0) != zero && nanoseconds() < end) sched_yield();
}

static void *work(void *seat) {
  for (;;) {
    spin_until(&pool.wanted, false);
    pthread_mutex_lock(&pool.lock);
    while (!pool.wanted) pthread_cond_wait(&pool.posted, &pool.lock);
    pool_job *job = pool.job;
    __atomic_fetch_sub(&pool.wanted, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&pool.working, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pool.lock);
    fesetenv(&job->mode);
    take_tasks(job, (int)(intptr_t)seat);
    pthread_mutex_lock(&pool.lock);
    if (__atomic_sub_fetch(&pool.working, 1, __ATOMIC_RELAXED) == 0) pthread_cond_signal(&pool.left);
    pthread_mutex_unlock(&pool.lock);
  }
  return NULL;
}

static void forget_workers(void) {
  pthread_mutex_init(&pool.lock, NULL);
  pthread_cond_init(&pool.posted, NULL);
  pthread_cond_init(&pool.left, NULL);
  pool.busy = false;
  pool.started = pool.wanted = pool.working = 0;
}

static void start_workers(int count) {
  if (!pool.hooked) pool.hooked = pthread_atfork(NULL, NULL, forget_workers) == 0;
  sigset_t all, before; /* Signals are for the program's own threads. */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  for (; pool.hooked && pool.started < count && pthread_create(&thread, NULL, work, (void *)(intptr_t)(pool.started + 1)) == 0; pool.started++)
    pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Under the lock. The caller goes on listening for Ctrl-C, on behalf of the workers. */
static void wait_for_workers(const pool_job *job) {
  while (pool.working) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_nsec += 50000000;
    end = (struct timespec){end.tv_sec + end.tv_nsec / 1000000000, end.tv_nsec % 1000000000};
    if (pthread_cond_timedwait(&pool.left, &pool.lock, &end) == 0) continue;
    pthread_mutex_unlock(&pool.lock);
    job->listen();
    pthread_mutex_lock(&pool.lock);
  }
}

static void run_job(pool_job *job, int helpers) {
  if (__atomic_exchange_n(&pool.busy, true, __ATOMIC_ACQUIRE)) {
    for (int64_t index = 0; index < job->total; index++) run_task(job, index);
    return;
  }
  if (pool.started < helpers) start_workers(helpers);
  fegetenv(&job->mode);
  deal_tasks(job, helpers + 1);
  pthread_mutex_lock(&pool.lock);
  pool.job = job;
  __atomic_store_n(&pool.wanted, helpers, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&pool.lock);
  for (int woken = 0; woken < helpers; woken++) pthread_cond_signal(&pool.posted);
  take_tasks(job, 0);
  pthread_mutex_lock(&pool.lock);
  __atomic_store_n(&pool.wanted, 0, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&pool.lock);
  spin_until(&pool.working, true);
  pthread_mutex_lock(&pool.lock);
  wait_for_workers(job);
  pthread_mutex_unlock(&pool.lock);
  __atomic_store_n(&pool.busy, false, __ATOMIC_RELEASE);
}

static pool_handle own_pool = {run_job, 0}, *used_pool = &own_pool;

void *ow_own_pool(void) { return &own_pool; }
void ow_use_pool(void *handle) { used_pool = handle; }

static int default_threads(void) {
  const char *setting = getenv("OPWRIGHT_NUM_THREADS");
  const long asked = setting ? strtol(setting, NULL, 10) : 0;
  return asked > 0 ? (int)ow_min_int64(asked, MAX_THREADS) : usable_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
}

void ow_set_num_threads(int count) {
  __atomic_store_n(&used_pool->threads, count < 1 ? 1 : count > MAX_THREADS ? MAX_THREADS : count, __ATOMIC_RELAXED);
}

int ow_get_num_threads(void) {
  if (!__atomic_load_n(&used_pool->threads, __ATOMIC_RELAXED)) ow_set_num_threads(default_threads());
  return __atomic_load_n(&used_pool->threads, __ATOMIC_RELAXED);
}

int ow_parallel(ow_task *task, const void *context, int rank, const ow_loop *loops, double work) {
  ow_span whole[OW_MAX_LOOPS];
  bool empty = false;
  for (int axis = 0; axis < rank; axis++) {
    whole[axis] = (ow_span){0, loops[axis].extent};
    empty |= loops[axis].extent <= 0;
  }
  if (empty || !(work >= 2 * LEAST_WORK_PER_THREAD)) return task(context, whole);
  const int threads = (int)fmin(ow_get_num_threads(), work / LEAST_WORK_PER_THREAD);
  pool_job job = {.task = task, .context = context, .loops = loops, .rank = rank, .total = 1, .listen = ow_listen};
  for (int axis = 0; axis < rank; axis++) {
    /* A loop with a grain is cut little, because each cut repeats the outer loops, or a table. */
    const bool is_dear = loops[axis].grain > 1;
    const int64_t wanted = (threads * (is_dear ? 2 : TASKS_PER_THREAD) - 1) / job.total + 1;
    job.pieces[axis] = ow_min_int64(grains_of(loops[axis]), is_dear ? ow_min_int64(wanted, threads) : wanted);
    job.total *= job.pieces[axis];
  }
  if (threads == 1 || job.total == 1) return task(context, whole);
  used_pool->run(&job, (int)ow_min_int64(threads, job.total) - 1);
  return job.code;
}
