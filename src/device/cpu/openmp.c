/* Gives each run of a template the same OpenMP settings and threads, whatever ran before it. */

#include <omp.h>
#include <sched.h>

#ifdef __linux__
static cpu_set_t allowed, chosen;
static int home;

/* Keeps the caller, and so every thread that it starts, on as many cores as the device has threads. */
static void confine(int threads) {
  home = sched_getcpu();
  sched_getaffinity(0, sizeof allowed, &allowed);
  CPU_ZERO(&chosen);
  CPU_SET(home, &chosen);
  for (int core = 0; core < CPU_SETSIZE && CPU_COUNT(&chosen) < threads; core++)
    if (CPU_ISSET(core, &allowed)) CPU_SET(core, &chosen);
  sched_setaffinity(0, sizeof chosen, &chosen);
}

/* A sample is too short for the system to spread new threads. The caller is not pinned, since a thread
   that starts later would inherit its one core. */
static void pin(int thread) {
  for (int core = 0; core < CPU_SETSIZE && thread > 0; core++) {
    if (core == home || !CPU_ISSET(core, &chosen) || --thread > 0) continue;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    sched_setaffinity(0, sizeof one, &one);
  }
}

static void release(void) { sched_setaffinity(0, sizeof allowed, &allowed); }
#else
static void confine(int threads) { (void)threads; }
static void pin(int thread) { (void)thread; }
static void release(void) {}
#endif

/* The settings that the environment gave, which a kernel may change. */
static omp_sched_t schedule;
static int chunk, levels, is_placed_by_user;

void team_note_settings(void) {
  omp_get_schedule(&schedule, &chunk);
  levels = omp_get_max_active_levels();
  is_placed_by_user = omp_get_proc_bind() != omp_proc_bind_false;
}

/* Gives the number of threads that it got. */
int team_start(int threads) {
  int started = 0;
  omp_set_dynamic(0);
  omp_set_num_threads(threads);
  omp_set_schedule(schedule, chunk);
  omp_set_max_active_levels(levels);
  if (!is_placed_by_user) confine(threads);
#pragma omp parallel reduction(+ : started)
  {
    if (!is_placed_by_user) pin(omp_get_thread_num());
    started++;
  }
  return started;
}

/* Idle threads would spin for up to 200 ms, through whatever is timed next. */
void team_stop(void) {
#if defined(__clang__) || __GNUC__ >= 9
  omp_pause_resource_all(omp_pause_soft);
#endif
  if (!is_placed_by_user) release();
}
