//! Stand-ins for the headers that kernels include for nvcc's sake. NVRTC cannot read the host's, and declares their functions itself.

use std::ffi::CStr;

const INTEGERS: &CStr = cr"#pragma once
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t; typedef unsigned long long uint64_t;
typedef long long intptr_t; typedef unsigned long long uintptr_t;
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t; using ::size_t;
}
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 4294967295u
#define INT64_MAX 9223372036854775807ll
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615ull
";

const LIMITS: &CStr = cr"#pragma once
#define CHAR_BIT 8
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define LLONG_MAX 9223372036854775807ll
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ull
";

const FLOATS: &CStr = cr"#pragma once
#define FLT_MAX 3.40282347e38f
#define FLT_MIN 1.17549435e-38f
#define FLT_EPSILON 1.19209290e-7f
#define DBL_MAX 1.7976931348623157e308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
";

const MATH: &CStr = cr"#pragma once
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LN2 0.6931471805599453
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
namespace std {
using ::abs; using ::fabs; using ::floor; using ::ceil; using ::round; using ::fmin; using ::fmax; using ::fma; using ::sqrt;
using ::pow; using ::exp; using ::log; using ::sin; using ::cos; using ::tanh; using ::erf; using ::isnan; using ::isinf;
}
";

const EMPTY: [&CStr; 15] = [
    c"assert.h",
    c"cassert",
    c"cstddef",
    c"cstdio",
    c"cstdlib",
    c"cstring",
    c"cuda.h",
    c"cuda_runtime.h",
    c"cuda_runtime_api.h",
    c"device_launch_parameters.h",
    c"stdbool.h",
    c"stddef.h",
    c"stdio.h",
    c"stdlib.h",
    c"string.h",
];

/// The name and the text of each.
pub fn stand_ins() -> impl Iterator<Item = (&'static CStr, &'static CStr)> {
    let defining = [
        (c"stdint.h", INTEGERS),
        (c"inttypes.h", c"#include <stdint.h>"),
        (c"cstdint", c"#include <stdint.h>"),
        (c"limits.h", LIMITS),
        (c"climits", c"#include <limits.h>"),
        (c"float.h", FLOATS),
        (c"cfloat", c"#include <float.h>"),
        (c"math.h", MATH),
        (c"cmath", c"#include <math.h>"),
    ];
    defining.into_iter().chain(EMPTY.map(|name| (name, c"")))
}
