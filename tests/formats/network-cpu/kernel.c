/* A kernel tuned by Stormdrop. Compile it with: -O2 -ffp-contract=fast -fno-math-errno -fno-tree-vectorize -pthread */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef KERNEL_THREADS
#define KERNEL_THREADS 1
#endif
#define SCRATCH_BYTES 1536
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

INLINE ints splat_int(long x) { return (int)x - (ints){0}; }

INLINE floats select_v(ints mask, floats a, floats b) { return (floats)(((ints)a & mask) | ((ints)b & ~mask)); }

INLINE long min_int(long a, long b) { return a < b ? a : b; }

INLINE float max_s(float a, float b) { return a > b ? a : b; }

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

/* Lanes outside the mask are zero, and their memory is not touched. */
INLINE floats load_masked(const float *from, ints mask) {
#if defined(__AVX512F__) && LANES == 16
  return __builtin_ia32_loadups512_mask(from, (floats){0}, __builtin_ia32_cmpd512_mask(mask, (ints){0}, 4, -1));
#elif defined(__AVX__) && LANES == 8
  return __builtin_ia32_maskloadps256((const void *)from, mask);
#elif defined(__ARM_FEATURE_SVE)
  return (sve_floats)svld1(svcmpne(svptrue_b32(), (sve_ints)mask, 0), from);
#else
  int all = -1;
  for (int lane = 0; lane < LANES; lane++) all &= mask[lane];
  if (all) return *(const loose_floats *)from;
  floats some = {0};
  for (int lane = 0; lane < LANES; lane++)
    if (mask[lane]) some[lane] = from[lane];
  return some;
#endif
}

/* 2^n e^r, with a minimax polynomial for r. The large addend leaves n + 127 in the lowest bits. */
INLINE floats exp_v(floats x) {
  x = max_v(splat(-88.0f), x);
  floats shifted = min_v(splat(88.3f), x) * 1.44269504f + (0x1.8p23f + 127);
  floats r = x - (shifted - (0x1.8p23f + 127)) * 0.693147181f;
  floats near = ((((0.00829030935f * r + 0.0418979716f) * r + 0.166676365f) * r + 0.499991492f) * r + 0.999999707f) * r + 1.0f;
  return near * (floats)((ints)shifted << 23);
}

RUNS_ONCE LINKAGE void W_panels_kernel0(void *const *buffers, float *scratch, long first, long last) {
  const float *W_buffer1 = buffers[0];
  float *W_panels_buffer8 = buffers[1];
  (void)scratch;
  for (long group = first; group < last; group++) {
    for (long loop0 = 0; loop0 < 3; loop0++) {
      long t0 = loop0 * 36;
      for (long loop1 = 0; loop1 < 3; loop1++) {
        long t1 = t0 + (loop1 * 12);
        for (long loop2 = 0; loop2 < 3; loop2++) {
          long t2 = t1 + (loop2 * 4);
          floats W_3 = *(const loose_floats *)&W_buffer1[t2];
          *(loose_floats *)&W_panels_buffer8[t2] = W_3;
        }
      }
    }
  }
}

