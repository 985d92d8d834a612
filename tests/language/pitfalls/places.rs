//! Copies, coercions and guards, whose timing shows.

programs! {
    block_copy
    late_coercion
    guard_or
    equal_patterns_under_a_guard
    text_is_coerced
    getter_of_comptime_text
    receiver_is_a_comptime_reference
    borrowed_block_is_coerced
    block_borrowed_mutably_is_coerced
    branch_beside_text_is_coerced
    break_to_a_label_of_another_macro
}

mod block_copy {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut x = a;
        let r = &mut { x };
        *r += 1;
        x
    }
}

mod late_coercion {
    use cubecl::prelude::*;

    #[cube]
    struct Cur<'a> {
        rest: &'a [u32],
    }
    #[cube]
    impl<'a> Cur<'a> {
        fn rest(&self) -> Option<&'a [u32]> {
            let Cur { rest } = self;
            Some(rest)
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut c = Cur { rest: xs };
        let before = c.rest().unwrap();
        c.rest = &c.rest[1..];
        before[0] + a
    }
}

mod guard_or {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = 0;
        match a {
            0..=5 | 1..=9
                if {
                    n += 1;
                    false
                } => {}
            _ => {}
        }
        n
    }
}

mod equal_patterns_under_a_guard {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        match (a, b) {
            (1 | 2..=9, 1 | 2..=9) if xs.len() > 0 => 1,
            _ => 0,
        }
    }
}

mod text_is_coerced {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut s = "a";
        let t: &str = &s;
        s = "bbb";
        comptime!(t.to_string().len() as u32) + a
    }
}

mod getter_of_comptime_text {
    use cubecl::prelude::*;

    #[cube]
    struct C {
        #[comptime]
        name: &'static str,
    }
    #[cube]
    impl C {
        fn name(&self) -> &'static str {
            let C { name } = self;
            name
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut c = C { name: "a" };
        let t = c.name();
        c.name = "bbb";
        comptime!(t.to_string().len() as u32)
    }
}

mod receiver_is_a_comptime_reference {
    use cubecl::prelude::*;

    #[derive(Clone)]
    pub struct Cfg {
        n: u32,
    }
    const A: &Cfg = &Cfg { n: 1 };
    const B: &Cfg = &Cfg { n: 2 };
    #[cube]
    impl Cfg {
        fn me(&self) -> &Cfg {
            self
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut s = A;
        let t = s.me();
        s = B;
        comptime!(t.clone().n)
    }
}

mod borrowed_block_is_coerced {
    use cubecl::prelude::*;

    #[cube]
    fn mix(h: u32, x: u32) -> u32 {
        h.wrapping_mul(31).wrapping_add(x)
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut p = &a;
        let r: &&u32 = &{ &p };
        p = &b;
        mix(**r, *p)
    }
}

mod block_borrowed_mutably_is_coerced {
    use cubecl::prelude::*;

    #[cube]
    fn mix(h: u32, x: u32) -> u32 {
        h.wrapping_mul(31).wrapping_add(x)
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut x = a;
        let mut y = b;
        let mut p = &mut x;
        let r: &mut &mut u32 = &mut { &mut p };
        *r = &mut y;
        *p += 1;
        mix(x, y)
    }
}

mod branch_beside_text_is_coerced {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut p = "ab";
        let r = if true { &p } else { "c" };
        p = "abcd";
        comptime!(r.bytes().count() as u32 * 10 + p.bytes().count() as u32)
    }
}

mod break_to_a_label_of_another_macro {
    use cubecl::prelude::*;

    macro_rules! m {
        ($x:ident,$y:ident,$body:expr) => {
            #[cube]
            fn f($x: u32, $y: u32) -> u32 {
                let mut h = 0;
                'outer: for _ in 0..1 {
                    h += $body;
                }
                h
            }
        };
    }
    m!(x, y, {
        let mut p = &x;
        let r: &u32 = 'outer: loop {
            break 'outer &p;
        };
        p = &y;
        mix(*r, *p)
    });
    #[cube]
    fn mix(h: u32, x: u32) -> u32 {
        h.wrapping_mul(31).wrapping_add(x)
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        f(a, b)
    }
}
