//! Whole programs that the lowering cannot be sure of, and the remedy that it gives for each.

doubts! {
    size_panics_before_comptime "with an `if` outside it"
    inner_closure_changes_and_moves "or make it `move`"
    function_named_like_an_empty_struct "by its name in lower case"
    field_of_a_packed_struct "captures a packed struct whole"
    default_panics "panicked: no default"
    size_changes_its_receiver "in a `let` outside"
    statics_in_a_cycle "round in a cycle"
    negation_widens_a_literal "give each literal a suffix"
    coordinates_into_a_users_type "put `#[cube]` on its `Index`"
    len_may_panic_before_comptime "may panic or has an effect"
    debug_is_written_by_hand "types that derive `Debug`"
    negative_zero_as_a_pattern "matches both zeros"
    inner_closure_borrows_and_moves "or make it `move`"
    inner_closure_borrows_and_copies "or make it `move`"
    function_with_the_path_of_a_tuple_struct "by its name in lower case"
    cloned_closure_holds_a_consuming_one "build the iterator twice"
    moved_field_of_a_packed_struct "captures a packed struct whole"
    packed_struct_is_moved_for_one_field "captures a packed struct whole"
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

mod debug_is_written_by_hand {
    use cubecl::prelude::*;

    #[cube]
    pub struct W(u32);
    impl std::fmt::Debug for W {
        fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
            todo!()
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let w = W(a);
        if b == 2 {
            println!("{:?}", w);
        }
        a
    }
}

mod negative_zero_as_a_pattern {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        match a as f32 {
            0.0 if b == 1 => 1,
            -0.0 => 2,
            _ => 3,
        }
    }
}

mod inner_closure_borrows_and_copies {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut o = Some((|| || (a, &a))());
        let r = o.as_ref().unwrap()().1;
        o = None;
        *r ^ 1
    }
}

mod inner_closure_borrows_and_moves {
    use cubecl::prelude::*;

    #[cube]
    struct S(u32);
    #[cube]
    impl S {
        fn get(&self) -> u32 {
            self.0
        }
        fn eat(self) -> u32 {
            self.0
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut s = S(a);
        let later = (a > 0).then(|| || s.get() / 2 + s.eat() / 2);
        s = S(b);
        later.map_or(0, |f| f()) % 1000 * 100 + s.0
    }
}

mod function_with_the_path_of_a_tuple_struct {
    use cubecl::prelude::*;

    #[cube]
    struct W;
    const _: () = {
        #[cube]
        struct Aa(u32);
        {
            fn Aa(a: u32) -> Aa {
                Aa { 0: a + 1 }
            }
            #[cube]
            impl W {
                fn g(a: u32) -> u32 {
                    Aa(a).0
                }
            }
        }
    };

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        W::g(a)
    }
}

mod cloned_closure_holds_a_consuming_one {
    use cubecl::prelude::*;

    #[cube]
    struct K {
        x: u32,
    }
    #[cube]
    impl Clone for K {
        fn clone(&self) -> K {
            panic!()
        }
    }
    #[cube]
    fn eat(k: K) {}

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let k = K { x: a };
        let g = || eat(k);
        let it = (0..1).map(move |v| {
            let _r = &g;
            v + b
        });
        it.clone().sum()
    }
}

mod moved_field_of_a_packed_struct {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Copy)]
    #[repr(C, packed)]
    struct K {
        x: u8,
    }
    #[cube]
    impl Clone for K {
        fn clone(&self) -> K {
            K { x: self.x + 1 }
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let k = K { x: 1 };
        let it = (0..1).map(move |v: u8| v + k.x);
        it.clone().sum::<u8>() as u32
    }
}

mod packed_struct_is_moved_for_one_field {
    use cubecl::prelude::*;

    #[cube]
    pub struct N(u8);
    #[cube]
    #[repr(packed)]
    pub struct P(N, [u8; 1]);

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut p = P(N(0), [1]);
        let f = || {
            let n = p.0;
            p.1[0]
        };
        p = P(N(0), [2]);
        f() as u32
    }
}