LINKAGE void Y_kernel1(void *const *buffers, float *scratch, long first, long last) {
  const float *X_buffer0 = buffers[0];
  float *X_staged6 = scratch + 0;
  const float *W_panels_buffer8 = buffers[1];
  const float *W2_buffer2 = buffers[2];
  float *Y_buffer3 = buffers[3];
  for (long group = first; group < last; group++) {
    ints t0 = splat_int(8);
    ints t1 = (ints){0, 1, 2, 3};
    ints t2 = splat_int(1);
    for (long loop0 = 0; loop0 < 3; loop0++) {
      long t3 = loop0 * 64;
      long t4 = loop0 * 120;
      for (long loop1 = 0; loop1 < 10; loop1++) {
        long t5 = t3 + (loop1 * 8);
        ints t6 = splat_int(-((loop1 >= 1) & (8 >= loop1)));
        long t7 = t4 + (loop1 * 12);
        for (long loop2 = 0; loop2 < 3; loop2++) {
          long t8 = min_int(loop2 * 2, 3) * 2;
          ints t9 = t1 + splat_int(t8);
          floats X_10 = load_masked(&X_buffer0[(t5 + t8) + (-9)], (t0 >= t9) & ((t9 >= t2) & t6));
          *(loose_floats *)&X_staged6[t7 + t8] = X_10;
        }
      }
    }
    floats t11 = splat(0.0f);
    floats W2_12 = *(const loose_floats *)&W2_buffer2[0];
    for (long loop0 = 0; loop0 < 8; loop0++) {
      floats Y_sum_acc0 = t11;
      floats Y_sum_acc1 = t11;
      floats Y_sum_acc2 = t11;
      floats Y_sum_acc3 = t11;
      floats Y_sum_acc4 = t11;
      floats Y_sum_acc5 = t11;
      floats Y_sum_acc6 = t11;
      floats Y_sum_acc7 = t11;
      long t13 = loop0 * 12;
      for (long loop1 = 0; loop1 < 3; loop1++) {
        long t14 = t13 + (loop1 * 12);
        float X_15 = X_staged6[t14];
        long t16 = loop1 * 36;
        floats W_panels_17 = *(const loose_floats *)&W_panels_buffer8[t16];
        floats t18 = fma_v(splat(X_15), W_panels_17, Y_sum_acc0);
        float X_19 = X_staged6[t14 + 1];
        floats t20 = splat(X_19);
        floats W_panels_21 = *(const loose_floats *)&W_panels_buffer8[t16 + 12];
        floats t22 = fma_v(t20, W_panels_21, t18);
        float X_23 = X_staged6[t14 + 2];
        floats t24 = splat(X_23);
        floats W_panels_25 = *(const loose_floats *)&W_panels_buffer8[t16 + 24];
        floats t26 = fma_v(t24, W_panels_25, t22);
        floats t27 = fma_v(t20, W_panels_17, Y_sum_acc1);
        floats t28 = fma_v(t24, W_panels_21, t27);
        float X_29 = X_staged6[t14 + 3];
        floats t30 = splat(X_29);
        floats t31 = fma_v(t30, W_panels_25, t28);
        floats t32 = fma_v(t24, W_panels_17, Y_sum_acc2);
        floats t33 = fma_v(t30, W_panels_21, t32);
        float X_34 = X_staged6[t14 + 4];
        floats t35 = splat(X_34);
        floats t36 = fma_v(t35, W_panels_25, t33);
        floats t37 = fma_v(t30, W_panels_17, Y_sum_acc3);
        floats t38 = fma_v(t35, W_panels_21, t37);
        float X_39 = X_staged6[t14 + 5];
        floats t40 = splat(X_39);
        floats t41 = fma_v(t40, W_panels_25, t38);
        floats t42 = fma_v(t35, W_panels_17, Y_sum_acc4);
        floats t43 = fma_v(t40, W_panels_21, t42);
        float X_44 = X_staged6[t14 + 6];
        floats t45 = splat(X_44);
        floats t46 = fma_v(t45, W_panels_25, t43);
        floats t47 = fma_v(t40, W_panels_17, Y_sum_acc5);
        floats t48 = fma_v(t45, W_panels_21, t47);
        float X_49 = X_staged6[t14 + 7];
        floats t50 = splat(X_49);
        floats t51 = fma_v(t50, W_panels_25, t48);
        floats t52 = fma_v(t45, W_panels_17, Y_sum_acc6);
        floats t53 = fma_v(t50, W_panels_21, t52);
        float X_54 = X_staged6[t14 + 8];
        floats t55 = splat(X_54);
        floats t56 = fma_v(t55, W_panels_25, t53);
        floats t57 = fma_v(t50, W_panels_17, Y_sum_acc7);
        floats t58 = fma_v(t55, W_panels_21, t57);
        float X_59 = X_staged6[t14 + 9];
        floats t60 = fma_v(splat(X_59), W_panels_25, t58);
        float X_61 = X_staged6[t14 + 120];
        floats W_panels_62 = *(const loose_floats *)&W_panels_buffer8[t16 + 4];
        floats t63 = fma_v(splat(X_61), W_panels_62, t26);
        float X_64 = X_staged6[t14 + 121];
        floats t65 = splat(X_64);
        floats W_panels_66 = *(const loose_floats *)&W_panels_buffer8[t16 + 16];
        floats t67 = fma_v(t65, W_panels_66, t63);
        float X_68 = X_staged6[t14 + 122];
        floats t69 = splat(X_68);
        floats W_panels_70 = *(const loose_floats *)&W_panels_buffer8[t16 + 28];
        floats t71 = fma_v(t69, W_panels_70, t67);
        floats t72 = fma_v(t65, W_panels_62, t31);
        floats t73 = fma_v(t69, W_panels_66, t72);
        float X_74 = X_staged6[t14 + 123];
        floats t75 = splat(X_74);
        floats t76 = fma_v(t75, W_panels_70, t73);
        floats t77 = fma_v(t69, W_panels_62, t36);
        floats t78 = fma_v(t75, W_panels_66, t77);
        float X_79 = X_staged6[t14 + 124];
        floats t80 = splat(X_79);
        floats t81 = fma_v(t80, W_panels_70, t78);
        floats t82 = fma_v(t75, W_panels_62, t41);
        floats t83 = fma_v(t80, W_panels_66, t82);
        float X_84 = X_staged6[t14 + 125];
        floats t85 = splat(X_84);
        floats t86 = fma_v(t85, W_panels_70, t83);
        floats t87 = fma_v(t80, W_panels_62, t46);
        floats t88 = fma_v(t85, W_panels_66, t87);
        float X_89 = X_staged6[t14 + 126];
        floats t90 = splat(X_89);
        floats t91 = fma_v(t90, W_panels_70, t88);
        floats t92 = fma_v(t85, W_panels_62, t51);
        floats t93 = fma_v(t90, W_panels_66, t92);
        float X_94 = X_staged6[t14 + 127];
        floats t95 = splat(X_94);
        floats t96 = fma_v(t95, W_panels_70, t93);
        floats t97 = fma_v(t90, W_panels_62, t56);
        floats t98 = fma_v(t95, W_panels_66, t97);
        float X_99 = X_staged6[t14 + 128];
        floats t100 = splat(X_99);
        floats t101 = fma_v(t100, W_panels_70, t98);
        floats t102 = fma_v(t95, W_panels_62, t60);
        floats t103 = fma_v(t100, W_panels_66, t102);
        float X_104 = X_staged6[t14 + 129];
        floats t105 = fma_v(splat(X_104), W_panels_70, t103);
        float X_106 = X_staged6[t14 + 240];
        floats W_panels_107 = *(const loose_floats *)&W_panels_buffer8[t16 + 8];
        floats t108 = fma_v(splat(X_106), W_panels_107, t71);
        float X_109 = X_staged6[t14 + 241];
        floats t110 = splat(X_109);
        floats W_panels_111 = *(const loose_floats *)&W_panels_buffer8[t16 + 20];
        floats t112 = fma_v(t110, W_panels_111, t108);
        float X_113 = X_staged6[t14 + 242];
        floats t114 = splat(X_113);
        floats W_panels_115 = *(const loose_floats *)&W_panels_buffer8[t16 + 32];
        floats t116 = fma_v(t114, W_panels_115, t112);
        floats t117 = fma_v(t110, W_panels_107, t76);
        floats t118 = fma_v(t114, W_panels_111, t117);
        float X_119 = X_staged6[t14 + 243];
        floats t120 = splat(X_119);
        floats t121 = fma_v(t120, W_panels_115, t118);
        floats t122 = fma_v(t114, W_panels_107, t81);
        floats t123 = fma_v(t120, W_panels_111, t122);
        float X_124 = X_staged6[t14 + 244];
        floats t125 = splat(X_124);
        floats t126 = fma_v(t125, W_panels_115, t123);
        floats t127 = fma_v(t120, W_panels_107, t86);
        floats t128 = fma_v(t125, W_panels_111, t127);
        float X_129 = X_staged6[t14 + 245];
        floats t130 = splat(X_129);
        floats t131 = fma_v(t130, W_panels_115, t128);
        floats t132 = fma_v(t125, W_panels_107, t91);
        floats t133 = fma_v(t130, W_panels_111, t132);
        float X_134 = X_staged6[t14 + 246];
        floats t135 = splat(X_134);
        floats t136 = fma_v(t135, W_panels_115, t133);
        floats t137 = fma_v(t130, W_panels_107, t96);
        floats t138 = fma_v(t135, W_panels_111, t137);
        float X_139 = X_staged6[t14 + 247];
        floats t140 = splat(X_139);
        floats t141 = fma_v(t140, W_panels_115, t138);
        floats t142 = fma_v(t135, W_panels_107, t101);
        floats t143 = fma_v(t140, W_panels_111, t142);
        float X_144 = X_staged6[t14 + 248];
        floats t145 = splat(X_144);
        floats t146 = fma_v(t145, W_panels_115, t143);
        floats t147 = fma_v(t140, W_panels_107, t105);
        floats t148 = fma_v(t145, W_panels_111, t147);
        float X_149 = X_staged6[t14 + 249];
        floats t150 = fma_v(splat(X_149), W_panels_115, t148);
        Y_sum_acc0 = t116;
        Y_sum_acc1 = t121;
        Y_sum_acc2 = t126;
        Y_sum_acc3 = t131;
        Y_sum_acc4 = t136;
        Y_sum_acc5 = t141;
        Y_sum_acc6 = t146;
        Y_sum_acc7 = t150;
      }
      floats t151 = Y_sum_acc0 + W2_12;
      floats t152 = max_v(t151, t11);
      long t153 = loop0 * 32;
      *(loose_floats *)&Y_buffer3[t153] = t152;
      floats t154 = Y_sum_acc1 + W2_12;
      floats t155 = max_v(t154, t11);
      *(loose_floats *)&Y_buffer3[t153 + 4] = t155;
      floats t156 = Y_sum_acc2 + W2_12;
      floats t157 = max_v(t156, t11);
      *(loose_floats *)&Y_buffer3[t153 + 8] = t157;
      floats t158 = Y_sum_acc3 + W2_12;
      floats t159 = max_v(t158, t11);
      *(loose_floats *)&Y_buffer3[t153 + 12] = t159;
      floats t160 = Y_sum_acc4 + W2_12;
      floats t161 = max_v(t160, t11);
      *(loose_floats *)&Y_buffer3[t153 + 16] = t161;
      floats t162 = Y_sum_acc5 + W2_12;
      floats t163 = max_v(t162, t11);
      *(loose_floats *)&Y_buffer3[t153 + 20] = t163;
      floats t164 = Y_sum_acc6 + W2_12;
      floats t165 = max_v(t164, t11);
      *(loose_floats *)&Y_buffer3[t153 + 24] = t165;
      floats t166 = Y_sum_acc7 + W2_12;
      floats t167 = max_v(t166, t11);
      *(loose_floats *)&Y_buffer3[t153 + 28] = t167;
    }
  }
}

