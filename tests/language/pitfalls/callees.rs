//! Calls whose callee is easily taken for another.

programs! {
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
