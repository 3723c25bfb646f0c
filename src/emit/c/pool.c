/* Threads that share out a kernel's tasks. Each takes its own stretch first, so that it finds the
   same data in its cache on every run, and then helps with the others'. */

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef LINKAGE
#define LINKAGE
#endif

/* The longest cache line of any processor, which is the A64FX's. */
#define LINE 256
/* An idle thread polls this many times, about 0.2 ms, before it sleeps. */
#define POLLS 8192
#define CHUNKS_A_THREAD 16
#define HUGE_PAGE ((size_t)2 << 20)

typedef void tasks_function(void *const *buffers, float *scratch, long first, long last);

struct member {
  long next, end;
  float *scratch;
  int core;
  pthread_t thread;
  struct pool *pool;
} __attribute__((aligned(LINE)));

/* The first member is whichever thread calls. */
struct pool {
  tasks_function *tasks;
  void *const *buffers;
  long chunk, round;
  int size;
  struct member *members;
  long busy __attribute__((aligned(LINE)));
  long sleepers __attribute__((aligned(LINE)));
  pthread_mutex_t lock;
  pthread_cond_t woken;
};

/* Zeroed. What is large asks for huge pages, which spare a kernel most of its misses in the TLB. */
static void *allocate_lines(size_t bytes) {
  void *memory;
  size_t unit = bytes >= HUGE_PAGE / 2 ? HUGE_PAGE : LINE, whole = (bytes / unit + 1) * unit;
  if (posix_memalign(&memory, unit, whole) != 0) return NULL;
#ifdef MADV_HUGEPAGE
  if (unit == HUGE_PAGE) madvise(memory, whole, MADV_HUGEPAGE);
#endif
  return memset(memory, 0, bytes);
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

#ifdef __linux__
/* The core at a position among those that this thread may use, or -1 past their end. */
static int allowed_core(int position) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return position == 0 ? 0 : -1;
  for (int core = 0; core < CPU_SETSIZE; core++)
    if (CPU_ISSET(core, &allowed) && position-- == 0) return core;
  return -1;
}

static void pin(struct member *member) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(member->core, &one);
  pthread_setaffinity_np(member->thread, sizeof one, &one);
}

/* The caller's thread is not ours to pin, so a member whose core it is on takes the spare one. */
static void make_way(struct pool *pool) {
  int here = sched_getcpu();
  for (int at = 1; at < pool->size && here != pool->members[0].core; at++) {
    if (pool->members[at].core != here) continue;
    pool->members[at].core = pool->members[0].core;
    pool->members[0].core = here;
    pin(&pool->members[at]);
  }
}
#else
static int allowed_core(int position) { return position < sysconf(_SC_NPROCESSORS_ONLN) ? position : -1; }
static void pin(struct member *member) { (void)member; }
static void make_way(struct pool *pool) { (void)pool; }
#endif

static void take_part(struct member *self) {
  struct pool *pool = self->pool;
  for (int turn = 0; turn < pool->size; turn++) {
    struct member *owner = &pool->members[(self - pool->members + turn) % pool->size];
    while (__atomic_load_n(&owner->next, __ATOMIC_RELAXED) < owner->end) {
      long first = __atomic_fetch_add(&owner->next, pool->chunk, __ATOMIC_RELAXED), last = first + pool->chunk;
      if (first < owner->end) pool->tasks(pool->buffers, self->scratch, first, last < owner->end ? last : owner->end);
    }
  }
}

static void await_round(struct pool *pool, long round) {
  for (int poll = 0; poll < POLLS; poll++, relax())
    if (__atomic_load_n(&pool->round, __ATOMIC_ACQUIRE) == round) return;
  pthread_mutex_lock(&pool->lock);
  __atomic_add_fetch(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&pool->round, __ATOMIC_SEQ_CST) != round) pthread_cond_wait(&pool->woken, &pool->lock);
  __atomic_sub_fetch(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
  pthread_mutex_unlock(&pool->lock);
}

static void begin_round(struct pool *pool) {
  __atomic_add_fetch(&pool->round, 1, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&pool->sleepers, __ATOMIC_SEQ_CST) == 0) return;
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->woken);
  pthread_mutex_unlock(&pool->lock);
}

/* A round with no tasks is the last. */
static void *serve(void *member) {
  struct pool *pool = ((struct member *)member)->pool;
  for (long round = 1; await_round(pool, round), pool->tasks; round++) {
    take_part(member);
    __atomic_sub_fetch(&pool->busy, 1, __ATOMIC_RELEASE);
  }
  return NULL;
}

LINKAGE void pool_stop(struct pool *pool) {
  if (!pool) return;
  pool->tasks = NULL;
  begin_round(pool);
  for (int at = 1; at < pool->size; at++) pthread_join(pool->members[at].thread, NULL);
  for (int at = 0; at < pool->size; at++) free(pool->members[at].scratch);
  pthread_cond_destroy(&pool->woken);
  pthread_mutex_destroy(&pool->lock);
  free(pool->members);
  free(pool);
}

/* It has fewer threads where there are fewer cores to use. NULL if memory or threads run out. */
LINKAGE struct pool *pool_start(int threads, size_t scratch_bytes) {
  struct pool *pool = allocate_lines(sizeof *pool);
  if (!pool) return NULL;
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->woken, NULL);
  pool->members = allocate_lines(threads * sizeof *pool->members);
  for (; pool->size < threads && allowed_core(pool->size) >= 0; pool->size++) {
    float *scratch = pool->members ? allocate_lines(scratch_bytes) : NULL;
    struct member *member = scratch ? &pool->members[pool->size] : NULL;
    if (member) *member = (struct member){.scratch = scratch, .core = allowed_core(pool->size), .pool = pool};
    if (!member || (pool->size > 0 && pthread_create(&member->thread, NULL, serve, member) != 0)) {
      free(scratch);
      pool_stop(pool);
      return NULL;
    }
    if (pool->size > 0) pin(member);
  }
  return pool;
}

LINKAGE void pool_share(struct pool *pool, tasks_function *tasks, void *const *buffers, long count) {
  if (count == 1 || pool->size == 1) {
    tasks(buffers, pool->members[0].scratch, 0, count);
    return;
  }
  make_way(pool);
  pool->tasks = tasks;
  pool->buffers = buffers;
  pool->chunk = 1 + count / (pool->size * CHUNKS_A_THREAD);
  pool->busy = pool->size - 1;
  for (int at = 0; at < pool->size; at++) {
    pool->members[at].next = count * at / pool->size;
    pool->members[at].end = count * (at + 1) / pool->size;
  }
  begin_round(pool);
  take_part(&pool->members[0]);
  for (long poll = 0; __atomic_load_n(&pool->busy, __ATOMIC_ACQUIRE) > 0; poll++, relax())
    if (poll > POLLS) sched_yield();
}