LINKAGE void Y_kernel2(void *const *buffers, float *scratch, long first, long last) {
  const float *X_buffer0 = buffers[0];
  float *Y_buffer1 = buffers[1];
  (void)scratch;
  for (long group = first; group < last; group++) {
    ints t0 = splat_int(-(0));
    ints t1 = t0;
    floats t2 = splat(-3.4028235e38f);
    for (long loop0 = 0; loop0 < 2; loop0++) {
      long t3 = loop0 * 128;
      floats X_4 = load_masked(&X_buffer0[t3 + (-36)], t0);
      long t5 = t3 + 28;
      floats X_6 = load_masked(&X_buffer0[t5], t0);
      floats t7 = select_v(t1, X_6, t2);
      long t8 = t3 + (-4);
      floats X_9 = load_masked(&X_buffer0[t8], t0);
      floats t10 = max_v(select_v(t1, X_4, t2), select_v(t1, X_9, t2));
      long t11 = t3 + 60;
      floats X_12 = load_masked(&X_buffer0[t11], t0);
      floats t13 = max_v(t7, select_v(t1, X_12, t2));
      floats t14 = max_v(t10, t7);
      long t15 = t3 + 92;
      floats X_16 = load_masked(&X_buffer0[t15], t0);
      floats t17 = max_v(t13, select_v(t1, X_16, t2));
      ints t18 = splat_int(-(loop0 >= 1));
      floats X_19 = load_masked(&X_buffer0[t3 + (-32)], t18);
      floats t20 = max_v(t14, select_v(t18, X_19, t2));
      floats X_21 = *(const loose_floats *)&X_buffer0[t3 + 32];
      floats t22 = max_v(t17, X_21);
      floats X_23 = *(const loose_floats *)&X_buffer0[t3];
      floats t24 = max_v(t20, X_23);
      floats X_25 = *(const loose_floats *)&X_buffer0[t3 + 64];
      floats t26 = max_v(t22, X_25);
      floats t27 = max_v(t24, X_21);
      floats X_28 = *(const loose_floats *)&X_buffer0[t3 + 96];
      floats t29 = max_v(t26, X_28);
      floats X_30 = load_masked(&X_buffer0[t3 + (-28)], t18);
      floats t31 = select_v(t18, X_30, t2);
      floats t32 = max_v(t27, t31);
      floats X_33 = *(const loose_floats *)&X_buffer0[t3 + 36];
      floats t34 = max_v(t29, X_33);
      floats X_35 = *(const loose_floats *)&X_buffer0[t3 + 4];
      floats t36 = max_v(t32, X_35);
      floats X_37 = *(const loose_floats *)&X_buffer0[t3 + 68];
      floats t38 = max_v(t34, X_37);
      floats t39 = max_v(t36, X_33);
      floats X_40 = *(const loose_floats *)&X_buffer0[t3 + 100];
      floats t41 = max_v(t38, X_40);
      floats t42 = max_v(t31, X_35);
      floats t43 = max_v(X_33, X_37);
      floats t44 = max_v(t42, X_33);
      floats t45 = max_v(t43, X_40);
      floats X_46 = load_masked(&X_buffer0[t3 + (-24)], t18);
      floats t47 = max_v(t44, select_v(t18, X_46, t2));
      floats X_48 = *(const loose_floats *)&X_buffer0[t3 + 40];
      floats t49 = max_v(t45, X_48);
      floats X_50 = *(const loose_floats *)&X_buffer0[t3 + 8];
      floats t51 = max_v(t47, X_50);
      floats X_52 = *(const loose_floats *)&X_buffer0[t3 + 72];
      floats t53 = max_v(t49, X_52);
      floats t54 = max_v(t51, X_48);
      floats X_55 = *(const loose_floats *)&X_buffer0[t3 + 104];
      floats t56 = max_v(t53, X_55);
      floats X_57 = load_masked(&X_buffer0[t3 + (-20)], t18);
      floats t58 = select_v(t18, X_57, t2);
      floats t59 = max_v(t54, t58);
      floats X_60 = *(const loose_floats *)&X_buffer0[t3 + 44];
      floats t61 = max_v(t56, X_60);
      floats X_62 = *(const loose_floats *)&X_buffer0[t3 + 12];
      floats t63 = max_v(t59, X_62);
      floats X_64 = *(const loose_floats *)&X_buffer0[t3 + 76];
      floats t65 = max_v(t61, X_64);
      floats t66 = max_v(t63, X_60);
      floats X_67 = *(const loose_floats *)&X_buffer0[t3 + 108];
      floats t68 = max_v(t65, X_67);
      floats t69 = max_v(t58, X_62);
      floats t70 = max_v(X_60, X_64);
      floats t71 = max_v(t69, X_60);
      floats t72 = max_v(t70, X_67);
      floats X_73 = load_masked(&X_buffer0[t3 + (-16)], t18);
      floats t74 = max_v(t71, select_v(t18, X_73, t2));
      floats X_75 = *(const loose_floats *)&X_buffer0[t3 + 48];
      floats t76 = max_v(t72, X_75);
      floats X_77 = *(const loose_floats *)&X_buffer0[t3 + 16];
      floats t78 = max_v(t74, X_77);
      floats X_79 = *(const loose_floats *)&X_buffer0[t3 + 80];
      floats t80 = max_v(t76, X_79);
      floats t81 = max_v(t78, X_75);
      floats X_82 = *(const loose_floats *)&X_buffer0[t3 + 112];
      floats t83 = max_v(t80, X_82);
      floats X_84 = load_masked(&X_buffer0[t3 + (-12)], t18);
      floats t85 = select_v(t18, X_84, t2);
      floats t86 = max_v(t81, t85);
      floats X_87 = *(const loose_floats *)&X_buffer0[t3 + 52];
      floats t88 = max_v(t83, X_87);
      floats X_89 = *(const loose_floats *)&X_buffer0[t3 + 20];
      floats t90 = max_v(t86, X_89);
      floats X_91 = *(const loose_floats *)&X_buffer0[t3 + 84];
      floats t92 = max_v(t88, X_91);
      floats t93 = max_v(t90, X_87);
      floats X_94 = *(const loose_floats *)&X_buffer0[t3 + 116];
      floats t95 = max_v(t92, X_94);
      floats t96 = max_v(t85, X_89);
      floats t97 = max_v(X_87, X_91);
      floats t98 = max_v(t96, X_87);
      floats t99 = max_v(t97, X_94);
      floats X_100 = load_masked(&X_buffer0[t3 + (-8)], t18);
      floats t101 = max_v(t98, select_v(t18, X_100, t2));
      floats X_102 = *(const loose_floats *)&X_buffer0[t3 + 56];
      floats t103 = max_v(t99, X_102);
      floats X_104 = *(const loose_floats *)&X_buffer0[t3 + 24];
      floats t105 = max_v(t101, X_104);
      floats X_106 = *(const loose_floats *)&X_buffer0[t3 + 88];
      floats t107 = max_v(t103, X_106);
      floats t108 = max_v(t105, X_102);
      floats X_109 = *(const loose_floats *)&X_buffer0[t3 + 120];
      floats t110 = max_v(t107, X_109);
      floats X_111 = load_masked(&X_buffer0[t8], t18);
      floats t112 = max_v(t108, select_v(t18, X_111, t2));
      floats X_113 = *(const loose_floats *)&X_buffer0[t11];
      floats t114 = max_v(t110, X_113);
      floats X_115 = *(const loose_floats *)&X_buffer0[t5];
      floats t116 = max_v(t112, X_115);
      floats X_117 = *(const loose_floats *)&X_buffer0[t15];
      floats t118 = max_v(t114, X_117);
      floats t119 = max_v(t116, X_113);
      floats X_120 = *(const loose_floats *)&X_buffer0[t3 + 124];
      floats t121 = max_v(t118, X_120);
      long t122 = loop0 * 32;
      *(loose_floats *)&Y_buffer1[t122] = t39;
      *(loose_floats *)&Y_buffer1[t122 + 4] = t66;
      *(loose_floats *)&Y_buffer1[t122 + 8] = t93;
      *(loose_floats *)&Y_buffer1[t122 + 12] = t119;
      *(loose_floats *)&Y_buffer1[t122 + 16] = t41;
      *(loose_floats *)&Y_buffer1[t122 + 20] = t68;
      *(loose_floats *)&Y_buffer1[t122 + 24] = t95;
      *(loose_floats *)&Y_buffer1[t122 + 28] = t121;
    }
  }
}

