//! The commonest functions in AVX2. A default build targets only SSE2, which has no fused
//! multiply-add, and an unoptimised one vectorises nothing by itself.

use core::arch::x86_64::*;
use core::mem::transmute;

use cubecl_ir::{Binary, Compare, DType, Op, Unary};

use super::{Call, Function};
use crate::registers::{CHUNK, View, each};

/// As [`super::function`], where this processor has a faster way.
pub(super) fn function(op: &Op, ty: DType) -> Option<Function> {
    let supported = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c");
    // SAFETY: the processor has the features that `avx2` enables.
    if supported { unsafe { avx2(op, ty) } } else { None }
}

#[inline(always)]
pub(super) fn low_bits(lanes: [u32; CHUNK]) -> u16 {
    // SAFETY: any bits are a vector, and every x86-64 processor has SSE2.
    unsafe {
        let [a, b, c, d] = transmute::<[u32; CHUNK], [__m128i; 4]>(lanes);
        let bytes = _mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d));
        _mm_movemask_epi8(_mm_slli_epi16::<7>(bytes)) as u16
    }
}

/// Eight lanes of a type.
type Floats = __m256;
type Ints = __m256i;
type Longs = [__m256i; 2];

/// Eight lanes in vector registers. `bytemuck` would check each conversion in a debug build.
trait Vector: Sized {
    type Word;
    fn split(lanes: [Self::Word; CHUNK]) -> [Self; 2];
    fn join(halves: [Self; 2]) -> [Self::Word; CHUNK];
}

macro_rules! vectors {
    ($($vector:ty: $word:ty),*) => {$(
        impl Vector for $vector {
            type Word = $word;

            #[inline(always)]
            fn split(lanes: [$word; CHUNK]) -> [Self; 2] {
                // SAFETY: any bits are a vector.
                unsafe { transmute::<[$word; CHUNK], [Self; 2]>(lanes) }
            }

            #[inline(always)]
            fn join(halves: [Self; 2]) -> [$word; CHUNK] {
                // SAFETY: a vector has no padding, and any bits are an integer.
                unsafe { transmute::<[Self; 2], [$word; CHUNK]>(halves) }
            }
        }
    )*};
}

vectors!(Floats: u32, Ints: u32, Longs: u64);

/// Makes a [`Function`] from a closure on vectors.
macro_rules! map {
    (|$($name:ident: $ty:ty),*| -> $out:ty $result:block) => {
        Box::new(move |call: &Call<'_>| {
            let [$($name,)* ..] = call.inputs;
            $(let $name = View::<<$ty as Vector>::Word>::new(call.banks, $name);)*
            let output = View::<<$out as Vector>::Word>::new(call.banks, call.output);
            each!(chunk in call.chunks.start..call.chunks.end => {
                $(let $name = <$ty>::split($name.chunk(chunk).0.get());)*
                let halves: [$out; 2] =
                    [{ $(let $name = $name[0];)* $result }, { $(let $name = $name[1];)* $result }];
                output.chunk(chunk).0.set(<$out>::join(halves));
            });
        }) as Function
    };
}

macro_rules! binary {
    (Longs, $function:expr) => {
        map!(|a: Longs, b: Longs| -> Longs { [$function(a[0], b[0]), $function(a[1], b[1])] })
    };
    ($ty:ty, $function:expr) => {
        map!(|a: $ty, b: $ty| -> $ty { $function(a, b) })
    };
}

macro_rules! compare_floats {
    ($predicate:ident) => {
        map!(|a: Floats, b: Floats| -> Ints {
            truth(_mm256_castps_si256(_mm256_cmp_ps::<$predicate>(a, b)))
        })
    };
}

