//! Programs in which an impl without `#[cube]`, the *twin* of one with it, changes what rustc infers.

doubts! {
    integer_impl_has_a_twin "give each literal a suffix"
    float_impl_has_a_twin "give each literal a suffix"
    twin_through_an_alias "give each literal a suffix"
    twin_in_a_tuple "give each literal a suffix"
    twin_for_a_generic_type "give each literal a suffix"
    twin_for_a_comptime_literal "give each literal a suffix"
    twin_for_a_pattern "give each literal a suffix"
    twin_behind_a_bound "give each literal a suffix"
    twin_for_a_coerced_argument "on each impl that Rust then chooses"
    twin_for_a_declared_pattern "give each literal a suffix"
    twins_that_cancel_on_one_line "give each literal a suffix"
    twin_for_a_reference_in_a_tuple "Rust gives a value"
    twin_for_an_assigned_reference "Rust gives a value"
    twin_for_a_reference_beside_a_closure "Rust gives a value"
}

mod integer_impl_has_a_twin {
    use cubecl::prelude::*;

    #[cube]
    pub struct W(u32);
    #[cube]
    impl From<u8> for W {
        fn from(x: u8) -> W {
            W(x as u32)
        }
    }
    impl From<i32> for W {
        fn from(x: i32) -> W {
            W(x as u32)
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let n = 200;
        W::from(n + n).0 + a
    }
}

mod float_impl_has_a_twin {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    pub struct V(u32);
    #[cube]
    impl core::ops::Mul<f32> for V {
        type Output = u32;
        fn mul(self, k: f32) -> u32 {
            (self.0 as f32 * k) as u32
        }
    }
    impl core::ops::Mul<f64> for V {
        type Output = u32;
        fn mul(self, k: f64) -> u32 {
            (self.0 as f64 * k) as u32
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        V(a + 1) * 1.0
    }
}

mod twin_through_an_alias {
    use cubecl::prelude::*;

    type Real = f32;
    #[cube]
    pub struct V(u32);
    #[cube]
    impl core::ops::Mul<Real> for V {
        type Output = u32;
        fn mul(self, k: Real) -> u32 {
            1
        }
    }
    impl core::ops::Mul<f64> for V {
        type Output = u32;
        fn mul(self, k: f64) -> u32 {
            2
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        V(a) * 2.0
    }
}

mod twin_in_a_tuple {
    use cubecl::prelude::*;

    #[cube]
    pub struct P(u32);
    #[cube]
    impl From<(u8, u8)> for P {
        fn from(pair: (u8, u8)) -> P {
            P(1)
        }
    }
    impl From<(i32, i32)> for P {
        fn from(pair: (i32, i32)) -> P {
            P(2)
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        P::from((1, 2)).0
    }
}

mod twin_for_a_generic_type {
    use cubecl::prelude::*;

    #[cube]
    pub struct P<T>(T);
    #[cube]
    impl core::ops::Not for P<f32> {
        type Output = u32;
        fn not(self) -> u32 {
            1
        }
    }
    impl core::ops::Not for P<f64> {
        type Output = u32;
        fn not(self) -> u32 {
            2
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        !P(1.0)
    }
}

mod twin_for_a_comptime_literal {
    use cubecl::prelude::*;

    #[cube]
    pub struct P<T>(T);
    #[cube]
    impl core::ops::Not for P<u8> {
        type Output = u32;
        fn not(self) -> u32 {
            1
        }
    }
    impl core::ops::Not for P<i32> {
        type Output = u32;
        fn not(self) -> u32 {
            2
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        !P(comptime!(1 + 2))
    }
}

mod twin_for_a_pattern {
    use cubecl::prelude::*;

    #[cube]
    pub struct P<T>(T);
    #[cube]
    impl core::ops::Not for P<u8> {
        type Output = u32;
        fn not(self) -> u32 {
            1
        }
    }
    impl core::ops::Not for P<i32> {
        type Output = u32;
        fn not(self) -> u32 {
            2
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut none = None;
        if let Some(P(0)) = none {
            return 0;
        }
        match none {
            Some(p) => !P({
                let P(x) = p;
                x
            }),
            None => 3,
        }
    }
}

mod twin_behind_a_bound {
    use cubecl::prelude::*;