RUNS_ONCE LINKAGE void W_panels_kernel3(void *const *buffers, float *scratch, long first, long last) {
  const float *W_buffer1 = buffers[0];
  float *W_panels_buffer7 = buffers[1];
  (void)scratch;
  for (long group = first; group < last; group++) {
    for (long loop0 = 0; loop0 < 3; loop0++) {
      long t0 = loop0 * 12;
      for (long loop1 = 0; loop1 < 3; loop1++) {
        long t1 = t0 + (loop1 * 4);
        floats W_2 = *(const loose_floats *)&W_buffer1[t1];
        *(loose_floats *)&W_panels_buffer7[t1] = W_2;
      }
    }
  }
}

LINKAGE void Y_kernel4(void *const *buffers, float *scratch, long first, long last) {
  const float *X_buffer0 = buffers[0];
  const float *W_panels_buffer7 = buffers[1];
  const float *W2_buffer2 = buffers[2];
  float *Y_buffer3 = buffers[3];
  (void)scratch;
  for (long group = first; group < last; group++) {
    ints t0 = splat_int(-(0));
    floats W_panels_1 = *(const loose_floats *)&W_panels_buffer7[0];
    floats W_panels_2 = *(const loose_floats *)&W_panels_buffer7[4];
    floats W_panels_3 = *(const loose_floats *)&W_panels_buffer7[8];
    floats W_panels_4 = *(const loose_floats *)&W_panels_buffer7[12];
    floats W_panels_5 = *(const loose_floats *)&W_panels_buffer7[16];
    floats W_panels_6 = *(const loose_floats *)&W_panels_buffer7[20];
    floats W_panels_7 = *(const loose_floats *)&W_panels_buffer7[24];
    floats W_panels_8 = *(const loose_floats *)&W_panels_buffer7[28];
    floats W_panels_9 = *(const loose_floats *)&W_panels_buffer7[32];
    floats W2_10 = *(const loose_floats *)&W2_buffer2[0];
    floats t11 = splat(0.0f);
    floats t12 = splat(6.0f);
    for (long loop0 = 0; loop0 < 2; loop0++) {
      long t13 = loop0 * 32;
      floats X_14 = load_masked(&X_buffer0[t13 + (-20)], t0);
      floats t15 = X_14 * W_panels_1;
      ints t16 = splat_int(-(loop0 >= 1));
      floats X_17 = load_masked(&X_buffer0[t13 + (-16)], t16);
      floats t18 = X_17 * W_panels_1;
      floats X_19 = load_masked(&X_buffer0[t13 + (-12)], t16);
      floats t20 = X_19 * W_panels_1;
      floats X_21 = load_masked(&X_buffer0[t13 + (-8)], t16);
      floats t22 = X_21 * W_panels_1;
      floats t23 = fma_v(X_17, W_panels_2, t15);
      floats t24 = fma_v(X_19, W_panels_2, t18);
      floats t25 = fma_v(X_21, W_panels_2, t20);
      long t26 = t13 + (-4);
      floats X_27 = load_masked(&X_buffer0[t26], t16);
      floats t28 = fma_v(X_27, W_panels_2, t22);
      floats t29 = fma_v(X_19, W_panels_3, t23);
      floats t30 = fma_v(X_21, W_panels_3, t24);
      floats t31 = fma_v(X_27, W_panels_3, t25);
      floats X_32 = load_masked(&X_buffer0[t13], t0);
      floats t33 = fma_v(X_32, W_panels_3, t28);
      floats X_34 = load_masked(&X_buffer0[t26], t0);
      floats t35 = X_34 * W_panels_1;
      floats X_36 = *(const loose_floats *)&X_buffer0[t13];
      floats t37 = X_36 * W_panels_1;
      long t38 = t13 + 4;
      floats X_39 = *(const loose_floats *)&X_buffer0[t38];
      floats t40 = X_39 * W_panels_1;
      long t41 = t13 + 8;
      floats X_42 = *(const loose_floats *)&X_buffer0[t41];
      floats t43 = X_42 * W_panels_1;
      floats t44 = fma_v(X_36, W_panels_2, t35);
      floats t45 = fma_v(X_39, W_panels_2, t37);
      floats t46 = fma_v(X_42, W_panels_2, t40);
      long t47 = t13 + 12;
      floats X_48 = *(const loose_floats *)&X_buffer0[t47];
      floats t49 = fma_v(X_48, W_panels_2, t43);
      floats t50 = fma_v(X_39, W_panels_3, t44);
      floats t51 = fma_v(X_42, W_panels_3, t45);
      floats t52 = fma_v(X_48, W_panels_3, t46);
      long t53 = t13 + 16;
      floats X_54 = load_masked(&X_buffer0[t53], t0);
      floats t55 = fma_v(X_54, W_panels_3, t49);
      floats t56 = fma_v(X_34, W_panels_4, t29);
      floats t57 = fma_v(X_36, W_panels_4, t30);
      floats t58 = fma_v(X_39, W_panels_4, t31);
      floats t59 = fma_v(X_42, W_panels_4, t33);
      floats t60 = fma_v(X_36, W_panels_5, t56);
      floats t61 = fma_v(X_39, W_panels_5, t57);
      floats t62 = fma_v(X_42, W_panels_5, t58);
      floats t63 = fma_v(X_48, W_panels_5, t59);
      floats t64 = fma_v(X_39, W_panels_6, t60);
      floats t65 = fma_v(X_42, W_panels_6, t61);
      floats t66 = fma_v(X_48, W_panels_6, t62);
      floats t67 = fma_v(X_54, W_panels_6, t63);
      floats X_68 = load_masked(&X_buffer0[t47], t0);
      floats t69 = fma_v(X_68, W_panels_4, t50);
      floats X_70 = *(const loose_floats *)&X_buffer0[t53];
      floats t71 = fma_v(X_70, W_panels_4, t51);
      long t72 = t13 + 20;
      floats X_73 = *(const loose_floats *)&X_buffer0[t72];
      floats t74 = fma_v(X_73, W_panels_4, t52);
      long t75 = t13 + 24;
      floats X_76 = *(const loose_floats *)&X_buffer0[t75];
      floats t77 = fma_v(X_76, W_panels_4, t55);
      floats t78 = fma_v(X_70, W_panels_5, t69);
      floats t79 = fma_v(X_73, W_panels_5, t71);
      floats t80 = fma_v(X_76, W_panels_5, t74);
      long t81 = t13 + 28;
      floats X_82 = *(const loose_floats *)&X_buffer0[t81];
      floats t83 = fma_v(X_82, W_panels_5, t77);
      floats t84 = fma_v(X_73, W_panels_6, t78);
      floats t85 = fma_v(X_76, W_panels_6, t79);
      floats t86 = fma_v(X_82, W_panels_6, t80);
      long t87 = t13 + 32;
      floats X_88 = load_masked(&X_buffer0[t87], t0);
      floats t89 = fma_v(X_88, W_panels_6, t83);
      floats t90 = fma_v(X_68, W_panels_7, t64);
      floats t91 = fma_v(X_70, W_panels_7, t65);
      floats t92 = fma_v(X_73, W_panels_7, t66);
      floats t93 = fma_v(X_76, W_panels_7, t67);
      floats t94 = fma_v(X_70, W_panels_8, t90);
      floats t95 = fma_v(X_73, W_panels_8, t91);
      floats t96 = fma_v(X_76, W_panels_8, t92);
      floats t97 = fma_v(X_82, W_panels_8, t93);
      floats t98 = fma_v(X_73, W_panels_9, t94);
      floats t99 = fma_v(X_76, W_panels_9, t95);
      floats t100 = fma_v(X_82, W_panels_9, t96);
      floats t101 = fma_v(X_88, W_panels_9, t97);
      floats X_102 = load_masked(&X_buffer0[t81], t0);
      floats t103 = fma_v(X_102, W_panels_7, t84);
      ints t104 = splat_int(-(0 >= loop0));
      floats X_105 = load_masked(&X_buffer0[t87], t104);
      floats t106 = fma_v(X_105, W_panels_7, t85);
      floats X_107 = load_masked(&X_buffer0[t13 + 36], t104);
      floats t108 = fma_v(X_107, W_panels_7, t86);
      floats X_109 = load_masked(&X_buffer0[t13 + 40], t104);
      floats t110 = fma_v(X_109, W_panels_7, t89);
      floats t111 = fma_v(X_105, W_panels_8, t103);
      floats t112 = fma_v(X_107, W_panels_8, t106);
      floats t113 = fma_v(X_109, W_panels_8, t108);
      floats X_114 = load_masked(&X_buffer0[t13 + 44], t104);
      floats t115 = fma_v(X_114, W_panels_8, t110);
      floats t116 = fma_v(X_107, W_panels_9, t111);
      floats t117 = fma_v(X_109, W_panels_9, t112);
      floats t118 = fma_v(X_114, W_panels_9, t113);
      floats X_119 = load_masked(&X_buffer0[t13 + 48], t0);
      floats t120 = fma_v(X_119, W_panels_9, t115);
      floats t121 = t98 + W2_10;
      floats t122 = max_v(t121, t11);
      floats t123 = min_v(t122, t12);
      *(loose_floats *)&Y_buffer3[t13] = t123;
      floats t124 = t99 + W2_10;
      floats t125 = max_v(t124, t11);
      floats t126 = min_v(t125, t12);
      *(loose_floats *)&Y_buffer3[t38] = t126;
      floats t127 = t100 + W2_10;
      floats t128 = max_v(t127, t11);
      floats t129 = min_v(t128, t12);
      *(loose_floats *)&Y_buffer3[t41] = t129;
      floats t130 = t101 + W2_10;
      floats t131 = max_v(t130, t11);
      floats t132 = min_v(t131, t12);
      *(loose_floats *)&Y_buffer3[t47] = t132;
      floats t133 = t116 + W2_10;
      floats t134 = max_v(t133, t11);
      floats t135 = min_v(t134, t12);
      *(loose_floats *)&Y_buffer3[t53] = t135;
      floats t136 = t117 + W2_10;
      floats t137 = max_v(t136, t11);
      floats t138 = min_v(t137, t12);
      *(loose_floats *)&Y_buffer3[t72] = t138;
      floats t139 = t118 + W2_10;
      floats t140 = max_v(t139, t11);
      floats t141 = min_v(t140, t12);
      *(loose_floats *)&Y_buffer3[t75] = t141;
      floats t142 = t120 + W2_10;
      floats t143 = max_v(t142, t11);
      floats t144 = min_v(t143, t12);
      *(loose_floats *)&Y_buffer3[t81] = t144;
    }
  }
}

