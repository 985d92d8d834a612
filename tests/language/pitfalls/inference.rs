//! Types that only the context of an expression decides.

programs! {
    statements_that_end_in_braces
    opaque_result_with_a_twin
    opaque_result
    literal_cast
    literal_cast_in_a_labelled_block
    literal_try
    discriminant
    opaque_in_struct
    opaque_self
    loops_of_two_instances
    irrefutable_ok
    reference_to_impl_trait
    first_bound_is_coerced
    only_bound_is_coerced
    format_traits_steer_it
}

mod opaque_result {
    use cubecl::prelude::*;

    #[cube]
    fn bit() -> impl Fn(u32) -> u64 {
        |n| 1 << n
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        bit()(b % 32 + 32).trailing_zeros()
    }
}

mod literal_cast {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let big = {
            let _unused = a;
            3_000_000_000
        } as u64;
        (big >> 32) as u32
    }
}

mod literal_try {
    use cubecl::prelude::*;

    #[cube]
    fn get(x: u32) -> Result<u32, i64> {
        Ok(x.checked_sub(5).ok_or(1 << 31)?)
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        match get(a) {
            Ok(v) => v,
            Err(e) => (e < 0) as u32,
        }
    }
}

mod discriminant {
    use cubecl::prelude::*;

    #[cube]
    #[derive(PartialEq, PartialOrd)]
    #[repr(u32)]
    enum Msg {
        Low(u32) = 1,
        High(u32) = 1 << 31,
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        (Msg::Low(a) < Msg::High(b)) as u32
    }
}

mod opaque_in_struct {
    use cubecl::prelude::*;

    #[cube]
    struct W<F: Fn(u32) -> u32>(F);
    #[cube]
    fn f(k: u32) -> W<impl Fn(u32) -> u32> {
        W(move |x| x + k)
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        (f(a).0)(b)
    }
}

mod opaque_self {
    use cubecl::prelude::*;

    #[cube]
    trait H<T: Copy> {
        fn h(&self) -> u32 {
            1
        }
    }
    #[cube]
    impl<T: Copy> H<T> for u32 {}
    #[cube]
    #[derive(Clone, Copy)]
    pub struct S;
    #[cube]
    impl S {
        fn f(&self) -> impl H<Self> {
            1u32
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        S.f().h()
    }
}

mod loops_of_two_instances {
    use cubecl::prelude::*;

    #[cube]
    fn g<const N: usize>(n: u32) -> u32 {
        let mut o: Option<[u32; N]> = None;
        for i in 0..n % 9 {
            o = Some([i; N]);
        }
        o.map_or(0, |v| v.iter().sum())
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let f = if a > 1 { g::<2> } else { g::<3> };
        f(b)
    }
}

mod irrefutable_ok {
    use cubecl::prelude::*;

    #[cube]
    enum Never {}
    #[cube]
    fn f(a: u32) -> Result<u32, Never> {
        Ok(a)
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let Ok(x) = f(a);
        x
    }
}

mod reference_to_impl_trait {
    use cubecl::prelude::*;

    #[cube]
    fn num(it: &mut impl Iterator<Item = u32>) -> u32 {
        it.next().unwrap_or(0)
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        num(&mut (a..b))
    }
}

mod first_bound_is_coerced {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut p = &a;
        let r: core::ops::Range<&u32> = &p..&b;
        p = &xs[0];
        *r.start % 1000 * 100 + *p
    }
}

mod only_bound_is_coerced {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut p = &a;
        let r: core::ops::RangeTo<&u32> = ..&p;
        p = &b;
        *r.end % 1000 * 100 + *p
    }
}

mod format_traits_steer_it {
    use cubecl::prelude::*;

    #[cube]
    pub struct Hex<T>(T);
    impl core::fmt::Display for Hex<u8> {
        fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
            write!(f, "{:x}", self.0)
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut k = 100;
        assert!(true, "{}", Hex(k));
        for _ in 0..b {
            k = (k + 1) % 7;
            k = k << 6 >> 6;
        }
        k as u32
    }
}

mod literal_cast_in_a_labelled_block {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        (('done: { -3_000_000_000 } as i64) >> 32) as u32
    }
}

mod statements_that_end_in_braces {
    use cubecl::prelude::*;

    #[cube]
    #[rustfmt::skip]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut t = [1, 2];
        // SAFETY: the array has two elements.
        unsafe { *t.get_unchecked_mut(0) = 7; }
        const { assert!(1 > 0) }
        comptime! { assert!(2 > 0) }
        assert! { xs.len() > 1 }
        (t[1], _) = (b % 5, 0);
        let f = |x: u32| if x > 2 { 1 } else { 2 } + x % 9;
        match a % 2 {
            // SAFETY: as above.
            0 => unsafe { *t.get_unchecked(1) }
            _ => f(a) + t[0],
        }
    }
}

mod opaque_result_with_a_twin {
    use cubecl::prelude::*;

    #[cube]
    pub struct P<T>(T, u32);
    #[cube]
    impl From<P<u8>> for u32 {
        fn from(p: P<u8>) -> u32 {
            p.1
        }
    }
    impl From<P<i32>> for u32 {
        fn from(p: P<i32>) -> u32 {
            p.1
        }
    }
    #[cube]
    fn shifted() -> impl Into<u32> {
        let x = 1;
        P(x, (x << 7 << 1) as u32)
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        shifted().into()
    }
}
