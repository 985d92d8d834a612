//! What a closure captures, and what stays free to change.

programs! {
    closure_field
    closure_leaves_its_block_before_an_exit
    closure_of_edition_2018
    closure_in_a_crate_of_edition_2018
    closure_moved
    closure_write_back
    assigned_where_the_closure_is_dead
    reference_outlives_the_closure
    calls_another_across_turns
    moved_out_of_a_branch
    field_of_self_is_retargeted
    inner_reference_is_retargeted
    outlives_self
    inner_move_closure_writes
    outer_reference_is_passed_on
    advances_a_cursor
    takes_apart_in_a_loop
    argument_is_coerced
    outer_closure_is_replaced
    text_is_coerced_in_a_closure
    receiver_is_text
    text_behind_a_reference
    inner_closure_outlives_the_outer
}

mod closure_field {
    use cubecl::prelude::*;

    #[cube]
    struct Cursor<'a> {
        rest: &'a [u32],
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut c = Cursor { rest: xs };
        let head = || c.rest[0];
        c.rest = &xs[2..];
        head() + a
    }
}

mod closure_moved {
    use cubecl::prelude::*;

    #[cube]
    struct Token(u32);
    #[cube]
    fn spend(t: Token) -> u32 {
        t.0
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut t = Token(a);
        let later = || spend(t);
        t = Token(b + 100);
        later() + t.0
    }
}

mod closure_write_back {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut r = &xs[a as usize % 4];
        let fs = [|| *r; 2];
        r = &xs[6];
        let first = fs[b as usize % 2]();
        first * 100 + *r
    }
}

mod assigned_where_the_closure_is_dead {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut x = a;
        let mut c = Some(|| {
            x += 1;
            x
        });
        if b == 3 {
            x = 50;
            c = None;
        }
        if let Some(mut f) = c {
            f();
        }
        x
    }
}

mod reference_outlives_the_closure {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let x = a;
        let mut c = Some(|| if x > 3 { &x } else { &xs[0] });
        let r = c.as_ref().unwrap()();
        c = None;
        *r + b
    }
}

mod calls_another_across_turns {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let w = |x: u32| x * (a % 100) + 1;
        let mut s = 0;
        for v in xs.chunks(3).flat_map(|c| c.iter().map(|x| w(*x))) {
            s = s * 3 + v;
        }
        s
    }
}

mod moved_out_of_a_branch {
    use cubecl::prelude::*;

    #[cube]
    struct S {
        v: u32,
    }
    #[cube]
    fn eat(s: S) -> u32 {
        s.v
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut f = None;
        if a > 3 {
            let mut s = S { v: xs[b as usize % 8] * 3 };
            f = Some(|| {
                s.v += 1;
                eat(s)
            });
        }
        f.map_or(0, |f| f())
    }
}

mod field_of_self_is_retargeted {
    use cubecl::prelude::*;

    #[cube]
    struct H<'a> {
        r: &'a [u32],
    }
    #[cube]
    impl<'a> H<'a> {
        fn take(&mut self, n: usize) -> impl Iterator<Item = u32> {
            let k = self.r;
            self.r = &self.r[n..];
            (0..n).map(move |i| k[i])
        }
        fn go(&mut self) -> u32 {
            let it = (0..2).map(|i| self.r[i]);
            self.r = &self.r[2..];
            it.sum()
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        H { r: xs }.go()
    }
}

mod inner_reference_is_retargeted {
    use cubecl::prelude::*;

    #[cube]
    fn go(cur: &mut &[u32]) -> u32 {
        let at = |i: usize| cur[i];
        *cur = &cur[1..];
        at(0)
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut c = xs;
        go(&mut c)
    }
}

mod outlives_self {
    use cubecl::prelude::*;

    #[cube]
    struct H<'a> {
        r: &'a [u32],
    }
    #[cube]
    impl<'a> H<'a> {
        fn getter(&self) -> impl Fn(usize) -> u32 + use<'a> {
            |i| self.r[i]
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut h = H { r: xs };
        let g = h.getter();
        h.r = &xs[1..];
        g(0)
    }
}

mod inner_move_closure_writes {
    use cubecl::prelude::*;