RUNS_ONCE LINKAGE void W_panels_kernel5(void *const *buffers, float *scratch, long first, long last) {
  const float *W_buffer2 = buffers[0];
  float *W_panels_buffer7 = buffers[1];
  (void)scratch;
  for (long group = first; group < last; group++) {
    for (long loop0 = 0; loop0 < 4; loop0++) {
      long t0 = loop0 * 4;
      floats W_1 = *(const loose_floats *)&W_buffer2[t0];
      *(loose_floats *)&W_panels_buffer7[t0] = W_1;
    }
  }
}

LINKAGE void Y_kernel6(void *const *buffers, float *scratch, long first, long last) {
  const float *X_buffer0 = buffers[0];
  const float *W_panels_buffer7 = buffers[1];
  const float *X2_buffer1 = buffers[2];
  float *Y_buffer3 = buffers[3];
  (void)scratch;
  for (long group = first; group < last; group++) {
    floats W_panels_0 = *(const loose_floats *)&W_panels_buffer7[0];
    floats W_panels_1 = *(const loose_floats *)&W_panels_buffer7[4];
    floats W_panels_2 = *(const loose_floats *)&W_panels_buffer7[8];
    floats W_panels_3 = *(const loose_floats *)&W_panels_buffer7[12];
    for (long loop0 = 0; loop0 < 4; loop0++) {
      long t4 = loop0 * 16;
      float X_5 = X_buffer0[t4];
      floats t6 = splat(X_5) * W_panels_0;
      long t7 = t4 + 4;
      float X_8 = X_buffer0[t7];
      floats t9 = splat(X_8) * W_panels_0;
      long t10 = t4 + 8;
      float X_11 = X_buffer0[t10];
      floats t12 = splat(X_11) * W_panels_0;
      long t13 = t4 + 12;
      float X_14 = X_buffer0[t13];
      floats t15 = splat(X_14) * W_panels_0;
      float X_16 = X_buffer0[t4 + 1];
      floats t17 = fma_v(splat(X_16), W_panels_1, t6);
      float X_18 = X_buffer0[t4 + 5];
      floats t19 = fma_v(splat(X_18), W_panels_1, t9);
      float X_20 = X_buffer0[t4 + 9];
      floats t21 = fma_v(splat(X_20), W_panels_1, t12);
      float X_22 = X_buffer0[t4 + 13];
      floats t23 = fma_v(splat(X_22), W_panels_1, t15);
      float X_24 = X_buffer0[t4 + 2];
      floats t25 = fma_v(splat(X_24), W_panels_2, t17);
      float X_26 = X_buffer0[t4 + 6];
      floats t27 = fma_v(splat(X_26), W_panels_2, t19);
      float X_28 = X_buffer0[t4 + 10];
      floats t29 = fma_v(splat(X_28), W_panels_2, t21);
      float X_30 = X_buffer0[t4 + 14];
      floats t31 = fma_v(splat(X_30), W_panels_2, t23);
      float X_32 = X_buffer0[t4 + 3];
      floats t33 = fma_v(splat(X_32), W_panels_3, t25);
      float X_34 = X_buffer0[t4 + 7];
      floats t35 = fma_v(splat(X_34), W_panels_3, t27);
      float X_36 = X_buffer0[t4 + 11];
      floats t37 = fma_v(splat(X_36), W_panels_3, t29);
      float X_38 = X_buffer0[t4 + 15];
      floats t39 = fma_v(splat(X_38), W_panels_3, t31);
      floats X2_40 = *(const loose_floats *)&X2_buffer1[t4];
      floats t41 = t33 + X2_40;
      *(loose_floats *)&Y_buffer3[t4] = t41;
      floats X2_42 = *(const loose_floats *)&X2_buffer1[t7];
      floats t43 = t35 + X2_42;
      *(loose_floats *)&Y_buffer3[t7] = t43;
      floats X2_44 = *(const loose_floats *)&X2_buffer1[t10];
      floats t45 = t37 + X2_44;
      *(loose_floats *)&Y_buffer3[t10] = t45;
      floats X2_46 = *(const loose_floats *)&X2_buffer1[t13];
      floats t47 = t39 + X2_46;
      *(loose_floats *)&Y_buffer3[t13] = t47;
    }
  }
}

