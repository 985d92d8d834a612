//! Whole programs that the lowering cannot be sure of, and the remedy that it gives for each.

macro_rules! doubts {
    ($($name:ident $remedy:literal)*) => {$(
        #[test]
        fn $name() {
            use cubecl::prelude::*;

            #[cube(launch)]
            fn kernel(xs: &[u32], out: &mut [u32]) {
                out[0] = $name::case(xs[0], xs[1], xs);
            }

            common::on_devices(&["cpu"], |client| {
                let (xs, mut out) = (client.zeros(8)?, client.zeros(1)?);
                let error = kernel::launch(client, Grid::linear(1), &xs, &mut out).unwrap_err();
                let cubecl::Error::KernelRefused { message, file, .. } = error else { panic!("{error}") };
                assert!(message.contains($remedy) && file == file!(), "{file}: {message}");
                Ok(())
            });
        }
    )*};
}

doubts! {
    integer_impl_has_a_twin "give each literal a suffix"
    float_impl_has_a_twin "give each literal a suffix"
    twin_through_an_alias "give each literal a suffix"
    negation_widens_a_literal "give each literal a suffix"
    twin_for_a_generic_type "give each literal a suffix"
    twin_behind_a_bound "give each literal a suffix"
    twin_for_a_comptime_literal "give each literal a suffix"
    twin_for_a_pattern "give each literal a suffix"
    twin_for_a_coerced_argument "on each impl that Rust then chooses"
    twin_for_a_declared_pattern "give each literal a suffix"
    twins_that_cancel_on_one_line "give each literal a suffix"
    coordinates_into_a_users_type "only a `Tensor`"
    len_may_panic_before_comptime "may panic or has an effect"
    twin_in_a_tuple "give each literal a suffix"
    size_changes_its_receiver "in a `let` outside"
    once_as_an_opaque_result "bound it by `FnMut`"
    twin_for_a_reference_in_a_tuple "Rust gives a value"
    twin_for_an_assigned_reference "Rust gives a value"
    once_behind_a_supertrait "bound it by `FnMut`"
    once_as_a_closures_result "bound it by `FnMut`"
    once_stored_after_its_bound "bound it by `FnMut`"
    once_as_an_item "bound it by `FnMut`"
    statics_in_a_cycle "round in a cycle"
    size_panics_before_comptime "with an `if` outside it"
    once_through_another_bound "bound it by `FnMut`"
    once_through_a_supertrait "bound it by `FnMut`"
    inner_closure_changes_and_moves "or make it `move`"
    function_named_like_an_empty_struct "by its name in lower case"
    field_of_a_packed_struct "captures a packed struct whole"
    default_panics "panicked: no default"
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

mod size_panics_before_comptime {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    pub struct T {
        total: u32,
        parts: u32,
    }
    #[cube]
    impl T {
        fn size(&self) -> u32 {
            self.total / self.parts
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let t = T { total: 8, parts: 0 };
        a + comptime!(if t.parts > 0 { t.size() } else { 1 })
    }
}

mod once_through_another_bound {
    use cubecl::prelude::*;

    #[cube]
    fn with<F: FnOnce() -> u32, G: Fn(F) -> u32>(f: F, g: G) -> u32 {
        g(f)
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = a;
        with(
            move || {
                n += 1;
                n
            },
            |f| f() * 10 + f(),
        )
    }
}

mod once_through_a_supertrait {
    use cubecl::prelude::*;

    #[cube]
    trait Job: FnOnce() -> u32 {}
    #[cube]
    impl<F: FnOnce() -> u32> Job for F {}
    #[cube]
    fn twice<F: Job + Copy>(f: F) -> u32 {
        f() * 100 + f()
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = a;
        twice(move || {
            n += 1;
            n
        })
    }
}

mod inner_closure_changes_and_moves {
    use cubecl::prelude::*;

    #[cube]
    struct S(u32);
    #[cube]
    fn eat(s: S) -> u32 {
        s.0
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut s = S(a);
        let outer = || {
            || {
                s.0 += 1;
                eat(s)
            }
        };
        let inner = outer();
        s = S(b + 50);
        inner() * 100 + s.0
    }
}

mod function_named_like_an_empty_struct {
    use cubecl::prelude::*;

    #[cube]
    pub struct Token {}
    #[allow(non_snake_case)]
    fn Token(n: &mut u32) -> Token {
        *n += 1;
        Token {}
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = a;
        let _t = Some(&mut n).map(Token);
        n
    }
}

mod field_of_a_packed_struct {
    use cubecl::prelude::*;

    #[cube]
    pub struct N(u8);
    #[cube]
    #[repr(C, packed)]
    pub struct P {
        a: u8,
        b: N,
    }
    #[cube]
    fn eat(n: N) -> u8 {
        n.0
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut p = P { a: a as u8, b: N(1) };
        let c = || {
            p.a += 1;
            eat(p.b)
        };
        p = P { a: 50, b: N(2) };
        c();
        p.a as u32
    }
}

mod default_panics {
    use cubecl::prelude::*;

    #[cube]
    pub struct X(u32);
    #[cube]
    impl Default for X {
        fn default() -> X {
            panic!("no default")
        }
    }
    #[cube]
    #[derive(Default)]
    pub struct Y {
        x: X,
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let y = if b > 1000 { Y::default() } else { Y { x: X(a) } };
        y.x.0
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

mod size_changes_its_receiver {
    use cubecl::prelude::*;

    #[cube]
    pub struct C(u32);
    #[cube]
    impl C {
        fn size(&mut self) -> u32 {
            self.0 += 1;
            self.0
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut c = C(0);
        let k = comptime!(if false { c.size() } else { 7 });
        k * 10 + c.0
    }
}

mod once_as_an_opaque_result {
    use cubecl::prelude::*;

    pub trait Thunk: FnOnce() -> u32 + Copy {}
    impl<F: FnOnce() -> u32 + Copy> Thunk for F {}
    #[cube]
    fn counter(mut n: u32) -> impl Thunk {
        move || {
            n += 1;
            n
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let f = counter(a);
        f() * 10 + f()
    }
}

mod once_as_an_item {
    use cubecl::prelude::*;

    pub trait Thunk: FnOnce() -> u32 + Copy {}
    impl<F: FnOnce() -> u32 + Copy> Thunk for F {}
    #[cube]
    fn twice<I: Iterator<Item: Thunk>>(mut all: I) -> u32 {
        let f = all.next().unwrap();
        f() * 10 + f()
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = a;
        twice(core::iter::once(move || {
            n += 1;
            n
        }))
    }
}

mod statics_in_a_cycle {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    pub struct Node {
        value: u32,
        next: &'static Node,
    }
    static FIRST: Node = Node { value: 1, next: &SECOND };
    static SECOND: Node = Node { value: 2, next: &FIRST };
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        FIRST.next.value
    }
}

mod negation_widens_a_literal {
    use cubecl::prelude::*;

    #[cube]
    pub struct W<T>(T);
    #[cube]
    impl<T: Int> core::ops::Neg for W<T> {
        type Output = W<i64>;
        fn neg(self) -> W<i64> {
            W(-i64::cast_from(self.0))
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let w: W<i64> = -W(1 << 31);
        (w.0 >> 32) as u32
    }
}

mod coordinates_into_a_users_type {
    use cubecl::prelude::*;

    #[cube]
    pub struct Torus {
        cells: [u32; 4],
        shape: [usize; 2],
        strides: [usize; 2],
    }
    impl core::ops::Index<[usize; 2]> for Torus {
        type Output = u32;
        fn index(&self, [row, column]: [usize; 2]) -> &u32 {
            &self.cells[row % 2 * 2 + column % 2]
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let torus = Torus { cells: [a, b, 3, 4], shape: [2, 2], strides: [2, 1] };
        torus[[2, 1]]
    }
}

mod len_may_panic_before_comptime {
    use cubecl::prelude::*;

    #[cube]
    pub struct C(u32);
    #[cube]
    impl C {
        fn len(&self) -> u32 {
            assert!(self.0 > 2);
            4
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let c = C(a);
        comptime!(if false { c.len() } else { 1 })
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

mod once_behind_a_supertrait {
    use cubecl::prelude::*;

    trait Job: FnOnce() -> u32 + Copy {}
    impl<F: FnOnce() -> u32 + Copy> Job for F {}
    #[cube]
    fn twice<F: Job>(f: F) -> u32 {
        f();
        f()
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = a;
        twice(move || {
            n += 1;
            n
        })
    }
}

mod once_as_a_closures_result {
    use cubecl::prelude::*;

    #[cube]
    fn make<F: FnOnce() -> u32, M: Fn() -> F>(m: M) -> F {
        m()
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut f = make(|| {
            let mut k = a;
            move || {
                k += 1;
                k
            }
        });
        f();
        f()
    }
}

mod once_stored_after_its_bound {
    use cubecl::prelude::*;

    #[cube]
    fn run<F: FnOnce() -> u32>(f: &mut Option<F>) -> u32 {
        match f.take() {
            Some(f) => f(),
            None => 0,
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = a;
        let mut slot = None;
        let s = run(&mut slot);
        slot.replace(move || {
            n += 1;
            n
        });
        let mut f = slot.unwrap();
        f();
        f() + s
    }
}
