//! Names and attributes whose spelling misleads.

programs! {
    comptime_binds_the_name_again
    comptime_declares_the_name_again
    variant_alias
    cfg_attr
    cfg_unseen
    variants_named_as_stds
    comptime_keeps_references
    constant_named_as_a_variant
    macro_arguments_in_comptime
    raw_label
    cases_bind_two_of_one_name
    cases_in_a_loop_pattern
    local_enums_of_one_name
    local_structs_of_one_name
    type_inside_comptime
    fragment_in_comptime_statements
    two_names_of_one_struct
    fragment_in_an_unroll_condition
}

mod variant_alias {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    enum Side {
        Left,
        Right,
    }
    use Side::{Left as Right, Right as Left};

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let s = if a > b { Left } else { Right };
        s as u32
    }
}

mod cfg_attr {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut n = a;
        #[cfg_attr(all(), cfg(any()))]
        {
            n += 100;
        }
        n
    }
}

mod cfg_unseen {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        matches!(
            [
                #[cfg(any())]
                9,
                a,
                b
            ]
            .len(),
            2
        ) as u32
    }
}

mod variants_named_as_stds {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy, PartialEq)]
    enum Status {
        Ok,
        None,
        Err(u32),
        Some(u32),
        Near { by: u32 },
        Far { by: u32 },
    }

    use Status::{Err, Far as Near, Near as Far, None, Ok, Some};

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let all = [Ok, None, Err(b), Some(b), Near { by: b }, Status::Near { by: b }];
        let status = all[a as usize % 6];
        let code = match status {
            Ok => 1,
            None => 2,
            Some(x) => x + 10,
            Err(x) => x + 20,
            Near { by } => by + 30,
            Far { .. } => 40,
        };
        code * 2 + (status == Status::Ok) as u32
    }
}

mod comptime_keeps_references {
    use cubecl::prelude::*;

    trait P {
        fn p(self) -> u32;
    }
    impl P for u32 {
        fn p(self) -> u32 {
            1
        }
    }
    impl P for &u32 {
        fn p(self) -> u32 {
            2
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let n = &3u32;
        comptime!(n.p())
    }
}

mod constant_named_as_a_variant {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy, PartialEq)]
    enum E {
        Aa,
        Bb,
    }
    pub struct K;
    impl K {
        const Aa: E = E::Bb;
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let e = K::Aa;
        match e {
            E::Aa => 1,
            E::Bb => 2,
        }
    }
}

mod macro_arguments_in_comptime {
    use cubecl::prelude::*;

    macro_rules! m {
        ($a:ident.$b:ident) => {
            1u32
        };
        ($e:expr) => {
            2u32
        };
    }
    #[cube]
    #[derive(Clone, Copy)]
    struct P {
        c: u32,
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let p = P { c: 4 };
        comptime!(m!(p.c))
    }
}

mod raw_label {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut s = 0;
        'r#a: for i in 0..3 {
            for j in 0..3 {
                if j == a % 3 {
                    continue 'a;
                }
                s += 1;
            }
            s += 100;
        }
        s
    }
}

mod cases_bind_two_of_one_name {
    use cubecl::prelude::*;

    macro_rules! mk {
        ($x:ident) => {
            #[cube]
            pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
                let r: Result<(u32, u32), (u32, u32)> =
                    if a > 3 { Ok((a, b)) } else { Err((a, b)) };
                let (Ok(($x, v)) | Err((v, $x))) = r;
                $x % 1000 * 100 + v
            }
        };
    }
    mk!(v);
}

mod cases_in_a_loop_pattern {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut total = 0;
        for Ok((x, _)) | Err((_, x)) in [Ok((a, 1)), Err((2, b))] {
            total = total / 2 + x;
        }
        total
    }
}

mod local_enums_of_one_name {
    use cubecl::prelude::*;

