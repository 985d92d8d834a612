//! Small programs, each with something that well-known crates do.

mod byte_string_table {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let digit = b"0123456789abcdef"[a as usize % 16];
        digit as u32 + (b as u8).is_ascii_digit() as u32 * 256
    }
}

mod cfg_on_arms_and_tail {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let picked = match a % 3 {
            0 => b,
            #[cfg(any())]
            1 => 99,
            _ => !b,
        };
        #[cfg(any())]
        {
            0
        }
        #[cfg(test)]
        {
            picked
        }
    }
}

mod cfg_on_statements {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        #[cfg(any())]
        let a = a_function_that_does_not_exist(a);
        #[cfg(test)]
        let b = b.swap_bytes();
        a ^ b
    }
}

mod chunks_remainder {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, _: u32, xs: &[u32]) -> u32 {
        let triples = xs[..a as usize % 9].chunks_exact(3);
        let rest = triples.remainder().iter().fold(0, |all, x| all ^ x);
        triples.fold(rest, |all, triple| all.rotate_left(1) ^ triple[2])
    }
}

mod collect_into_own_type {
    use cubecl::prelude::*;

    #[cube]
    struct Parity(u32);

    #[cube]
    impl FromIterator<u32> for Parity {
        fn from_iter<I: IntoIterator<Item = u32>>(words: I) -> Self {
            Parity(words.into_iter().fold(0, |all, word| all ^ word))
        }
    }

    #[cube]
    pub fn case(a: u32, _: u32, xs: &[u32]) -> u32 {
        xs.iter().copied().filter(|&x| x > a).collect::<Parity>().0
    }
}

mod const_of_self_type {
    use cubecl::prelude::*;

    #[cube]
    trait Masked: Copy + core::ops::BitAnd<Output = Self> {
        const MASK: Self;
    }

    #[cube]
    impl Masked for u32 {
        const MASK: u32 = 0xff0;
    }

    #[cube]
    fn masked<T: Masked>(x: T) -> T {
        x & T::MASK
    }

    #[cube]
    pub fn case(a: u32, _: u32, _: &[u32]) -> u32 {
        masked(a)
    }
}

mod deref_to_slice {
    use cubecl::prelude::*;

    #[cube]
    struct Prefix {
        words: [u32; 4],
        used: usize,
    }

    #[cube]
    impl core::ops::Deref for Prefix {
        type Target = [u32];

        fn deref(&self) -> &[u32] {
            &self.words[..self.used]
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let prefix = Prefix { words: [b, xs[0], xs[1], xs[2]], used: a as usize % 5 };
        prefix.iter().fold(prefix.len() as u32, |all, word| all ^ word)
    }
}

mod empty_statement {
    use cubecl::prelude::*;

    #[cube]
    #[allow(redundant_semicolons)]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let both = a ^ b;
        both
    }
}

mod i128_borrow {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let difference = ((a as i128) << 40) - ((b as i128) << 40) - xs[0] as i128;
        (difference >> 64) as u32 ^ (difference >> 20) as u32
    }
}

mod imported_std_functions {
    use cubecl::prelude::*;

    use core::{cmp::min, mem::swap};

    #[cube]
    pub fn case(mut a: u32, mut b: u32, xs: &[u32]) -> u32 {
        swap(&mut a, &mut b);
        min(a, xs[0]) ^ (b >> 1)
    }
}

mod index_operator {
    use cubecl::prelude::*;

    #[cube]
    struct Ring([u32; 4]);

    #[cube]
    impl core::ops::Index<usize> for Ring {
        type Output = u32;

        fn index(&self, at: usize) -> &u32 {
            &self.0[at % 4]
        }
    }

    #[cube]
    impl core::ops::IndexMut<usize> for Ring {
        fn index_mut(&mut self, at: usize) -> &mut u32 {
            &mut self.0[at % 4]
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut ring = Ring([xs[0], xs[1], xs[2], xs[3]]);
        ring[a as usize] ^= b;
        ring[b as usize]
    }
}

mod integer_methods_of_std {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let (low, high) = a.carrying_mul(b, 1);
        low ^ high ^ a.overflowing_shl(b).0 ^ a.unbounded_shr(b % 64) ^ u32::from_be(b.to_le())
    }
}

mod into_iterator_bound {
    use cubecl::prelude::*;

    #[cube]
    fn xor_all<I: IntoIterator<Item = u32>>(words: I) -> u32 {
        let mut all = 0;
        for word in words {
            all ^= word;
        }
        all
    }

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        xor_all([a, b, 7])
    }
}

mod lower_case_tuple_struct {
    use cubecl::prelude::*;

    #[cube]
    #[allow(non_camel_case_types)]
    struct limb_pair(u32, u32);

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let pair = limb_pair(a, b);
        pair.0 ^ pair.1.rotate_left(9)
    }
}

