#if defined(__ARM_FEATURE_SVE) && defined(__linux__)
#include <sys/prctl.h>
#endif
#if USES_BYTE_DOT && defined(__x86_64__)
#include <cpuid.h>
#elif USES_BYTE_DOT && defined(__linux__)
#include <sys/auxv.h>
#endif

/* Whether this processor has the instructions that this file is compiled for. Any function that does more
   than ask this may use them from its first instruction, so it must not be inlined into one that asks. */
static int has_instructions(void) {
  int has = 1;
#ifdef __AVX2__
  __builtin_cpu_init();
  has = has && __builtin_cpu_supports("avx2");
#endif
#ifdef __FMA__
  has = has && __builtin_cpu_supports("fma");
#endif
#ifdef __AVX512VL__
  has = has && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
#endif
#if defined(__ARM_FEATURE_SVE) && defined(__linux__)
  /* PR_SVE_GET_VL, whose low half is a vector's bytes. Zero bits means that the code suits any width. */
  int length = prctl(51, 0L, 0L, 0L, 0L);
  has = length > 0;
#if __ARM_FEATURE_SVE_BITS > 0
  has = has && (length & 0xffff) * 8 == __ARM_FEATURE_SVE_BITS;
#endif
#endif
#if USES_BYTE_DOT && defined(__x86_64__)
  /* The bits of AVX512-VNNI and of AVX-VNNI. */
  unsigned a, b, c, d;
#ifdef __AVX512VL__
  has = has && __get_cpuid_count(7, 0, &a, &b, &c, &d) && c >> 11 & 1;
#else
  has = has && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 4 & 1;
#endif
#elif USES_BYTE_DOT && !defined(__ARM_FEATURE_SVE) && defined(__linux__)
  /* HWCAP_ASIMDDP. Every Apple processor has it. */
  has = has && getauxval(AT_HWCAP) >> 20 & 1;
#endif
  return has;
}

