//! `#[cube] macro_rules!`. The host's copy of a function holds the same expansions as the kernel's, so
//! each program is also compiled without `#[cube]`, and the kernel is compared with that.

use cubecl::prelude::*;

/// Each body as a kernel, against the same as plain Rust.
macro_rules! against_plain {
    ($($name:ident $signature:tt $body:tt)*) => {$(
        #[test]
        fn $name() {
            #[cube]
            fn case $signature -> u32 $body

            fn plain $signature -> u32 $body

            #[cube(launch)]
            fn kernel(a: &[u32], b: &[u32], xs: &[u32], out: &mut [u32]) {
                let i = ABSOLUTE_POS;
                if i < out.len() {
                    out[i] = case(a[i], b[i], &xs[i * 8..(i + 1) * 8]);
                }
            }

            crate::harness::compare_on(crate::programs::inputs(), plain, |client, a, b, xs, out| {
                kernel::launch(client, Grid::linear(out.len()), a, b, xs, out)
            });
        }
    )*};
}

const BIAS: u32 = 1000;

#[cube]
fn mix(x: u32) -> u32 {
    x.wrapping_mul(31) ^ 5
}

#[cube]
macro_rules! twice {
    ($e:expr) => {{
        let t = 2u32;
        t.wrapping_mul($e)
    }};
}

#[cube]
macro_rules! total {
    () => { $crate::idioms::macros::BIAS };
    ($head:expr $(, $rest:expr)*) => { ($head % 1000) + total!($($rest),*) };
}

#[cube]
macro_rules! hidden {
    ($name:ident) => {
        let t = 500;
        let $name = t + 1;
    };
}

