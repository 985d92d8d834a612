//! Copies, coercions and guards, whose timing shows.

programs! {
    block_copy
    late_coercion
    guard_or
    equal_patterns_under_a_guard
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