LINKAGE void Y_kernel7(void *const *buffers, float *scratch, long first, long last) {
  const float *X_buffer0 = buffers[0];
  float *Y_buffer1 = buffers[1];
  (void)scratch;
  for (long group = first; group < last; group++) {
    floats Y_sum_acc0 = splat(0.0f);
    for (long loop0 = 0; loop0 < 2; loop0++) {
      long t0 = loop0 * 32;
      floats X_1 = *(const loose_floats *)&X_buffer0[t0];
      floats t2 = Y_sum_acc0 + X_1;
      floats X_3 = *(const loose_floats *)&X_buffer0[t0 + 16];
      floats t4 = t2 + X_3;
      floats X_5 = *(const loose_floats *)&X_buffer0[t0 + 4];
      floats t6 = t4 + X_5;
      floats X_7 = *(const loose_floats *)&X_buffer0[t0 + 20];
      floats t8 = t6 + X_7;
      floats X_9 = *(const loose_floats *)&X_buffer0[t0 + 8];
      floats t10 = t8 + X_9;
      floats X_11 = *(const loose_floats *)&X_buffer0[t0 + 24];
      floats t12 = t10 + X_11;
      floats X_13 = *(const loose_floats *)&X_buffer0[t0 + 12];
      floats t14 = t12 + X_13;
      floats X_15 = *(const loose_floats *)&X_buffer0[t0 + 28];
      floats t16 = t14 + X_15;
      Y_sum_acc0 = t16;
    }
    floats t17 = Y_sum_acc0 / splat(16.0f);
    *(loose_floats *)&Y_buffer1[0] = t17;
  }
}

