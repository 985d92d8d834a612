//! Calls whose callee is easily taken for another.

programs! {
    borrowed_closure_has_its_expected_signature
    alternatives_equal_after_wrapping
    raw_type_is_compared_first
    autoderef_fallback
    clone_of_ref
    mirror_in_scope
    function_chosen_at_run_time
    dyn_fn
    doubly_borrowed_self
}

mod autoderef_fallback {
    use cubecl::prelude::*;

    #[cube]
    struct Acc {
        n: u32,
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut o = Some(Acc { n: a });
        let r = &mut o;
        for s in r.into_iter() {
            s.n += 1;
        }
        o.unwrap().n
    }
}

mod clone_of_ref {
    use cubecl::prelude::*;

    #[cube]
    fn ahead(it: &core::slice::Chunks<u32>) -> u32 {
        it.clone().next().map_or(0, |c| c[0])
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut it = xs.chunks(2);
        let p = ahead(&it);
        p * 100 + it.next().unwrap()[0]
    }
}

mod mirror_in_scope {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    struct Stats {
        n: u32,
    }
    #[cube]
    impl core::ops::Add for Stats {
        type Output = Stats;
        fn add(self, o: Stats) -> Stats {
            Stats { n: self.n + o.n }
        }
    }
    #[cube]
    impl Stats {
        fn add(&mut self, o: Stats) {
            *self = *self + o;
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut s = Stats { n: a };
        s.add(Stats { n: b });
        s.n
    }
}

mod function_chosen_at_run_time {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let pick = if xs[0] % 2 == 0 { u32::min } else { u32::max };
        pick(a, b)
    }
}

mod dyn_fn {
    use cubecl::prelude::*;

    type Op<'a> = &'a dyn Fn(u32) -> u32;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let (f, g) = (|x: u32| x + a, |x: u32| x * b);
        let h: Op = if a > b { &f } else { &g };
        h(xs[0])
    }
}

mod doubly_borrowed_self {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    pub struct S(u32);
    #[cube]
    impl S {
        fn h(self: &&Self) -> u32 {
            self.0
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        (&S(a)).h()
    }
}

mod borrowed_closure_has_its_expected_signature {
    use cubecl::prelude::*;

    #[cube]
    fn apply(f: &impl Fn(&u32) -> u32, xs: &[u32]) -> u32 {
        f(&xs[0]) + f(&xs[1])
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        apply(&|v| v.count_ones() + b, xs)
    }
}

mod alternatives_equal_after_wrapping {
    use cubecl::prelude::*;

    #[cube]
    #[allow(overflowing_literals)]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut guards = 0;
        match (a as i8).wrapping_sub(1) {
            255 | -1
                if {
                    guards += 1;
                    false
                } =>
            {
                9
            }
            _ => guards,
        }
    }
}

mod raw_type_is_compared_first {
    use cubecl::prelude::*;

    #[cube]
    struct Ratio(u32);
    #[cube]
    impl PartialEq for Ratio {
        fn eq(&self, other: &Self) -> bool {
            self.0 / other.0 == 1
        }
    }
    #[cube]
    #[derive(PartialEq)]
    struct Pair(Ratio, r#u32);
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        (Pair(Ratio(a), 1) == Pair(Ratio(b), 2)) as u32
    }
}
