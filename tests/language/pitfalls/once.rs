//! Closures with state that Rust calls by value, so that each call starts from the same state.

programs! {
    once_through_another_bound
    once_through_a_supertrait
    once_as_an_opaque_result
    once_as_an_item
    once_behind_a_supertrait
    once_as_a_closures_result
    once_and_copy
    once_under_another_name
    once_in_a_struct
    once_behind_a_reference
    once_that_is_a_reference
    once_inside_another_closure
    moved_closure_that_consumes
    once_behind_a_reference_that_is_fn_mut
}

doubts! {
    once_stored_after_its_bound "bound it by `FnMut`"
    once_by_a_later_supertrait "bound it by `FnMut`"
    once_by_a_call_that_never_runs "bound it by `FnMut`"
    copy_is_moved_for_a_later_closure "holds a closure"
    once_for_a_later_closure "holds a closure"
}

mod once_through_another_bound {
    use cubecl::prelude::*;

    #[cube]
    fn with<F: FnOnce() -> u32, G: Fn(F) -> u32>(f: F, g: G) -> u32 {
        g(f)
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = b;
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
        let mut n = b;
        twice(move || {
            n += 1;
            n
        })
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
        let f = counter(b);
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
        let mut n = b;
        twice(core::iter::once(move || {
            n += 1;
            n
        }))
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
        let mut n = b;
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
            let mut k = b;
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
        let mut n = b;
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

mod once_and_copy {
    use cubecl::prelude::*;

    #[cube]
    fn twice(mut f: impl Copy + FnOnce() -> u32) -> u32 {
        f() * 100 + f()
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = b;
        twice(move || {
            n += 1;
            n
        })
    }
}

mod once_under_another_name {
    use cubecl::prelude::*;

    use std::ops::FnOnce as FnMut;
    #[cube]
    fn twice(mut f: impl Copy + FnMut() -> u32) -> u32 {
        f() * 100 + f()
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = b;
        twice(move || {
            n += 1;
            n
        })
    }
}

mod once_in_a_struct {
    use cubecl::prelude::*;

    #[cube]
    struct Lazy<F: FnOnce() -> u32>(F);
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = b;
        let mut lazy = Lazy(move || {
            n += 1;
            n
        });
        (lazy.0)() * 100 + (lazy.0)()
    }
}

mod once_behind_a_reference {
    use cubecl::prelude::*;

    #[cube]
    fn twice<F: FnOnce() -> u32 + Copy>(f: &mut F) -> u32 {
        f() * 100 + f()
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = b;
        let mut f = move || {
            n += 1;
            n
        };
        twice(&mut f) + f() + f()
    }
}

mod once_that_is_a_reference {
    use cubecl::prelude::*;

    #[cube]
    fn run(f: impl FnOnce() -> u32) -> u32 {
        f()
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = b;
        let mut f = move || {
            n += 1;
            n
        };
        run(&mut f) * 100 + run(&mut f) + run(f) + f()
    }
}

mod once_inside_another_closure {
    use cubecl::prelude::*;

    #[cube]
    fn once<F: FnOnce() -> u32>(f: F) -> F {
        f
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = b;
        let mut f = once(move || {
            n += 1;
            n
        });
        let (g, h) = (|| f(), move || f() + f());
        g() + g() * 10 + h() * 100 + h() * 1000
    }
}

mod once_by_a_later_supertrait {
    use cubecl::prelude::*;

    trait Job: FnOnce() -> u32 + Copy {}
    impl<F: FnOnce() -> u32 + Copy> Job for F {}
    #[cube]
    fn run<F: Job>(_: &mut Option<F>) {}
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let (mut n, mut slot) = (b, None);
        run(&mut slot);
        slot.replace(move || {
            n += 1;
            n
        });
        let mut f = slot.unwrap();
        f();
        f()
    }
}

mod once_by_a_call_that_never_runs {
    use cubecl::prelude::*;

    #[cube]
    fn run<F: FnOnce() -> u32>(_: &mut Option<F>) {}
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let (mut n, mut slot) = (b, None);
        if false {
            run(&mut slot);
        }
        slot.replace(move || {
            n += 1;
            n
        });
        let mut f = slot.unwrap();
        f();
        f()
    }
}

mod moved_closure_that_consumes {
    use cubecl::prelude::*;

    #[cube]
    struct Token(u32);
    #[cube]
    fn spend(token: Token) -> u32 {
        token.0
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let (first, second, third) = (Token(a), Token(b), Token(xs[0]));
        let f = || spend(first);
        let g = f;
        let mut h = move || spend(second);
        let pair = (|| spend(third), 0u8);
        g() ^ h() ^ (pair.0)()
    }
}

mod once_behind_a_reference_that_is_fn_mut {
    use cubecl::prelude::*;

    #[cube]
    fn tw<F: FnOnce() -> u32 + Copy>(mut f: &mut F) -> u32
    where
        for<'x> &'x mut F: FnMut() -> u32,
    {
        f();
        f()
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = b;
        let mut f = move || {
            n += 1;
            n
        };
        tw(&mut f)
    }
}

mod copy_is_moved_for_a_later_closure {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut t = (a, None);
        let f = || {
            t.0 += 1;
            let _k = t;
        };
        f();
        t.1 = Some(|| 1u32);
        t.0
    }
}

mod once_for_a_later_closure {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut slot = None;
        let mut n = b;
        let mut f = move || {
            n += 1;
            let k = slot;
            n
        };
        slot = Some(|| 1u32);
        f();
        f()
    }
}
