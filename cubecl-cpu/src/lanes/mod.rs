//! The pure operations on columns, for the six types that the processor computes in.

#[cfg(target_arch = "x86_64")]
mod x86;

use core::ops::Range;

use cubecl_ir::{Binary, Compare, Constant, DType, Op, Packed, Unary, e4m3, e5m2, eval};
use half::{bf16, f16};

use crate::registers::{Banks, CHUNK, Column, View, Word, each};

/// One application of a [`Function`]. The output is none of the inputs.
pub(crate) struct Call<'a> {
    pub banks: &'a Banks,
    pub inputs: [Column; 3],
    pub output: Column,
    pub chunks: Range<usize>,
}

/// Computes whole chunks. It must accept any bits, as idle lanes hold leftovers.
pub(crate) type Function = Box<dyn Fn(&Call<'_>) + Send + Sync>;

/// Combines the bits of two lanes.
pub(crate) type Combine = fn(u64, u64) -> u64;

/// The function for a pure operation whose operands are of type `ty`, which has 32 or 64 bits.
///
/// A cast goes to such a type too, or from `f32` to a narrower float. Those have only `MulAdd` and a cast to `f32`.
pub(crate) fn function(op: &Op, ty: DType) -> Option<Function> {
    #[cfg(target_arch = "x86_64")]
    if let Some(function) = x86::function(op, ty) {
        return Some(function);
    }
    portable(op, ty)
}

/// Gathers the lowest bit of each lane.
#[inline(always)]
pub(crate) fn low_bits(lanes: [u32; CHUNK]) -> u16 {
    #[cfg(target_arch = "x86_64")]
    return x86::low_bits(lanes);
    #[cfg(not(target_arch = "x86_64"))]
    (0..CHUNK).fold(0, |bits, lane| bits | (lanes[lane] as u16 & 1) << lane)
}

/// `sums += a * b` on row-major matrices, where `b` has `k` rows and `n` columns.
pub(crate) fn multiply(a: &[f32], b: &[f32], sums: &mut [f32], [n, k]: [usize; 2]) {
    #[cfg(target_arch = "x86_64")]
    if x86::multiply(a, b, sums, [n, k]) {
        return;
    }
    for (a_row, sums) in a.chunks(k).zip(sums.chunks_mut(n)) {
        for (left, b_row) in a_row.iter().zip(b.chunks(n)) {
            sums.iter_mut().zip(b_row).for_each(|(sum, right)| *sum += left * right);
        }
    }
}

/// A type that a lane can hold.
trait Lane: Copy + 'static {
    type Word: Word;
    fn read(word: Self::Word) -> Self;
    fn write(self) -> Self::Word;
}

macro_rules! lane_types {
    ($($ty:ty: $word:ty, $read:expr, $write:expr;)*) => {$(
        impl Lane for $ty {
            type Word = $word;

            #[inline(always)]
            fn read(word: $word) -> Self {
                $read(word)
            }

            #[inline(always)]
            fn write(self) -> $word {
                $write(self)
            }
        }
    )*};
}

lane_types! {
    u32: u32, |word| word, |word| word;
    u64: u64, |word| word, |word| word;
    i32: u32, u32::cast_signed, i32::cast_unsigned;
    i64: u64, u64::cast_signed, i64::cast_unsigned;
    f32: u32, f32::from_bits, f32::to_bits;
    f64: u64, f64::from_bits, f64::to_bits;
    bool: u32, |word| word & 1 == 1, u32::from;
}

/// Makes a [`Function`] from a closure on lanes.
macro_rules! map {
    (|$($name:ident: $ty:ty),*| $result:expr) => {
        Box::new(move |call: &Call<'_>| {
            let [$($name,)* ..] = call.inputs;
            $(let $name = View::new(call.banks, $name);)*
            let output = View::new(call.banks, call.output);
            each!(chunk in call.chunks.start..call.chunks.end => {
                $(let $name = $name.chunk(chunk).0.get();)*
                let mut lanes = [0; CHUNK];
                each!(lane in 0..CHUNK => {
                    $(let $name = <$ty>::read($name[lane]);)*
                    lanes[lane] = Lane::write($result);
                });
                output.chunk(chunk).0.set(lanes);
            });
        }) as Function
    };
}