    #[cube]
    struct H<'a> {
        r: &'a [u32],
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut h = H { r: xs };
        let m = &mut h;
        let c = || {
            let mut d = move || m.r = &xs[2..];
            d()
        };
        c();
        h.r[0]
    }
}

mod outer_reference_is_passed_on {
    use cubecl::prelude::*;

    #[cube]
    fn adv(c: &mut &[u32]) {
        *c = &c[1..];
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut s = xs;
        let m = &mut s;
        let mut c = || adv(m);
        c();
        c();
        let f = |c: &mut &[u32]| *c = &c[1..];
        let mut d = || f(m);
        d();
        d();
        s[0]
    }
}

mod advances_a_cursor {
    use cubecl::prelude::*;

    #[cube]
    fn go(cur: &mut &[u32]) -> u32 {
        let mut next = || {
            let x = cur[0];
            *cur = &cur[1..];
            x
        };
        next() * 10 + next()
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut c = xs;
        go(&mut c) + c[0]
    }
}

mod takes_apart_in_a_loop {
    use cubecl::prelude::*;

    #[cube]
    struct H<'a> {
        r: &'a [u32],
        k: u32,
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let h = H { r: &xs[a as usize % 3..], k: b };
        let m = &h;
        (0..3)
            .map(|i| {
                let H { r, k } = m;
                r[i] + k
            })
            .sum()
    }
}

mod argument_is_coerced {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy, PartialEq, PartialOrd, Default)]
    struct V(u32);
    #[cube]
    impl V {
        fn g(&self) -> u32 {
            self.0
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let (x, y) = (V(a), V(b + 100));
        let mut r = &x;
        let rr = &mut r;
        let f = || V::g(rr);
        *rr = &y;
        f()
    }
}

mod outer_closure_is_replaced {
    use cubecl::prelude::*;

    #[cube]
    struct S(u32);
    #[cube]
    fn eat(s: S) -> u32 {
        s.0
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mk = |n: u32| {
            let mut s = S(n);
            move || {
                || {
                    s.0 += 1;
                    eat(s)
                }
            }
        };
        let mut o = mk(a);
        let i = { o }();
        o = mk(b + 50);
        i() % 1000 * 100 + { o }()()
    }
}

mod closure_of_edition_2018 {
    use cubecl::prelude::*;

    edition2018::closure_takes_the_whole_variable!();
}

use edition2018::written_directly as closure_in_a_crate_of_edition_2018;

mod closure_leaves_its_block_before_an_exit {
    use cubecl::prelude::*;

    #[cube]
    struct N(u32);
    #[cube]
    fn eat(n: N) -> u32 {
        n.0
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = N(a & 255);
        let f;
        'done: {
            f = || {
                n.0 += 1;
                eat(n)
            };
            if a > b {
                n = N(50);
                break 'done;
            }
        }
        f()
    }
}

mod text_is_coerced_in_a_closure {
    use cubecl::prelude::*;

    #[cube]
    fn id(s: &str) -> &str {
        s
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut s = "a";
        let r = &mut s;
        let f = || id(r);
        *r = "bbb";
        let t = f();
        comptime!(t.to_string().len() as u32)
    }
}

mod receiver_is_text {
    use cubecl::prelude::*;

    #[cube]
    trait N {
        fn n(&self) -> u32;
    }
    #[cube]
    impl N for str {
        fn n(&self) -> u32 {
            comptime!(self.bytes().count() as u32)
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut s = "ab";
        let f = || s.n();
        s = "abcd";
        f() * 10 + s.n()
    }
}

mod text_behind_a_reference {
    use cubecl::prelude::*;

    #[cube]
    fn n(#[comptime] s: &'static str) -> u32 {
        comptime!(s.bytes().count() as u32)
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut t = ("ab", a);
        let r = &mut t;
        let f = || n(r.0);
        r.0 = "abcd";
        f() * 10 + n(t.0)
    }
}

mod inner_closure_outlives_the_outer {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let t = [a, b];
        let mut o = Some(|| {
            t;
            || t[1]
        });
        let g = o.as_ref().unwrap()();
        o = None;
        g()
    }
}