#[target_feature(enable = "avx2,fma,f16c")]
fn avx2(op: &Op, ty: DType) -> Option<Function> {
    use DType::{BF16, F16, F32, I32, I64, U32, U64};
    Some(match (op, ty) {
        (&Op::Binary(op), F32) => float_binary(op)?,
        (&Op::Binary(op), U32 | I32) => int_binary(op, ty == I32)?,
        (&Op::Binary(op), U64 | I64) => long_binary(op, ty == I64)?,
        (&Op::Compare(op), _) => compare(op, ty)?,
        (Op::Unary(Unary::Sqrt), F32) => map!(|x: Floats| -> Floats { _mm256_sqrt_ps(x) }),
        (Op::MulAdd, F32) => {
            map!(|a: Floats, b: Floats, c: Floats| -> Floats { _mm256_fmadd_ps(a, b, c) })
        }
        (Op::Select, U32) => map!(|first: Ints, a: Floats, b: Floats| -> Floats {
            _mm256_blendv_ps(b, a, _mm256_castsi256_ps(_mm256_slli_epi32::<31>(first)))
        }),
        (Op::Cast(U64 | I64), U32) => map!(|x: Ints| -> Longs { extend(x) }),
        (Op::Cast(U32 | I32), U64 | I64) => map!(|x: Longs| -> Ints { truncate(x) }),
        (Op::Cast(F32), I32) => map!(|x: Ints| -> Floats { _mm256_cvtepi32_ps(x) }),
        (Op::Cast(F32), BF16) => map!(|x: Ints| -> Ints { _mm256_slli_epi32::<16>(x) }),
        (Op::Cast(F32), F16) => map!(|x: Ints| -> Floats {
            let (low, high) = (_mm256_castsi256_si128(x), _mm256_extracti128_si256::<1>(x));
            _mm256_cvtph_ps(_mm_packus_epi32(low, high))
        }),
        (Op::Cast(F16), F32) => map!(|x: Floats| -> Ints {
            _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(x))
        }),
        (Op::Cast(BF16), F32) => map!(|x: Floats| -> Ints { round_to_bf16(x) }),
        _ => return None,
    })
}

#[target_feature(enable = "avx2")]
fn float_binary(op: Binary) -> Option<Function> {
    // The processor's minimum and maximum give the second operand if either is NaN.
    let unless_nan =
        |result, a, b| _mm256_blendv_ps(result, a, _mm256_cmp_ps::<_CMP_UNORD_Q>(b, b));
    Some(match op {
        Binary::Add => binary!(Floats, _mm256_add_ps),
        Binary::Sub => binary!(Floats, _mm256_sub_ps),
        Binary::Mul => binary!(Floats, _mm256_mul_ps),
        Binary::Div => binary!(Floats, _mm256_div_ps),
        Binary::Min => {
            map!(|a: Floats, b: Floats| -> Floats { unless_nan(_mm256_min_ps(a, b), a, b) })
        }
        Binary::Max => {
            map!(|a: Floats, b: Floats| -> Floats { unless_nan(_mm256_max_ps(a, b), a, b) })
        }
        _ => return None,
    })
}

#[target_feature(enable = "avx2")]
fn int_binary(op: Binary, signed: bool) -> Option<Function> {
    let count = |count| _mm256_and_si256(count, _mm256_set1_epi32(31));
    Some(match (op, signed) {
        (Binary::Add, _) => binary!(Ints, _mm256_add_epi32),
        (Binary::Sub, _) => binary!(Ints, _mm256_sub_epi32),
        (Binary::Mul, _) => binary!(Ints, _mm256_mullo_epi32),
        (Binary::And, _) => binary!(Ints, _mm256_and_si256),
        (Binary::Or, _) => binary!(Ints, _mm256_or_si256),
        (Binary::Xor, _) => binary!(Ints, _mm256_xor_si256),
        (Binary::Min, false) => binary!(Ints, _mm256_min_epu32),
        (Binary::Shl, _) => map!(|a: Ints, b: Ints| -> Ints { _mm256_sllv_epi32(a, count(b)) }),
        (Binary::Shr, false) => map!(|a: Ints, b: Ints| -> Ints { _mm256_srlv_epi32(a, count(b)) }),
        (Binary::Shr, true) => map!(|a: Ints, b: Ints| -> Ints { _mm256_srav_epi32(a, count(b)) }),
        _ => return None,
    })
}