/// The operations that differ among all six types.
macro_rules! ordered {
    ($op:expr, $ty:ty) => {
        Some(match $op {
            Op::Binary(Binary::Min) => map!(|a: $ty, b: $ty| a.min(b)),
            Op::Binary(Binary::Max) => map!(|a: $ty, b: $ty| a.max(b)),
            Op::Compare(Compare::Lt) => map!(|a: $ty, b: $ty| a < b),
            Op::Compare(Compare::Le) => map!(|a: $ty, b: $ty| a <= b),
            Op::Cast(DType::U32) => map!(|x: $ty| x as u32),
            Op::Cast(DType::I32) => map!(|x: $ty| x as i32),
            Op::Cast(DType::U64) => map!(|x: $ty| x as u64),
            Op::Cast(DType::I64) => map!(|x: $ty| x as i64),
            Op::Cast(DType::F32) => map!(|x: $ty| x as f32),
            Op::Cast(DType::F64) => map!(|x: $ty| x as f64),
            _ => return None,
        })
    };
}

/// The integer operations that depend on the sign.
macro_rules! integer {
    ($op:expr, $ty:ty, $double:ty) => {
        Some(match $op {
            Op::Binary(Binary::Div) => {
                map!(|a: $ty, b: $ty| if b == 0 { 0 } else { a.wrapping_div(b) })
            }
            Op::Binary(Binary::Rem) => map!(|a: $ty, b: $ty| a.checked_rem(b).unwrap_or(0)),
            Op::Binary(Binary::MulHigh) => {
                map!(|a: $ty, b: $ty| (a as $double * b as $double >> <$ty>::BITS) as $ty)
            }
            Op::Binary(Binary::Shr) => map!(|a: $ty, count: u32| a.wrapping_shr(count)),
            op => return ordered!(op, $ty),
        })
    };
}

/// The integer operations that do not.
macro_rules! bitwise {
    ($op:expr, $ty:ty) => {
        match $op {
            Op::Unary(Unary::Neg) => Some(map!(|x: $ty| x.wrapping_neg())),
            Op::Unary(Unary::Not) => Some(map!(|x: $ty| !x)),
            Op::Unary(Unary::Abs) => Some(map!(|x: $ty| x.cast_signed().wrapping_abs())),
            Op::Unary(Unary::CountOnes) => Some(map!(|x: $ty| x.count_ones())),
            Op::Unary(Unary::LeadingZeros) => Some(map!(|x: $ty| x.leading_zeros())),
            Op::Unary(Unary::TrailingZeros) => Some(map!(|x: $ty| x.trailing_zeros())),
            Op::Unary(Unary::ReverseBits) => Some(map!(|x: $ty| x.reverse_bits())),
            Op::Binary(Binary::Add) => Some(map!(|a: $ty, b: $ty| a.wrapping_add(b))),
            Op::Binary(Binary::Sub) => Some(map!(|a: $ty, b: $ty| a.wrapping_sub(b))),
            Op::Binary(Binary::Mul) => Some(map!(|a: $ty, b: $ty| a.wrapping_mul(b))),
            Op::Binary(Binary::And) => Some(map!(|a: $ty, b: $ty| a & b)),
            Op::Binary(Binary::Or) => Some(map!(|a: $ty, b: $ty| a | b)),
            Op::Binary(Binary::Xor) => Some(map!(|a: $ty, b: $ty| a ^ b)),
            Op::Binary(Binary::Shl) => Some(map!(|a: $ty, count: u32| a.wrapping_shl(count))),
            Op::Compare(Compare::Eq) => Some(map!(|a: $ty, b: $ty| a == b)),
            Op::Compare(Compare::Ne) => Some(map!(|a: $ty, b: $ty| a != b)),
            Op::Select => Some(map!(|first: bool, a: $ty, b: $ty| if first { a } else { b })),
            _ => None,
        }
    };
}

macro_rules! float {
    ($op:expr, $ty:ty, $unary:path, $binary:path) => {
        Some(match *$op {
            Op::Unary(Unary::Neg) => map!(|x: $ty| -x),
            Op::Unary(Unary::Abs) => map!(|x: $ty| x.abs()),
            Op::Unary(Unary::Sqrt) => map!(|x: $ty| x.sqrt()),
            Op::Unary(op) => {
                let reference = $unary(op);
                map!(|x: $ty| reference(x))
            }
            Op::Binary(Binary::Add) => map!(|a: $ty, b: $ty| a + b),
            Op::Binary(Binary::Sub) => map!(|a: $ty, b: $ty| a - b),
            Op::Binary(Binary::Mul) => map!(|a: $ty, b: $ty| a * b),
            Op::Binary(Binary::Div) => map!(|a: $ty, b: $ty| a / b),
            Op::Binary(op) if !matches!(op, Binary::Min | Binary::Max) => {
                let reference = $binary(op);
                map!(|a: $ty, b: $ty| reference(a, b))
            }
            Op::Compare(Compare::Eq) => map!(|a: $ty, b: $ty| a == b),
            Op::Compare(Compare::Ne) => map!(|a: $ty, b: $ty| a != b),
            Op::MulAdd => map!(|a: $ty, b: $ty, c: $ty| a.mul_add(b, c)),
            ref op => return ordered!(op, $ty),
        })
    };
}