#[cube]
macro_rules! thrice {
    ($body:block) => { 'turns: for _ in 0..3 $body };
}

#[cube]
macro_rules! leave_if {
    ($condition:expr) => {
        if $condition {
            return 7;
        }
    };
}

/// Uses a function's name before it declares a variable of that name.
#[cube]
macro_rules! mixed {
    ($x:ident) => {
        let mix = mix($x);
        $x = mix >> 1;
    };
}

#[cube]
macro_rules! kind_of {
    (0) => {
        1u32
    };
    (u8) => {
        2u32
    };
    ($name:ident) => {
        3u32
    };
    (($($inner:tt)*)) => {
        4u32
    };
    ($other:expr) => {
        5u32
    };
}

#[cube]
macro_rules! forwarded {
    (expr $e:expr) => { kind_of!($e) };
    (literal $l:literal) => { kind_of!($l) };
    (token $t:tt) => { kind_of!($t) };
    (twice $e:expr) => { forwarded!(token $e) };
}

#[cube]
macro_rules! sized {
    (u8) => {
        100u32
    };
    ($ty:ty) => {
        size_of::<$ty>() as u32 + <$ty>::MAX as u32
    };
}

#[cube]
macro_rules! pass_type {
    ($ty:ty) => {
        sized!($ty)
    };
}

#[cube]
macro_rules! small {
    () => {
        0 | 1 | 2
    };
}

#[cube]
macro_rules! bound_if {
    ($value:expr, $pattern:pat) => {
        match $value {
            k @ $pattern => k + 10,
            _ => 0,
        }
    };
}

#[cube]
macro_rules! run {
    ($($statement:stmt);*) => { $($statement)* };
}

#[cube]
macro_rules! scaled {
    ($e:expr) => {
        $e * 3
    };
}

#[cube]
macro_rules! round {
    ($x:ident, $y:ident, $k:expr) => {
        let sum = $x.wrapping_add($y);
        $x = sum.rotate_left($k) ^ $y;
    };
}

#[cube]
macro_rules! fivefold {
    ($($call:tt)*) => { $($call)* $($call)* $($call)* $($call)* $($call)* };
}

#[cube]
macro_rules! configured {
    ($x:expr) => {{
        #[cfg(any())]
        let value = missing!($x);
        #[cfg(all())]
        let value = forwarded!(expr $x);
        value
    }};
}

#[cube]
macro_rules! count {
    () => { 0u32 };
    ($head:tt $($rest:tt)*) => { 1 + count!($($rest)*) };
}

#[cube]
macro_rules! both_ways {
    ($value:expr, $literal:literal) => {
        bound_if!($value, $literal) + scaled!($literal) + literal_or_not!($literal)
    };
}

#[cube]
macro_rules! literal_or_not {
    ($literal:literal) => {
        100
    };
    ($($other:tt)*) => {
        200
    };
}

#[cube]
macro_rules! counted_inside {
    ($e:expr) => { scaled!(count!($e $e)) };
}

#[cube]
macro_rules! perhaps_shadowed {
    ($total:ident $($by:literal)?) => {
        $(let mix = |x: u32| x + $by;)?
        $total ^= mix(1);
    };
}

#[cube]
macro_rules! at {
    ($array:expr, $index:expr) => {
        $array[$index]
    };
    ($array:expr, $index:expr, =, $value:expr) => {
        $array[$index] = $value
    };
    ($array:expr, $index:expr, ^=, $value:expr) => {
        $array[$index] ^= $value
    };
}

#[cube]
macro_rules! widened {
    ($x:expr, $ty:ty, $pattern:pat) => {
        match &($x as $ty << 2) {
            &$pattern => 1,
            _ => 2,
        }
    };
}

#[cube]
macro_rules! call {
    ($function:expr) => {
        $function(1)
    };
}

against_plain! {
    kinds_follow_each_use (a: u32, b: u32, _: &[u32]) {
        both_ways!(a, 7) + counted_inside!(u32::MAX) * 1000 + widened!(b as u8, u32, 4..=8) * 10_000
    }
    declaration_in_a_repetition (mut a: u32, _: u32, _: &[u32]) {
        { perhaps_shadowed!(a); }
        { perhaps_shadowed!(a 5); }
        a
    }
    many_calls_of_later_rules (a: u32, b: u32, _: &[u32]) {
        let mut words = [a, b, 3];
        fivefold! { fivefold! {
            at!(words, 0, =, at!(words, 1) >> 1);
            at!(words, 1, ^=, at!(words, 2).rotate_left(5));
            at!(words, 2, ^=, at!(words, 0) + 1);
        } }
        words[0] ^ words[1] ^ words[2]
    }
    closures_of_two_kinds_at_one_position (a: u32, b: u32, _: &[u32]) {
        let mut state = a;
        let mut counter = move |by: u32| { state ^= by << 4; state };
        let fixed = |x: u32| x ^ b;
        call!(counter) ^ call!(fixed) ^ call!(mix) ^ call!(counter) >> 1
    }
    items_named_against_convention (a: u32, _: u32, xs: &[u32]) {
        const x: usize = 2;
        fn G(word: u32) -> u32 { word >> 1 }
        G(a) ^ xs[x]
    }
    hygiene (t: u32, b: u32, _: &[u32]) {
        leave_if!(t == 0);
        hidden!(u);
        let mut n = twice!(t ^ twice!(t)) % 1000 + total!(t, u, 3) * 2;
        'turns: for _ in 0..5 {
            thrice!({ n += 1; if n > b { break 'turns; } });
        }
        n ^ t
    }
    name_used_before_its_declaration (mut a: u32, mut b: u32, _: &[u32]) {
        { mixed!(a); }
        mixed!(b);
        a ^ b
    }
    fragments_stay_opaque (a: u32, _: u32, _: &[u32]) {
        let digits = [
            kind_of!(0), kind_of!(a), forwarded!(expr a), forwarded!(expr 0), forwarded!(literal 0),
            forwarded!(token 0), forwarded!(expr a + 1), forwarded!(twice a), configured!(a),
        ];
        digits.iter().fold(0, |all, digit| all * 6 + digit) + pass_type!(u8) + sized!(u8)
    }
    patterns_and_statements (a: u32, b: u32, _: &[u32]) {
        run!(let x = a % 4; let y = bound_if!(x, 1 | 3));
        let near = match b { small!() => 1, _ => 2 };
        assert!(scaled!(x + 1) < 13);
        y * 10 + near + matches!(a, small!()) as u32 * 1000
    }
    precedence (a: u32, b: u32, _: &[u32]) {
        1000 / scaled!(a % 7 + 1) + scaled!(scaled!(b % 5 + 2) - 1).pow(2)
    }
    more_calls_than_the_recursion_limit (mut a: u32, mut b: u32, _: &[u32]) {
        fivefold! { fivefold! { round!(a, b, 3); round!(b, a, 7); round!(a, b, 11); } }
        a ^ b
    }
    local_macros (a: u32, b: u32, xs: &[u32]) {
        let mut sum = 0u32;
        let i = 5;
        macro_rules! add {
            ($e:expr) => { sum = sum.wrapping_mul(3).wrapping_add($e ^ a) };
        }
        macro_rules! add_all {
            ($e:expr) => { for i in 0..xs.len() { add!(xs[i] + $e); } };
        }
        add!(b);
        add_all!(i);
        {
            macro_rules! add { ($e:expr) => { sum ^= $e }; }
            add!(77);
        }
        let mut again = || add!(1);
        again();
        sum
    }
    local_macro_in_a_local_function (a: u32, b: u32, _: &[u32]) {
        macro_rules! flip { ($e:expr) => { !$e }; }
        fn outer(x: u32) -> u32 { inner(flip!(x)) }
        fn inner(x: u32) -> u32 { x >> 1 }
        fn for_the_host() -> Vec<u32> { vec![1, 2] }
        outer(a) ^ flip!(b) ^ comptime!(for_the_host().len() as u32)
    }
}

mod members {
    use cubecl::prelude::*;

    #[cube]
    macro_rules! getter {
        ($name:ident, $field:tt) => {
            fn $name(&self) -> u32 {
                self.$field
            }
        };
    }

    #[cube]
    macro_rules! pair {
        ($name:ident) => {
            struct $name(u32, u32);

            impl $name {
                getter!(first, 0);
            }
        };
    }

    #[cube]
    pair!(Pair);

    #[cube]
    trait Second {
        fn second(&self) -> u32;
    }

    #[cube]
    impl Second for Pair {
        getter!(second, 1);
    }

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        Pair(a, b).first() ^ Pair(a, b).second() >> 1
    }
}

programs!(members);

mod made_by_a_call {
    use cubecl::prelude::*;

    #[cube]
    macro_rules! make {
        ($sum:expr, $negative:literal, $ty:ty) => {
            const TRIPLE: i32 = $sum * 3;

            fn made() -> [i32; 4] {
                [$sum * 2, TRIPLE, $negative.abs(), sized!($ty) as i32 + count!($sum $ty) as i32]
            }
        };
    }

    #[cube]
    make!(1 + 2, -3i32, u8);

    #[test]
    fn fragments_stay_whole() {
        assert_eq!(made(), [6, 9, 3, 258]);
    }
}