    #[cube]
    pub struct P<T>(T);
    #[cube]
    impl Clone for P<u8> {
        fn clone(&self) -> Self {
            P(7)
        }
    }
    impl Clone for P<i32> {
        fn clone(&self) -> Self {
            P(9)
        }
    }
    #[cube]
    fn copy<T: Clone>(value: &T) -> T {
        T::clone(value)
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        copy(&P(1)).0 as u32
    }
}

mod twin_for_a_coerced_argument {
    use core::ops::Mul;

    use cubecl::prelude::*;

    #[cube]
    pub struct V;
    #[cube]
    impl Mul<&[u32]> for V {
        type Output = u32;
        fn mul(self, _: &[u32]) -> u32 {
            1
        }
    }
    impl Mul<&[u32; 2]> for V {
        type Output = u32;
        fn mul(self, _: &[u32; 2]) -> u32 {
            2
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        V.mul(&[a, b])
    }
}

mod twin_for_a_declared_pattern {
    use core::ops::Mul;

    use cubecl::prelude::*;

    #[cube]
    pub struct V;
    #[cube]
    impl Mul<u32> for V {
        type Output = u32;
        fn mul(self, _: u32) -> u32 {
            1
        }
    }
    impl Mul<i32> for V {
        type Output = u32;
        fn mul(self, _: i32) -> u32 {
            2
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let Some(k @ 0..=9): Option<_> = a.try_into().ok() else { return 0u32 };
        V * k
    }
}

mod twins_that_cancel_on_one_line {
    use core::ops::Mul;

    use cubecl::prelude::*;

    #[cube]
    pub struct V;
    #[cube]
    impl Mul<u32> for V {
        type Output = i32;
        fn mul(self, _: u32) -> i32 {
            1
        }
    }
    impl Mul<i32> for V {
        type Output = u32;
        fn mul(self, _: i32) -> u32 {
            2
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        (V * 2 == comptime!(Default::default())) as u32
    }
}

mod twin_for_a_reference_in_a_tuple {
    use core::ops::Add;
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    pub struct W(u32);
    #[cube]
    impl Add<&[u32]> for W {
        type Output = u32;
        fn add(self, r: &[u32]) -> u32 {
            1
        }
    }
    impl Add<&[u32; 2]> for W {
        type Output = u32;
        fn add(self, r: &[u32; 2]) -> u32 {
            2
        }
    }
    #[cube]
    fn g<R>(t: (R,)) -> u32
    where
        W: Add<R, Output = u32>,
    {
        W(0) + t.0
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let arr = [a, b];
        g((&arr,))
    }
}

mod twin_for_an_assigned_reference {
    use core::ops::Add;
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    pub struct W(u32);
    #[cube]
    impl Add<&[u32]> for W {
        type Output = u32;
        fn add(self, r: &[u32]) -> u32 {
            1
        }
    }
    impl Add<&[u32; 2]> for W {
        type Output = u32;
        fn add(self, r: &[u32; 2]) -> u32 {
            2
        }
    }
    #[cube]
    trait Tag {
        fn tag() -> u32;
    }
    #[cube]
    impl Tag for &[u32] {
        fn tag() -> u32 {
            1
        }
    }
    #[cube]
    impl Tag for &[u32; 2] {
        fn tag() -> u32 {
            2
        }
    }
    #[cube]
    fn h<R: Tag>() -> (Option<R>, u32)
    where
        W: Add<R>,
    {
        (None, R::tag())
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let arr = [a, b];
        let (mut o, n) = h();
        if let Some(r) = &mut o {
            *r = &arr;
        }
        n
    }
}

mod twin_for_a_reference_beside_a_closure {
    use cubecl::prelude::*;

    use std::ops::Add;
    #[cube]
    struct W(u32);
    #[cube]
    impl Add<&[u32]> for W {
        type Output = u32;
        fn add(self, _: &[u32]) -> u32 {
            1
        }
    }
    impl Add<&[u32; 2]> for W {
        type Output = u32;
        fn add(self, _: &[u32; 2]) -> u32 {
            2
        }
    }
    #[cube]
    fn add<R>(pair: (R, impl Fn(u32) -> u32)) -> u32
    where
        W: Add<R, Output = u32>,
    {
        W(0) + pair.0
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        add((&[a, b], |x| x))
    }
}