RUNS_ONCE LINKAGE void W_panels_kernel8(void *const *buffers, float *scratch, long first, long last) {
  const float *W_buffer1 = buffers[0];
  float *W_panels_buffer7 = buffers[1];
  (void)scratch;
  for (long group = first; group < last; group++) {
    for (long loop0 = 0; loop0 < 2; loop0++) {
      long t0 = min_int(loop0 * 4, 1) * 4;
      long t1 = loop0 * 16;
      for (long loop1 = 0; loop1 < 4; loop1++) {
        long t2 = t0 + loop1;
        float W_3 = W_buffer1[t2];
        float W_4 = W_buffer1[t2 + 4];
        float W_5 = W_buffer1[t2 + 8];
        float W_6 = W_buffer1[t2 + 12];
        *(loose_floats *)&W_panels_buffer7[t1 + (loop1 * 4)] = ((floats){W_3, W_4, W_5, W_6});
      }
    }
  }
}

LINKAGE void Y_kernel9(void *const *buffers, float *scratch, long first, long last) {
  const float *X_buffer0 = buffers[0];
  const float *W_panels_buffer7 = buffers[1];
  const float *W2_buffer2 = buffers[2];
  float *Y_buffer3 = buffers[3];
  (void)scratch;
  for (long group = first; group < last; group++) {
    float X_0 = X_buffer0[0];
    floats t1 = splat(X_0);
    float X_2 = X_buffer0[1];
    floats t3 = splat(X_2);
    float X_4 = X_buffer0[2];
    floats t5 = splat(X_4);
    float X_6 = X_buffer0[3];
    floats t7 = splat(X_6);
    for (long loop0 = 0; loop0 < 2; loop0++) {
      long t8 = loop0 * 16;
      floats W_panels_9 = *(const loose_floats *)&W_panels_buffer7[t8];
      floats t10 = t1 * W_panels_9;
      floats W_panels_11 = *(const loose_floats *)&W_panels_buffer7[t8 + 4];
      floats t12 = fma_v(t3, W_panels_11, t10);
      floats W_panels_13 = *(const loose_floats *)&W_panels_buffer7[t8 + 8];
      floats t14 = fma_v(t5, W_panels_13, t12);
      floats W_panels_15 = *(const loose_floats *)&W_panels_buffer7[t8 + 12];
      floats t16 = fma_v(t7, W_panels_15, t14);
      long t17 = min_int(loop0 * 4, 1);
      floats W2_18 = *(const loose_floats *)&W2_buffer2[t17];
      floats t19 = t16 + W2_18;
      *(loose_floats *)&Y_buffer3[t17] = t19;
    }
  }
}