fn portable(op: &Op, ty: DType) -> Option<Function> {
    let same_for_both_signs = match ty {
        DType::U32 | DType::I32 => bitwise!(op, u32),
        DType::U64 | DType::I64 => bitwise!(op, u64),
        _ => None,
    };
    same_for_both_signs.or_else(|| match (op, ty) {
        (Op::Cast(DType::F32), DType::F16) => {
            Some(map!(|x: u32| f16::from_bits(x as u16).to_f32()))
        }
        (Op::Cast(DType::F32), DType::BF16) => Some(map!(|x: u32| x << 16)),
        (Op::Cast(DType::F16), DType::F32) => {
            Some(map!(|x: f32| u32::from(f16::from_f32(x).to_bits())))
        }
        (Op::Cast(DType::BF16), DType::F32) => {
            Some(map!(|x: f32| u32::from(bf16::from_f32(x).to_bits())))
        }
        (Op::Cast(DType::F32), DType::E4M3) => {
            Some(map!(|x: u32| e4m3::from_bits(x as u8).to_f32()))
        }
        (Op::Cast(DType::F32), DType::E5M2) => {
            Some(map!(|x: u32| e5m2::from_bits(x as u8).to_f32()))
        }
        (Op::Cast(DType::E4M3), DType::F32) => {
            Some(map!(|x: f32| u32::from(e4m3::from_f32(x).to_bits())))
        }
        (Op::Cast(DType::E5M2), DType::F32) => {
            Some(map!(|x: f32| u32::from(e5m2::from_f32(x).to_bits())))
        }
        (&Op::Packed(op), _) => Some(packed(op)),
        (Op::RoundToOdd, _) => {
            let cast = move |bits| Constant::from_bits(ty, bits).round_to_odd().bits() as u32;
            Some(if ty.size() == 8 {
                map!(|x: u64| cast(x))
            } else {
                map!(|x: u32| cast(x.into()))
            })
        }
        (Op::MulAdd, DType::E4M3 | DType::E5M2 | DType::F16 | DType::BF16) => {
            let read = move |bits: u32| Constant::from_bits(ty, bits.into());
            Some(map!(
                |a: u32, b: u32, c: u32| eval::mul_add(read(a), read(b), read(c)).bits() as u32
            ))
        }
        (Op::AddCarry, _) => Some(map!(
            |high: u64, a: u64, b: u64| high.wrapping_add((a.wrapping_add(b) < a).into())
        )),
        (_, DType::U32) => integer!(op, u32, u64),
        (_, DType::I32) => integer!(op, i32, i64),
        (_, DType::U64) => integer!(op, u64, u128),
        (_, DType::I64) => integer!(op, i64, i128),
        (_, DType::F32) => float!(op, f32, eval::unary_f32, eval::binary_f32),
        (_, DType::F64) => float!(op, f64, eval::unary_f64, eval::binary_f64),
        _ => None,
    })
}

fn packed(op: Packed) -> Function {
    match op {
        Packed::MulAdd(_) => map!(|a: u32, b: u32, c: u32| op.evaluate([a, b, c])),
        Packed::Splat(false) => map!(|pair: u32| (pair & 0xFFFF) * 0x1_0001),
        Packed::Splat(true) => map!(|pair: u32| (pair >> 16) * 0x1_0001),
        Packed::Masked => map!(|word: u32, mask: u32, base: u32| word & mask | base),
        Packed::Widen(_) => {
            let halves: [u32; 256] = core::array::from_fn(|byte| op.evaluate([byte as u32, 0, 0]));
            map!(|pair: u32| halves[pair as u8 as usize] | halves[(pair >> 8) as u8 as usize] << 16)
        }
        Packed::Narrow(_) => map!(|low: u32, high: u32| op.evaluate([low, high, 0])),
    }
}