#[target_feature(enable = "avx2")]
fn long_binary(op: Binary, signed: bool) -> Option<Function> {
    let counts = |counts| extend(_mm256_and_si256(counts, _mm256_set1_epi32(63)));
    Some(match (op, signed) {
        (Binary::Add, _) => binary!(Longs, _mm256_add_epi64),
        (Binary::Sub, _) => binary!(Longs, _mm256_sub_epi64),
        (Binary::Mul, _) => binary!(Longs, multiply_longs),
        (Binary::And, _) => binary!(Longs, _mm256_and_si256),
        (Binary::Or, _) => binary!(Longs, _mm256_or_si256),
        (Binary::Xor, _) => binary!(Longs, _mm256_xor_si256),
        (Binary::Shl, _) => map!(|a: Longs, b: Ints| -> Longs {
            let [low, high] = counts(b);
            [_mm256_sllv_epi64(a[0], low), _mm256_sllv_epi64(a[1], high)]
        }),
        (Binary::Shr, false) => map!(|a: Longs, b: Ints| -> Longs {
            let [low, high] = counts(b);
            [_mm256_srlv_epi64(a[0], low), _mm256_srlv_epi64(a[1], high)]
        }),
        _ => return None,
    })
}

#[target_feature(enable = "avx2")]
fn compare(op: Compare, ty: DType) -> Option<Function> {
    use DType::{F32, I32, I64, U32, U64};
    let not = |truth| _mm256_xor_si256(truth, _mm256_set1_epi32(1));
    let at_most = |a, b| truth(_mm256_cmpeq_epi32(_mm256_min_epu32(a, b), a));
    let equal_longs = |a: Longs, b: Longs| {
        truth(truncate([_mm256_cmpeq_epi64(a[0], b[0]), _mm256_cmpeq_epi64(a[1], b[1])]))
    };
    Some(match (op, ty) {
        (Compare::Eq, F32) => compare_floats!(_CMP_EQ_OQ),
        (Compare::Ne, F32) => compare_floats!(_CMP_NEQ_UQ),
        (Compare::Lt, F32) => compare_floats!(_CMP_LT_OQ),
        (Compare::Le, F32) => compare_floats!(_CMP_LE_OQ),
        (Compare::Eq, U32 | I32) => {
            map!(|a: Ints, b: Ints| -> Ints { truth(_mm256_cmpeq_epi32(a, b)) })
        }
        (Compare::Ne, U32 | I32) => {
            map!(|a: Ints, b: Ints| -> Ints { not(truth(_mm256_cmpeq_epi32(a, b))) })
        }
        (Compare::Lt, I32) => map!(|a: Ints, b: Ints| -> Ints { truth(_mm256_cmpgt_epi32(b, a)) }),
        (Compare::Lt, U32) => map!(|a: Ints, b: Ints| -> Ints { not(at_most(b, a)) }),
        (Compare::Le, U32) => map!(|a: Ints, b: Ints| -> Ints { at_most(a, b) }),
        (Compare::Eq, U64 | I64) => map!(|a: Longs, b: Longs| -> Ints { equal_longs(a, b) }),
        (Compare::Ne, U64 | I64) => map!(|a: Longs, b: Longs| -> Ints { not(equal_longs(a, b)) }),
        (Compare::Lt, U64) => map!(|a: Longs, b: Longs| -> Ints { below(a, b) }),
        (Compare::Le, U64) => map!(|a: Longs, b: Longs| -> Ints { not(below(b, a)) }),
        _ => return None,
    })
}

/// Turns lanes of all ones into 1.
#[inline]
#[target_feature(enable = "avx2")]
fn truth(mask: Ints) -> Ints {
    _mm256_srli_epi32::<31>(mask)
}

