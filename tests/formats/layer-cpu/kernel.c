/* A kernel tuned by Stormdrop. Compile it with: -O2 -ffp-contract=fast -fno-math-errno -fno-tree-vectorize -pthread */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef KERNEL_THREADS
#define KERNEL_THREADS 1
#endif
#define SCRATCH_BYTES 0
#define MOST_BINDINGS 4
#define LINKAGE static
#define LANES 4
#ifndef LINKAGE
#define LINKAGE
#endif

/* The kernels come simplified and in order. These passes take a third of gcc's time, and make them no faster. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#pragma GCC optimize("no-tree-pre", "no-tree-vrp", "no-tree-ccp", "no-tree-pta", "no-tree-dse", "no-tree-sink")
#pragma GCC optimize("no-tree-dominator-opts", "no-tree-reassoc", "no-tree-slsr", "no-tree-loop-ivcanon")
#pragma GCC optimize("no-tree-loop-distribute-patterns", "no-store-merging", "no-ipa-modref")
#pragma GCC optimize("no-gcse", "no-dse", "no-schedule-insns2", "ira-region=one")
#endif
typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int ints __attribute__((vector_size(4 * LANES)));
#define INLINE static inline __attribute__((always_inline, unused))

typedef float loose_floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

typedef unsigned short loose_halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
typedef svfloat32_t sve_floats __attribute__((arm_sve_vector_bits(32 * LANES)));
typedef svint32_t sve_ints __attribute__((arm_sve_vector_bits(32 * LANES)));
#endif

/* Optimising what prepares a weight can take a quarter of a trial. */
#ifdef __clang__
#define RUNS_ONCE __attribute__((cold))
#else
#define RUNS_ONCE __attribute__((optimize("Og")))
#endif

/* What a kernel does hundreds of times is a macro, since inlining takes the compiler longer. */
#define splat(x) ((float)(x) - (floats){0})

INLINE long clamp_index(unsigned long index, unsigned long last) { return index < last ? index : last; }

INLINE floats select_v(ints mask, floats a, floats b) { return (floats)(((ints)a & mask) | ((ints)b & ~mask)); }

INLINE long min_int(long a, long b) { return a < b ? a : b; }

INLINE floats min_v(floats a, floats b) {
#if defined(__AVX__)
  floats least;
  __asm__("vminps %2, %1, %0" : "=v"(least) : "v"(a), "v"(b));
  return least;
#elif defined(__ARM_FEATURE_SVE)
  return (sve_floats)svmin_x(svptrue_b32(), (sve_floats)a, (sve_floats)b);
#else
  return select_v(a < b, a, b);
#endif
}

INLINE floats max_v(floats a, floats b) {
#if defined(__AVX__)
  floats most;
  __asm__("vmaxps %2, %1, %0" : "=v"(most) : "v"(a), "v"(b));
  return most;
#elif defined(__ARM_FEATURE_SVE)
  return (sve_floats)svmax_x(svptrue_b32(), (sve_floats)a, (sve_floats)b);
#else
  return select_v(a > b, a, b);
#endif
}

/* Left to choose among x86's three forms, gcc moves and spills accumulators that would have fitted. */
#if defined(__FMA__) && !defined(__clang__)
#define fma_v(a, b, sum) \
  __extension__({ floats fused; __asm__("vfmadd231ps %2, %1, %0" : "=v"(fused) : "%v"(a), "vm"(b), "0"(sum)); fused; })
#else
#define fma_v(a, b, sum) ((a) * (b) + (sum))
#endif

INLINE floats abs_v(floats x) { return (floats)((ints)x & 0x7fffffff); }

INLINE floats from_halves(ints bits) {
  ints size = (bits & 0x7fff) << 13;
  ints finite = (ints)((floats)size * 0x1p112f);
  return (floats)(finite | ((size >= 0x0f800000) & 0x7f800000) | ((bits > 0x7fff) & ~0x7fffffff));
}

INLINE floats load_halves(const unsigned short *from) {
#if defined(__F16C__)
  floats whole;
  __asm__("vcvtph2ps %1, %0" : "=v"(whole) : "m"(*(const loose_halves *)from));
  return whole;
#else
  return from_halves(__builtin_convertvector(*(const loose_halves *)from, ints));
#endif
}