mod macro_expression {
    use cubecl::prelude::*;

    #[cube]
    macro_rules! majority {
        ($x:expr, $y:expr, $z:expr) => {
            ($x & $y) | ($z & ($x | $y))
        };
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        majority!(a, b, xs[0])
    }
}

mod macro_local_sees_variables {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        macro_rules! tap {
            ($at:expr) => {
                (xs[$at] ^ a).wrapping_mul(b | 1)
            };
        }
        tap!(0) ^ tap!(5)
    }
}

mod macro_statements_assign {
    use cubecl::prelude::*;

    #[cube]
    macro_rules! stir {
        ($x:ident, $y:ident, $by:literal) => {
            let sum = $x.wrapping_add($y);
            $y = $y.rotate_left($by) ^ sum;
            $x = sum;
        };
    }

    #[cube]
    pub fn case(mut a: u32, mut b: u32, _: &[u32]) -> u32 {
        let sum = 5;
        stir!(a, b, 7);
        stir!(b, a, 19);
        a ^ b ^ sum
    }
}

mod maybe_uninit_scratch {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let mut slots = [core::mem::MaybeUninit::<u32>::uninit(); 4];
        slots[a as usize % 4].write(b);
        // SAFETY: this slot was just written.
        unsafe { slots[a as usize % 4].assume_init() }
    }
}

mod nested_function {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        fn gray(x: u32) -> u32 {
            x ^ (x >> 1)
        }
        gray(a).wrapping_add(gray(b))
    }
}

mod size_of_type_parameter {
    use cubecl::prelude::*;

    #[cube]
    fn bits_in<T: Copy>(_: T) -> u32 {
        size_of::<T>() as u32 * 8
    }

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        a % bits_in(b as u16) + bits_in(b)
    }
}

mod slice_to_array_reference {
    use cubecl::prelude::*;

    #[cube]
    fn ends(block: &[u32; 4]) -> u32 {
        block[0] ^ block[3]
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut words = [a; 6];
        *<&mut [u32; 2]>::try_from(&mut words[3..5]).unwrap() = [b, 1];
        ends(xs[a as usize % 4..][..4].try_into().unwrap()) ^ ends(words[..4].try_into().unwrap())
    }
}

mod static_of_struct_without_copy {
    use cubecl::prelude::*;

    #[cube]
    struct Primes([u32; 4]);

    static PRIMES: Primes = Primes([2, 3, 5, 7]);

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        b % PRIMES.0[a as usize % 4]
    }
}

mod std_hasher_impl {
    use cubecl::prelude::*;

    #[cube]
    struct Times33(u64);

    #[cube]
    impl core::hash::Hasher for Times33 {
        fn write(&mut self, bytes: &[u8]) {
            for &byte in bytes {
                self.0 = self.0.wrapping_mul(33) ^ byte as u64;
            }
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        use core::hash::Hasher;
        let mut hasher = Times33(b as u64);
        hasher.write(&a.to_le_bytes());
        hasher.finish() as u32
    }
}

mod trait_method_named_as_std {
    use cubecl::prelude::*;

    mod forwarding {
        use cubecl::prelude::*;

        #[cube]
        pub trait Word: Copy {
            fn rotate_left(self, by: u32) -> Self;
        }

        #[cube]
        impl Word for u32 {
            fn rotate_left(self, by: u32) -> u32 {
                self.rotate_left(by)
            }
        }

        #[cube]
        pub fn twice<W: Word>(word: W, by: u32) -> W {
            word.rotate_left(by).rotate_left(1)
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        forwarding::twice(a, b)
    }
}

mod transmute_scalars {
    use cubecl::prelude::*;

    #[cube]
    #[allow(unnecessary_transmutes)]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        // SAFETY: any 32 bits are a `u32`.
        let bits = unsafe { core::mem::transmute::<f32, u32>((a % 1000) as f32) };
        // SAFETY: any 32 bits are an `i32`.
        let signed: i32 = unsafe { core::mem::transmute(b) };
        bits ^ (signed >> 3) as u32
    }
}

mod u128_folded_product {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let x = (a as u64) << 32 | xs[0] as u64;
        let y = (b as u64) << 32 | xs[1] as u64;
        let wide = u128::from(x) * y as u128;
        ((wide >> 64) as u64 ^ wide as u64) as u32
    }
}

programs! {
    byte_string_table cfg_on_arms_and_tail cfg_on_statements chunks_remainder collect_into_own_type
    const_of_self_type deref_to_slice empty_statement i128_borrow imported_std_functions
    index_operator integer_methods_of_std into_iterator_bound lower_case_tuple_struct
    macro_expression macro_local_sees_variables macro_statements_assign maybe_uninit_scratch
    nested_function size_of_type_parameter slice_to_array_reference static_of_struct_without_copy
    std_hasher_impl trait_method_named_as_std transmute_scalars u128_folded_product
}
