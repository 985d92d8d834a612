// DEVICE
#define DEVICE __device__ __forceinline__

// i8
using i8 = signed char;

// i16
using i16 = short;

// i32
using i32 = int;

// i64
using i64 = long long;

// u8
using u8 = unsigned char;

// u16
using u16 = unsigned short;

// u32
using u32 = unsigned;

// u64
using u64 = unsigned long long;

// f32
using f32 = float;

// f64
using f64 = double;

// bit_cast
template <class To, class From> DEVICE To bit_cast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// select
// Evaluates both values, which `?:` would turn into a branch.
template <class T> DEVICE T select(bool condition, T a, T b) { return condition ? a : b; }

// opaque
// For a side of a comparison. NVRTC takes `x < 0 ? x : 0` for a minimum, which keeps -0.
DEVICE f32 opaque(f32 x) { asm("" : "+f"(x)); return x; }
DEVICE f64 opaque(f64 x) { asm("" : "+d"(x)); return x; }

// wrapping_add
DEVICE i32 wrapping_add(i32 a, i32 b) { return i32(u32(a) + u32(b)); }
DEVICE i64 wrapping_add(i64 a, i64 b) { return i64(u64(a) + u64(b)); }

// wrapping_sub
DEVICE i32 wrapping_sub(i32 a, i32 b) { return i32(u32(a) - u32(b)); }
DEVICE i64 wrapping_sub(i64 a, i64 b) { return i64(u64(a) - u64(b)); }

// wrapping_mul
DEVICE i32 wrapping_mul(i32 a, i32 b) { return i32(u32(a) * u32(b)); }
DEVICE i64 wrapping_mul(i64 a, i64 b) { return i64(u64(a) * u64(b)); }

// wrapping_neg
DEVICE i32 wrapping_neg(i32 x) { return i32(0 - u32(x)); }
DEVICE i64 wrapping_neg(i64 x) { return i64(0 - u64(x)); }

// wrapping_abs
template <class T> DEVICE T wrapping_abs(T x) { return x < 0 ? wrapping_neg(x) : x; }

// saturate_i32
// `cvt` saturates, but turns NaN into 0 only from f32 to 32 bits.
DEVICE i32 saturate_i32(f32 x) { i32 y; asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(y) : "f"(x)); return y; }
DEVICE i32 saturate_i32(f64 x) { i32 y; asm("cvt.rzi.s32.f64 %0, %1;" : "=r"(y) : "d"(x)); return x == x ? y : 0; }

// saturate_u32
DEVICE u32 saturate_u32(f32 x) { u32 y; asm("cvt.rzi.u32.f32 %0, %1;" : "=r"(y) : "f"(x)); return y; }
DEVICE u32 saturate_u32(f64 x) { u32 y; asm("cvt.rzi.u32.f64 %0, %1;" : "=r"(y) : "d"(x)); return x == x ? y : 0; }

// saturate_i64
DEVICE i64 saturate_i64(f32 x) { i64 y; asm("cvt.rzi.s64.f32 %0, %1;" : "=l"(y) : "f"(x)); return x == x ? y : 0; }
DEVICE i64 saturate_i64(f64 x) { i64 y; asm("cvt.rzi.s64.f64 %0, %1;" : "=l"(y) : "d"(x)); return x == x ? y : 0; }

// saturate_u64
DEVICE u64 saturate_u64(f32 x) { u64 y; asm("cvt.rzi.u64.f32 %0, %1;" : "=l"(y) : "f"(x)); return x == x ? y : 0; }
DEVICE u64 saturate_u64(f64 x) { u64 y; asm("cvt.rzi.u64.f64 %0, %1;" : "=l"(y) : "d"(x)); return x == x ? y : 0; }

// hypot_f64
// CUDA's `hypot` rounds up to infinity at the largest f64, however small the other side is.
DEVICE f64 hypot_f64(f64 a, f64 b) {
    const f64 longer = fmax(fabs(a), fabs(b)), shorter = fmin(fabs(a), fabs(b));
    return shorter < longer * 0x1p-27 ? longer : hypot(a, b);
}

// fast_div
DEVICE f32 fast_div(f32 a, f32 b) { asm("div.approx.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }

// fast_sqrt
DEVICE f32 fast_sqrt(f32 x) { asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }

// fast_rsqrt
DEVICE f32 fast_rsqrt(f32 x) { asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }

// fast_exp2
DEVICE f32 fast_exp2(f32 x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }

// fast_exp
DEVICE f32 fast_exp(f32 x) { return fast_exp2(x * 1.442695f); }

// fast_log2
DEVICE f32 fast_log2(f32 x) { asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }

// fast_log
DEVICE f32 fast_log(f32 x) { return fast_log2(x) * 0.6931472f; }

// fast_log10
DEVICE f32 fast_log10(f32 x) { return fast_log2(x) * 0.30103f; }

// fast_tanh
DEVICE f32 fast_tanh(f32 x) { asm("tanh.approx.f32 %0, %0;" : "+f"(x)); return x; }

// short_erf
// A fit of atanh(erf(x)). The relative error is under 6e-4: a sixth of a step of bf16.
DEVICE f32 short_erf(f32 x) {
    const f32 square = fminf(x * x, 16.0f);
    return fast_tanh(x * (1.1283138f + square * (0.10364229f + square * -0.0016163843f)));
}

// add_carry
// In this form the assembler keeps the carry in a flag.
DEVICE u64 add_carry(u64 high, u64 a, u64 b) {
    return u64((((unsigned __int128)high << 64 | a) + b) >> 64);
}