/* Adding a power of two that is 2^13 times as large rounds away the bits that a half lacks. */
INLINE ints to_halves(floats x) {
  floats size = min_v(abs_v(x), splat(65536.0f));
  floats large = max_v((floats)((ints)size & 0x7f800000), splat(0x1p-14f)) * 0x1p13f;
  ints bits = (ints)(((size + large) - large) * 0x1p-112f) >> 13;
  return bits | ((x != x) & 0x7e00) | (((ints)x >> 16) & 0x8000);
}

RUNS_ONCE LINKAGE void W_panels_kernel0(void *const *buffers, float *scratch, long first, long last) {
  const unsigned short *W_buffer2 = buffers[0];
  unsigned short *W_panels_buffer7 = buffers[1];
  (void)scratch;
  for (long group = first; group < last; group++) {
    for (long loop0 = 0; loop0 < 2; loop0++) {
      long t0 = min_int(loop0 * 4, 1);
      long t1 = loop0 * 16;
      for (long loop1 = 0; loop1 < 4; loop1++) {
        floats W_2 = load_halves(&W_buffer2[t0 + (loop1 * 5)]);
        *(loose_halves *)&W_panels_buffer7[t1 + (loop1 * 4)] = __builtin_convertvector(to_halves(W_2), loose_halves);
      }
    }
  }
}

LINKAGE void Y_kernel1(void *const *buffers, float *scratch, long first, long last) {
  const int *ids_buffer0 = buffers[0];
  const float *X_buffer1 = buffers[1];
  const unsigned short *W_panels_buffer7 = buffers[2];
  float *Y_buffer3 = buffers[3];
  (void)scratch;
  for (long group = first; group < last; group++) {
    long ids_0 = ids_buffer0[0];
    long t1 = (ids_0 >= 0) & (2 >= ids_0);
    long t2 = ids_0 * 4;
    float X_3 = X_buffer1[clamp_index(t2, 11)];
    floats t4 = splat((t1 ? X_3 : 0.0f));
    long ids_5 = ids_buffer0[1];
    long t6 = (ids_5 >= 0) & (2 >= ids_5);
    long t7 = ids_5 * 4;
    float X_8 = X_buffer1[clamp_index(t7, 11)];
    floats t9 = splat((t6 ? X_8 : 0.0f));
    long ids_10 = ids_buffer0[2];
    long t11 = (ids_10 >= 0) & (2 >= ids_10);
    long t12 = ids_10 * 4;
    float X_13 = X_buffer1[clamp_index(t12, 11)];
    floats t14 = splat((t11 ? X_13 : 0.0f));
    float X_15 = X_buffer1[clamp_index(t2 + 1, 11)];
    floats t16 = splat((t1 ? X_15 : 0.0f));
    float X_17 = X_buffer1[clamp_index(t7 + 1, 11)];
    floats t18 = splat((t6 ? X_17 : 0.0f));
    float X_19 = X_buffer1[clamp_index(t12 + 1, 11)];
    floats t20 = splat((t11 ? X_19 : 0.0f));
    float X_21 = X_buffer1[clamp_index(t2 + 2, 11)];
    floats t22 = splat((t1 ? X_21 : 0.0f));
    float X_23 = X_buffer1[clamp_index(t7 + 2, 11)];
    floats t24 = splat((t6 ? X_23 : 0.0f));
    float X_25 = X_buffer1[clamp_index(t12 + 2, 11)];
    floats t26 = splat((t11 ? X_25 : 0.0f));
    float X_27 = X_buffer1[clamp_index(t2 + 3, 11)];
    floats t28 = splat((t1 ? X_27 : 0.0f));
    float X_29 = X_buffer1[clamp_index(t7 + 3, 11)];
    floats t30 = splat((t6 ? X_29 : 0.0f));
    float X_31 = X_buffer1[clamp_index(t12 + 3, 11)];
    floats t32 = splat((t11 ? X_31 : 0.0f));
    floats t33 = splat(0.0f);
    for (long loop0 = 0; loop0 < 2; loop0++) {
      long t34 = loop0 * 16;
      floats W_panels_35 = load_halves(&W_panels_buffer7[t34]);
      floats t36 = t4 * W_panels_35;
      floats t37 = t9 * W_panels_35;
      floats t38 = t14 * W_panels_35;
      floats W_panels_39 = load_halves(&W_panels_buffer7[t34 + 4]);
      floats t40 = fma_v(t16, W_panels_39, t36);
      floats t41 = fma_v(t18, W_panels_39, t37);
      floats t42 = fma_v(t20, W_panels_39, t38);
      floats W_panels_43 = load_halves(&W_panels_buffer7[t34 + 8]);
      floats t44 = fma_v(t22, W_panels_43, t40);
      floats t45 = fma_v(t24, W_panels_43, t41);
      floats t46 = fma_v(t26, W_panels_43, t42);
      floats W_panels_47 = load_halves(&W_panels_buffer7[t34 + 12]);
      floats t48 = fma_v(t28, W_panels_47, t44);
      floats t49 = fma_v(t30, W_panels_47, t45);
      floats t50 = fma_v(t32, W_panels_47, t46);
      floats t51 = max_v(t48, t33);
      long t52 = min_int(loop0 * 4, 1);
      *(loose_floats *)&Y_buffer3[t52] = t51;
      floats t53 = max_v(t49, t33);
      *(loose_floats *)&Y_buffer3[t52 + 5] = t53;
      floats t54 = max_v(t50, t33);
      *(loose_floats *)&Y_buffer3[t52 + 10] = t54;
    }
  }
}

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

