// CONVERTS_FP8
// Before CUDA 12.1, PTX has these conversions only from sm_90.
#define CONVERTS_FP8 (__CUDA_ARCH__ >= (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201 ? 890 : 900))

// round_to_fp8
// What `cvt.rn.satfinite` gives, for cards without it.
template <u32 Fraction, u32 Bias, u32 Max> DEVICE u32 round_to_fp8(f32 x) {
    const u32 word = __float_as_uint(x), size = word & 0x7fffffff, lost = 23 - Fraction;
    const u32 normal = (size - ((127 - Bias) << 23) + (1 << (lost - 1)) - 1 + (size >> lost & 1)) >> lost;
    // The last digit of this sum is one subnormal step.
    const u32 subnormal = __float_as_uint(__fadd_rn(fabsf(x), 1 << (24 - Bias - Fraction))) & 0xff;
    const u32 bits = size < (128 - Bias) << 23 ? subnormal : min(normal, Max);
    return x == x ? bits | (word >> 24 & 0x80) : 0x7f;
}

// narrow_e4m3
DEVICE u16 narrow_e4m3(f32 low, f32 high) {
#if CONVERTS_FP8
    u16 pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return round_to_fp8<3, 7, 0x7e>(low) | round_to_fp8<3, 7, 0x7e>(high) << 8;
#endif
}

// narrow_e5m2
DEVICE u16 narrow_e5m2(f32 low, f32 high) {
    u16 pair;
#if CONVERTS_FP8
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
#else
    pair = round_to_fp8<2, 15, 0x7b>(low) | round_to_fp8<2, 15, 0x7b>(high) << 8;
#endif
    // An infinity has saturated too, and its bits are the next.
    const f32 infinity = __uint_as_float(0x7f800000);
    return pair + (fabsf(low) == infinity ? 1 : 0) + (fabsf(high) == infinity ? 0x100 : 0);
}

// widen_e5m2
DEVICE u32 widen_e5m2(u16 pair) { return __byte_perm(pair, 0, 0x1404); }

// widen_e4m3
DEVICE u32 widen_e4m3(u16 pair) {
    u32 halves;
#if CONVERTS_FP8
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
#else
    // With its fields in their places, each is a 256th of its value. Only NaN carries into the top of the exponent.
    const u32 bytes = __byte_perm(pair, 0, 0x1404), sizes = bytes & 0x7f007f00, signs = 0x80008000;
    halves = (sizes | ((sizes + 0x01000100) & signs)) >> 1 | (bytes & signs);
    asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(halves) : "r"(0x5c005c00 /* 256 */));
#endif
    return halves;
}

// e4m3
struct e4m3 {
    u8 bits;
    e4m3() = default;
    DEVICE explicit e4m3(f32 x) : bits(narrow_e4m3(x, 0.0f)) {}
    DEVICE explicit operator f32() const { return f32(bit_cast<f16>(u16(widen_e4m3(bits)))); }
};

// e5m2
struct e5m2 {
    u8 bits;
    e5m2() = default;
    DEVICE explicit e5m2(f32 x) : bits(narrow_e5m2(x, 0.0f)) {}
    DEVICE explicit operator f32() const { return f32(bit_cast<f16>(u16(bits << 8))); }
};

// fma_fp8
template <class T> DEVICE T fma_fp8(T a, T b, T c) {
    return T(odd_one(__fmaf_rd(f32(a), f32(b), f32(c)), __fmaf_ru(f32(a), f32(b), f32(c))));
}