    #[cube]
    fn first(a: u32) -> u32 {
        #[cube]
        enum E {
            Lo(u32),
            Hi(u32),
        }
        match Some(a).map(E::Lo) {
            Some(E::Lo(x)) => x,
            _ => 100,
        }
    }
    #[cube]
    fn second(a: u32) -> u32 {
        #[cube]
        enum E {
            Hi(u32),
            Lo(u32),
        }
        match Some(a).map(E::Hi) {
            Some(E::Hi(x)) => x,
            _ => 200,
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        first(a) + second(b)
    }
}

mod local_structs_of_one_name {
    use cubecl::prelude::*;

    #[cube]
    fn first(a: u32) -> u32 {
        #[cube]
        struct P {
            x: u32,
            y: u32,
        }
        let p = &P { x: 1, y: 2 };
        p.x + a / 2
    }
    #[cube]
    fn second(a: u32) -> u32 {
        #[cube]
        struct P {
            y: u32,
            x: u32,
        }
        let p = &P { y: 1, x: 2 };
        p.x + a / 2
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        first(a) + second(b)
    }
}

mod type_inside_comptime {
    use cubecl::prelude::*;

    type Word = u16;
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        a + comptime!({
            type Word = u64;
            size_of::<Word>() as u32
        })
    }
}

mod fragment_in_comptime_statements {
    use cubecl::prelude::*;

    macro_rules! m { ($e:expr) => {
#[cube] pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 { a + comptime!(let y = 10; $e * y) } } }
    m!(1 + 2);
}

mod comptime_declares_the_name_again {
    use cubecl::prelude::*;

    macro_rules! bind {
        ($name:ident, $value:expr) => {
            let $name = $value;
        };
    }
    mod other {
        pub const pair: (u32, u32) = (5, 6);
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let pair = (1u32, 2u32);
        let by_macro = comptime!({
            bind!(pair, (7u32, 8u32));
            pair.0
        });
        let by_glob = comptime!({
            use other::*;
            pair.0
        });
        by_macro * 10 + by_glob
    }
}

mod comptime_binds_the_name_again {
    use cubecl::prelude::*;

    macro_rules! first {
        ($name:ident) => {
            ($name, _)
        };
    }
    #[cube]
    struct Tile;
    #[cube]
    impl Tile {
        fn size_of(n: u32) -> u32 {
            n * 4
        }
    }
    mod other {
        pub trait Len {
            fn len(self) -> usize;
        }
        impl Len for [u32; 2] {
            fn len(self) -> usize {
                9
            }
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let (pair, n, two) = ((1u32, 2u32), 1u32, [1u32, 2]);
        let by_macro = comptime!({
            let first!(pair) = ((3u32, 4u32), 0);
            pair.0
        });
        let raw = comptime!({
            let r#pair = (5u32, 6u32);
            pair.0
        });
        let sizes = comptime!((2..4u32).map(|n| Tile::size_of(n)).sum::<u32>());
        let len = comptime!({
            use other::Len;
            two.len()
        }) as u32;
        ((sizes * 10 + by_macro) * 10 + raw) * 10 + len
    }
}

mod two_names_of_one_struct {
    use cubecl::prelude::*;

    #[cube]
    pub struct Uu {
        x: u32,
    }
    #[cube]
    trait Tr {
        type Aa;
        type Bb;
        fn go(u: Uu) -> u32;
    }
    #[cube]
    impl Tr for u8 {
        type Aa = Uu;
        type Bb = Uu;
        fn go(u: Uu) -> u32 {
            let mut n = 0;
            match u {
                Self::Aa { .. } | Self::Bb { .. }
                    if {
                        n += 1;
                        false
                    } => {}
                _ => {}
            }
            n
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        <u8 as Tr>::go(Uu { x: a })
    }
}

mod fragment_in_an_unroll_condition {
    use cubecl::prelude::*;

    macro_rules! m {
        ($e:expr) => {
            #[cube]
            fn f(a: u32) -> u32 {
                let mut n = a;
                #[unroll({n+=2*$e; true})]
                for i in 0..2u32 {
                    n += i;
                }
                n
            }
        };
    }
    m!(1 + 2);

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        f(a)
    }
}
