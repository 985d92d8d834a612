// odd_one
// Of a number rounded down and up. Rounding it to 16 bits gives what rounding the number would.
DEVICE f32 odd_one(f32 down, f32 up) { return __float_as_uint(down) & 1 ? down : up; }

// f64_to_odd
DEVICE f32 f64_to_odd(f64 x) { return odd_one(__double2float_rd(x), __double2float_ru(x)); }

// i32_to_odd
DEVICE f32 i32_to_odd(i32 x) { return odd_one(__int2float_rd(x), __int2float_ru(x)); }

// u32_to_odd
DEVICE f32 u32_to_odd(u32 x) { return odd_one(__uint2float_rd(x), __uint2float_ru(x)); }

// i64_to_odd
DEVICE f32 i64_to_odd(i64 x) { return odd_one(__ll2float_rd(x), __ll2float_ru(x)); }

// u64_to_odd
DEVICE f32 u64_to_odd(u64 x) { return odd_one(__ull2float_rd(x), __ull2float_ru(x)); }

// f16
// The assembler merges neighbouring operations and conversions into their two-element forms.
struct f16 {
    u16 bits;
    f16() = default;
    DEVICE explicit f16(f32 x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
    DEVICE explicit operator f32() const { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
};
DEVICE f16 operator+(f16 a, f16 b) { asm("add.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
DEVICE f16 operator-(f16 a, f16 b) { asm("sub.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
DEVICE f16 operator*(f16 a, f16 b) { asm("mul.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits)); return a; }
DEVICE f16 operator-(f16 x) { x.bits ^= 0x8000; return x; }

// bf16
// The assembler merges neighbouring operations and conversions into their two-element forms.
struct bf16 {
    u16 bits;
    bf16() = default;
    DEVICE explicit bf16(f32 x) {
#if __CUDA_ARCH__ >= 800
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
        const u32 word = __float_as_uint(x);
        bits = x == x ? (word + 0x7fff + (word >> 16 & 1)) >> 16 : 0x7fff;
#endif
    }
    DEVICE explicit operator f32() const { f32 x; asm("mov.b32 %0, {0, %1};" : "=f"(x) : "h"(bits)); return x; }
    // a * b + c. Sums and products are written with it, since sm_80 has no other bf16 arithmetic.
    DEVICE static bf16 fused(bf16 a, u16 b, u16 c) {
#if __CUDA_ARCH__ >= 800
        asm("fma.rn.bf16 %0, %0, %1, %2;" : "+h"(a.bits) : "h"(b), "h"(c));
        return a;
#else
        return bf16(fmaf(f32(a), __uint_as_float(u32(b) << 16), __uint_as_float(u32(c) << 16)));
#endif
    }
};
DEVICE bf16 operator+(bf16 a, bf16 b) { return bf16::fused(a, 0x3f80 /* 1 */, b.bits); }
DEVICE bf16 operator-(bf16 a, bf16 b) { return bf16::fused(b, 0xbf80 /* -1 */, a.bits); }
DEVICE bf16 operator*(bf16 a, bf16 b) { return bf16::fused(a, b.bits, 0x8000 /* -0 */); }
DEVICE bf16 operator-(bf16 x) { x.bits ^= 0x8000; return x; }

// fma_f16
DEVICE f16 fma_f16(f16 a, f16 b, f16 c) { asm("fma.rn.f16 %0, %0, %1, %2;" : "+h"(a.bits) : "h"(b.bits), "h"(c.bits)); return a; }

// fma_bf16
DEVICE bf16 fma_bf16(bf16 a, bf16 b, bf16 c) {
#if __CUDA_ARCH__ >= 800
    return bf16::fused(a, b.bits, c.bits);
#else
    return bf16(odd_one(__fmaf_rd(f32(a), f32(b), f32(c)), __fmaf_ru(f32(a), f32(b), f32(c))));
#endif
}

// min_f16
DEVICE f16 min_f16(f16 a, f16 b) {
#if __CUDA_ARCH__ >= 800
    asm("min.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));
    return a;
#else
    return f16(fminf(f32(a), f32(b)));
#endif
}

// max_f16
DEVICE f16 max_f16(f16 a, f16 b) {
#if __CUDA_ARCH__ >= 800
    asm("max.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));
    return a;
#else
    return f16(fmaxf(f32(a), f32(b)));
#endif
}

// min_bf16
DEVICE bf16 min_bf16(bf16 a, bf16 b) {
#if __CUDA_ARCH__ >= 800
    asm("min.bf16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));
    return a;
#else
    return bf16(fminf(f32(a), f32(b)));
#endif
}

// max_bf16
DEVICE bf16 max_bf16(bf16 a, bf16 b) {
#if __CUDA_ARCH__ >= 800
    asm("max.bf16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));
    return a;
#else
    return bf16(fmaxf(f32(a), f32(b)));
#endif
}

// fma_f16x2
DEVICE u32 fma_f16x2(u32 a, u32 b, u32 c) { asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c)); return a; }

// fma_bf16x2
DEVICE u32 fma_bf16x2(u32 a, u32 b, u32 c) { asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c)); return a; }

// splat_low
DEVICE u32 splat_low(u32 pair) {
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {low, low}; }" : "+r"(pair));
    return pair;
}

// splat_high
DEVICE u32 splat_high(u32 pair) {
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {high, high}; }" : "+r"(pair));
    return pair;
}

// and_or
DEVICE u32 and_or(u32 a, u32 b, u32 c) { asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(a) : "r"(b), "r"(c)); return a; }