/// The function that plane operations and atomics combine two values of 32 or 64 bits with.
pub(crate) fn combine(op: Binary, ty: DType) -> Option<Combine> {
    macro_rules! arithmetic {
        ($ty:ty, $add:expr, $multiply:expr) => {
            match op {
                Binary::Add => |a, b| on_bits::<$ty>(a, b, $add),
                Binary::Mul => |a, b| on_bits::<$ty>(a, b, $multiply),
                Binary::Min => |a, b| on_bits(a, b, <$ty>::min),
                Binary::Max => |a, b| on_bits(a, b, <$ty>::max),
                Binary::And => |a, b| a & b,
                Binary::Or => |a, b| a | b,
                Binary::Xor => |a, b| a ^ b,
                _ => return None,
            }
        };
    }
    Some(match ty {
        DType::U32 => arithmetic!(u32, u32::wrapping_add, u32::wrapping_mul),
        DType::I32 => arithmetic!(i32, i32::wrapping_add, i32::wrapping_mul),
        DType::U64 => arithmetic!(u64, u64::wrapping_add, u64::wrapping_mul),
        DType::I64 => arithmetic!(i64, i64::wrapping_add, i64::wrapping_mul),
        DType::F32 => arithmetic!(f32, |a, b| a + b, |a, b| a * b),
        DType::F64 => arithmetic!(f64, |a, b| a + b, |a, b| a * b),
        _ => return None,
    })
}

#[inline(always)]
fn on_bits<T: Lane>(a: u64, b: u64, function: impl Fn(T, T) -> T) -> u64 {
    function(T::read(Word::truncate(a)), T::read(Word::truncate(b))).write().bits()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registers::{Layout, Registers};

    /// Machines with vector instructions run the portable functions nowhere else.
    #[test]
    fn vector_functions_match_the_portable_ones() {
        use Binary::{Add, And, Div, Max, Min, Mul, Or, Shl, Shr, Sub, Xor};
        use DType::{BF16, F16, F32, F64, I32, I64, U32, U64};
        let floats = [0.5, -1.5, 65_520.0, 1.003_906_3, 1e-7, f32::INFINITY, f32::NAN];
        let mut samples = vec![0, 1, 31, 33, 65, 0x7bff, 0xffff_ffff, 1 << 63 | 5, u64::MAX - 1];
        samples.extend(floats.map(|x| u64::from(x.to_bits())));

        let mut ops = vec![Op::MulAdd, Op::Select, Op::Unary(Unary::Sqrt)];
        ops.extend([Add, Sub, Mul, Div, Min, Max, And, Or, Xor, Shl, Shr].map(Op::Binary));
        ops.extend([Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le].map(Op::Compare));
        ops.extend([U32, U64, F32, F16, BF16].map(Op::Cast));
        for (op, ty) in
            ops.iter().flat_map(|op| [U32, I32, U64, I64, F32, F64, F16, BF16].map(|ty| (op, ty)))
        {
            let (Some(vector), Some(portable)) = (function(op, ty), portable(op, ty)) else {
                continue;
            };
            let types = match *op {
                Op::Select => [DType::Bool, ty, ty, ty],
                Op::Binary(Shl | Shr) => [ty, U32, ty, ty],
                Op::Compare(_) => [ty, ty, ty, DType::Bool],
                Op::Cast(to) => [ty, ty, ty, to],
                _ => [ty; 4],
            };
            let column = |n: usize| Column {
                start: (n * CHUNK) as u32,
                wide: types[n].size() == 8,
                varying: true,
            };
            let columns = (0..4).map(column).collect();
            let layout = Layout { columns, bank_sizes: [64; 2], ..Layout::default() };
            let registers = Registers::new(&layout);
            for lane in 0..CHUNK * CHUNK {
                for (n, pick) in [lane % CHUNK, lane / CHUNK, lane % 13].into_iter().enumerate() {
                    let value = cubecl_ir::Constant::from_bits(types[n], samples[pick]);
                    registers.set(n as u32, lane, value.bits());
                }
            }
            let [vector, portable] = [vector, portable].map(|function| {
                let (banks, inputs) = (&registers.banks, [0, 1, 2].map(column));
                function(&Call { banks, inputs, output: column(3), chunks: 0..CHUNK });
                let result =
                    |lane| cubecl_ir::Constant::from_bits(types[3], registers.get(3, lane));
                format!("{:?}", (0..CHUNK * CHUNK).map(result).collect::<Vec<_>>())
            });
            assert_eq!(vector, portable, "{op:?} on {ty}");
        }
    }
}