LINKAGE void Y_kernel10(void *const *buffers, float *scratch, long first, long last) {
  const float *X_buffer0 = buffers[0];
  float *T2_staged5 = scratch + 0;
  float *Y_buffer4 = buffers[1];
  for (long group = first; group < last; group++) {
    float X_0 = X_buffer0[0];
    float X_1 = X_buffer0[1];
    float t2 = max_s(X_0, X_1);
    float X_3 = X_buffer0[2];
    float t4 = max_s(t2, X_3);
    float X_5 = X_buffer0[3];
    float t6 = max_s(t4, X_5);
    float X_7 = X_buffer0[4];
    float t8 = max_s(t6, X_7);
    floats t9 = splat(t8);
    for (long loop0 = 0; loop0 < 2; loop0++) {
      long t10 = min_int(loop0 * 4, 1);
      floats X_11 = *(const loose_floats *)&X_buffer0[t10];
      floats t12 = X_11 - t9;
      *(loose_floats *)&T2_staged5[t10] = exp_v(t12);
    }
    float T2_13 = T2_staged5[0];
    float T2_14 = T2_staged5[1];
    float t15 = T2_13 + T2_14;
    float T2_16 = T2_staged5[2];
    float t17 = t15 + T2_16;
    float T2_18 = T2_staged5[3];
    float t19 = t17 + T2_18;
    float T2_20 = T2_staged5[4];
    float t21 = t19 + T2_20;
    float t22 = 1.0f / t21;
    floats t23 = splat(t22);
    for (long loop0 = 0; loop0 < 2; loop0++) {
      long t24 = min_int(loop0 * 4, 1);
      floats T2_25 = *(const loose_floats *)&T2_staged5[t24];
      floats t26 = T2_25 * t23;
      *(loose_floats *)&Y_buffer4[t24] = t26;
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
  {INPUT, 768},
  {PREPARED_WEIGHT, 432},
  {KEPT_WEIGHT, 16},
  {PREPARED_WEIGHT, 144},
  {KEPT_WEIGHT, 16},
  {PREPARED_WEIGHT, 64},
  {PREPARED_WEIGHT, 80},
  {KEPT_WEIGHT, 20},
  {OUTPUT, 20},
  {TEMPORARY, 1024},
  {TEMPORARY, 432},
  {TEMPORARY, 256},
  {TEMPORARY, 144},
  {TEMPORARY, 256},
  {TEMPORARY, 64},
  {TEMPORARY, 128},
};

struct step {
  tasks_function *tasks;
  long count;
  /* Positions among the tensors, up to a -1. */
  int bindings[MOST_BINDINGS + 1];
};
static const struct step prepare_steps[] = {
  {W_panels_kernel0, 1, {1, 10, -1}},
  {W_panels_kernel3, 1, {3, 12, -1}},
  {W_panels_kernel5, 1, {5, 14, -1}},
  {W_panels_kernel8, 1, {6, 15, -1}},
  {NULL, 0, {-1}},
};
static const struct step run_steps[] = {
  {Y_kernel1, 1, {0, 10, 2, 9, -1}},
  {Y_kernel2, 1, {9, 11, -1}},
  {Y_kernel4, 1, {11, 12, 4, 9, -1}},
  {Y_kernel6, 1, {9, 14, 11, 13, -1}},
  {Y_kernel7, 1, {13, 11, -1}},
  {Y_kernel9, 1, {11, 15, 7, 13, -1}},
  {Y_kernel10, 1, {13, 8, -1}},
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

#include <stdio.h>

/* Each step that prepares reads one weight, so only one is ever in memory twice. */
static int load_weight(struct state *state, int weight, FILE *file) {
  size_t bytes = tensors[weight].bytes;
  void *passing = tensors[weight].role == PREPARED_WEIGHT ? (state->buffers[weight] = malloc(bytes)) : NULL;
  int whole = state->buffers[weight] && fread(state->buffers[weight], 1, bytes, file) == bytes;
  for (const struct step *step = prepare_steps; whole && step->tasks; step++)
    for (int at = 0; step->bindings[at] >= 0; at++)
      if (step->bindings[at] == weight) take_step(state, step);
  free(passing);
  return whole;
}

void *kernel_load(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) return NULL;
  struct state *state = allocate_state();
  int whole = state != NULL;
  for (int at = 0; whole && at < TENSORS; at++)
    if (tensors[at].role == KEPT_WEIGHT || tensors[at].role == PREPARED_WEIGHT) whole = load_weight(state, at, file);
  whole = whole && fgetc(file) == EOF;
  fclose(file);
  if (whole) return state;
  kernel_destroy(state);
  return NULL;
}