#[inline]
#[target_feature(enable = "avx2")]
fn below(a: Longs, b: Longs) -> Ints {
    let signed = |x| _mm256_xor_si256(x, _mm256_set1_epi64x(i64::MIN));
    let less = |a, b| _mm256_cmpgt_epi64(signed(b), signed(a));
    truth(truncate([less(a[0], b[0]), less(a[1], b[1])]))
}

#[inline]
#[target_feature(enable = "avx2")]
fn extend(x: Ints) -> Longs {
    let (low, high) = (_mm256_castsi256_si128(x), _mm256_extracti128_si256::<1>(x));
    [_mm256_cvtepu32_epi64(low), _mm256_cvtepu32_epi64(high)]
}

#[inline]
#[target_feature(enable = "avx2")]
fn truncate([low, high]: Longs) -> Ints {
    let (low, high) = (_mm256_castsi256_ps(low), _mm256_castsi256_ps(high));
    let even = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(low, high));
    _mm256_permute4x64_epi64::<0b11_01_10_00>(even)
}

#[inline]
#[target_feature(enable = "avx2")]
fn multiply_longs(a: __m256i, b: __m256i) -> __m256i {
    let cross = |a, b| _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), b);
    let high = _mm256_slli_epi64::<32>(_mm256_add_epi64(cross(a, b), cross(b, a)));
    _mm256_add_epi64(_mm256_mul_epu32(a, b), high)
}

#[inline]
#[target_feature(enable = "avx2")]
fn round_to_bf16(x: Floats) -> Ints {
    let bits = _mm256_castps_si256(x);
    let odd = _mm256_and_si256(_mm256_srli_epi32::<16>(bits), _mm256_set1_epi32(1));
    let rounded = _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff)));
    let quiet = _mm256_or_si256(bits, _mm256_set1_epi32(1 << 22));
    let is_nan = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_UNORD_Q>(x, x));
    _mm256_srli_epi32::<16>(_mm256_blendv_epi8(rounded, quiet, is_nan))
}

/// As [`super::multiply`]. It does nothing, and says so, if this processor has no faster way.
pub(super) fn multiply(a: &[f32], b: &[f32], sums: &mut [f32], [n, k]: [usize; 2]) -> bool {
    let supported = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    let m = sums.len() / n;
    if !supported || !(m | n).is_multiple_of(8) || a.len() != m * k || b.len() != k * n {
        return false;
    }
    // SAFETY: the processor has the features, and the sizes are as required.
    unsafe { multiply_squares(a.as_ptr(), b.as_ptr(), sums.as_mut_ptr(), [m, n, k]) };
    true
}

/// # Safety
/// The pointers are to row-major matrices of these sizes, and 8 divides `m` and `n`.
#[target_feature(enable = "avx2,fma")]
unsafe fn multiply_squares(a: *const f32, b: *const f32, sums: *mut f32, [m, n, k]: [usize; 3]) {
    macro_rules! square {
        ($a:ident, $b:ident, $sums:ident: $($row:literal $sum:ident)*) => {
            // SAFETY: the square's 8 rows and 8 columns lie within the matrices.
            unsafe {
                $(let mut $sum = $sums.add($row * n).cast::<Floats>().read_unaligned();)*
                each!(depth in 0..k => {
                    let right = $b.add(depth.wrapping_mul(n)).cast::<Floats>().read_unaligned();
                    $(
                        let left = _mm256_set1_ps(*$a.add(k.wrapping_mul($row).wrapping_add(depth)));
                        $sum = _mm256_fmadd_ps(left, right, $sum);
                    )*
                });
                $($sums.add($row * n).cast::<Floats>().write_unaligned($sum);)*
            }
        };
    }
    each!(row in 0..m / 8 => each!(column in 0..n / 8 => {
        let (a, b) = (a.wrapping_add(8 * row * k), b.wrapping_add(8 * column));
        let sums = sums.wrapping_add(8 * (row * n + column));
        square!(a, b, sums: 0 s0 1 s1 2 s2 3 s3 4 s4 5 s5 6 s6 7 s7);
    }));
}