enum role { INPUT, OUTPUT, TEMPORARY, KEPT_WEIGHT, PREPARED_WEIGHT };
static const struct tensor {
  enum role role;
  size_t bytes;
} tensors[] = {
  {INPUT, 12},
  {INPUT, 48},
  {PREPARED_WEIGHT, 40},
  {OUTPUT, 60},
  {TEMPORARY, 64},
};

struct step {
  tasks_function *tasks;
  long count;
  /* Positions among the tensors, up to a -1. */
  int bindings[MOST_BINDINGS + 1];
};
static const struct step prepare_steps[] = {
  {W_panels_kernel0, 1, {2, 4, -1}},
  {NULL, 0, {-1}},
};
static const struct step run_steps[] = {
  {Y_kernel1, 1, {0, 1, 4, 3, -1}},
  {NULL, 0, {-1}},
};

/* The functions of kernel.h, driven by the tables above. */

#define TENSORS (int)(sizeof tensors / sizeof *tensors)

struct state {
  struct pool *pool;
  /* Holds every buffer that is ours. */
  char *arena;
  void *buffers[TENSORS];
};

static void take_step(struct state *state, const struct step *step) {
  void *bound[MOST_BINDINGS];
  for (int at = 0; step->bindings[at] >= 0; at++) bound[at] = state->buffers[step->bindings[at]];
  pool_share(state->pool, step->tasks, bound, step->count);
}

/* The room that it takes in the arena. */
static size_t own_bytes(const struct tensor *tensor) {
  return tensor->role == TEMPORARY || tensor->role == KEPT_WEIGHT ? (tensor->bytes + LINE - 1) / LINE * LINE : 0;
}

void kernel_destroy(void *opaque) {
  struct state *state = opaque;
  if (!state) return;
  pool_stop(state->pool);
  free(state->arena);
  free(state);
}

static struct state *allocate_state(void) {
  size_t bytes = 0;
  for (int at = 0; at < TENSORS; at++) bytes += own_bytes(&tensors[at]);
  struct state *state = calloc(1, sizeof *state);
  if (!state || !(state->arena = allocate_lines(bytes)) || !(state->pool = pool_start(KERNEL_THREADS, SCRATCH_BYTES))) {
    kernel_destroy(state);
    return NULL;
  }
  char *next = state->arena;
  for (int at = 0; at < TENSORS; next += own_bytes(&tensors[at++]))
    if (own_bytes(&tensors[at])) state->buffers[at] = next;
  return state;
}

void *kernel_create(const void *const *weights) {
  struct state *state = allocate_state();
  if (!state) return NULL;
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == KEPT_WEIGHT) memcpy(state->buffers[at], *weights++, tensors[at].bytes);
    if (tensors[at].role == PREPARED_WEIGHT) state->buffers[at] = (void *)*weights++;
  }
  for (const struct step *step = prepare_steps; step->tasks; step++) take_step(state, step);
  return state;
}

void kernel_run(void *opaque, const void *const *inputs, void *const *outputs) {
  struct state *state = opaque;
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == INPUT) state->buffers[at] = (void *)*inputs++;
    if (tensors[at].role == OUTPUT) state->buffers[at] = *outputs++;
  }
  for (const struct step *step = run_steps; step->tasks; step++) take_step(state, step);
}
