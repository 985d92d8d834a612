//! Derived and hand-written impls of std's traits, as std calls them.

programs! {
    derive_clone
    derive_order
    clamp_keeps_self
    max_calls_cmp
    sort_calls_lt
    ignored_override
    unfused
    spent_range
    copy_derived_after_clone
    derived_equality_order
    assert_ne_calls_eq
    finished_side_is_not_cloned
    field_spelled_like_a_scalar
    ends_of_long_ranges
}

mod derive_clone {
    use cubecl::prelude::*;

    #[cube]
    struct Gen(u32);
    #[cube]
    impl Clone for Gen {
        fn clone(&self) -> Self {
            Gen(self.0 + 1)
        }
    }
    #[cube]
    #[derive(Clone, Copy)]
    struct Wrap<T>(T);

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let w = Wrap(Gen(a));
        w.clone().0.0
    }
}

mod derive_order {
    use cubecl::prelude::*;

    use core::cmp::Ordering;
    #[cube]
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Key(u32);
    #[cube]
    impl Key {
        fn cmp(&self, other: &Self) -> Ordering {
            other.0.cmp(&self.0)
        }
    }
    #[cube]
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Entry(Key);

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        Entry(Key(a)).cmp(&Entry(Key(b))).is_lt() as u32
    }
}

mod clamp_keeps_self {
    use cubecl::prelude::*;

    use core::cmp::Ordering;
    #[cube]
    #[derive(Clone, Copy)]
    struct Item {
        key: u32,
        id: u32,
    }
    #[cube]
    impl PartialEq for Item {
        fn eq(&self, o: &Self) -> bool {
            self.key == o.key
        }
    }
    impl Eq for Item {}
    #[cube]
    impl PartialOrd for Item {
        fn partial_cmp(&self, o: &Self) -> Option<Ordering> {
            Some(self.cmp(o))
        }
    }
    #[cube]
    impl Ord for Item {
        fn cmp(&self, o: &Self) -> Ordering {
            self.key.cmp(&o.key)
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        Item { key: a, id: 1 }.clamp(Item { key: 1, id: 2 }, Item { key: 9, id: 3 }).id
    }
}

mod max_calls_cmp {
    use cubecl::prelude::*;

    use core::cmp::Ordering;
    #[cube]
    #[derive(Clone, Copy, PartialEq, PartialOrd)]
    struct Total(f32);
    impl Eq for Total {}
    #[cube]
    impl Ord for Total {
        fn cmp(&self, o: &Self) -> Ordering {
            self.0.total_cmp(&o.0)
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        [Total(f32::NAN), Total(a as f32)].into_iter().max().unwrap().0.is_nan() as u32
    }
}

mod sort_calls_lt {
    use cubecl::prelude::*;

    use core::cmp::Ordering;
    #[cube]
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
    struct Cost(u32);
    #[cube]
    impl Ord for Cost {
        fn cmp(&self, o: &Self) -> Ordering {
            o.0.cmp(&self.0)
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut t = [Cost(a), Cost(b), Cost(5)];
        t.sort();
        t[0].0
    }
}

mod ignored_override {
    use cubecl::prelude::*;

    #[cube]
    struct Count {
        at: u32,
        calls: u32,
    }
    #[cube]
    impl Iterator for Count {
        type Item = u32;
        fn next(&mut self) -> Option<u32> {
            self.at += 1;
            self.calls += 1;
            Some(self.at)
        }
        fn nth(&mut self, n: usize) -> Option<u32> {
            self.at += n as u32;
            self.next()
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut c = Count { at: a % 9, calls: 0 };
        c.by_ref().skip(3).next();
        c.calls
    }
}

mod unfused {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut it = xs.iter().map_while(|&x| (x != 3).then_some(Some(x))).flatten();
        it.next();
        it.next();
        it.next().unwrap_or(99) + a
    }
}

mod spent_range {
    use cubecl::prelude::*;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut r = 0..=(a as usize % 4);
        for _ in r.by_ref() {}
        xs[r].len() as u32
    }
}

mod copy_derived_after_clone {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Copy)]
    struct K(u32);
    #[cube]
    impl Clone for K {
        fn clone(&self) -> K {
            K(self.0 + 1)
        }
    }
    #[cube]
    #[derive(Clone, Copy)]
    struct W(K);
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        W(K(a)).clone().0.0
    }
}

mod derived_equality_order {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    struct K(u32);
    #[cube]
    impl PartialEq for K {
        fn eq(&self, o: &K) -> bool {
            100 / self.0 == o.0
        }
    }
    #[cube]
    #[derive(PartialEq)]
    struct W<'a>(K, &'a u32);
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        (W(K(a), &1) == W(K(b), &2)) as u32
    }
}

mod assert_ne_calls_eq {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Debug)]
    struct C(u32);
    #[cube]
    impl PartialEq for C {
        fn eq(&self, o: &Self) -> bool {
            self.0 == o.0
        }
        fn ne(&self, o: &Self) -> bool {
            false
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        assert_ne!(C(a), C(!a));
        assert_eq!(C(a), C(a));
        1
    }
}

mod finished_side_is_not_cloned {
    use cubecl::prelude::*;

    #[cube]
    pub struct U(u32);
    #[cube]
    impl Iterator for U {
        type Item = u32;
        fn next(&mut self) -> Option<u32> {
            self.0 = self.0.checked_sub(1)?;
            Some(self.0)
        }
    }
    #[cube]
    impl Clone for U {
        fn clone(&self) -> U {
            assert!(self.0 > 0);
            U(self.0)
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut c = U(1).chain(0..5);
        c.next();
        c.next();
        c.clone().sum::<u32>() + a
    }
}

mod field_spelled_like_a_scalar {
    use cubecl::prelude::*;

    #[cube]
    struct Pn(u32, u32);
    type f128 = Pn;
    #[cube]
    impl PartialEq for Pn {
        fn eq(&self, o: &Pn) -> bool {
            assert!(self.1 != 7);
            false
        }
    }
    #[cube]
    #[derive(PartialEq)]
    struct D(Pn, f128);

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        (D(Pn(a, 7), Pn(a, 9)) == D(Pn(b, 0), Pn(b, 0))) as u32
    }
}

mod ends_of_long_ranges {
    use cubecl::prelude::*;

    #[cube]
    fn mix(h: u32, x: u32) -> u32 {
        h.wrapping_mul(31).wrapping_add(x)
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let (wide, back) = (u64::from(a) << 32, b..a);
        let ends = [
            (0..wide).max(),
            (1..=wide).min(),
            (0..=wide).last(),
            (wide..7).min(),
            (wide..=7).max(),
        ];
        ends.iter().fold(
            back.clone().count() as u32 ^ back.last().unwrap_or(9) ^ (b..=a).count() as u32,
            |h, end| mix(h, end.map_or(5, |x| (x ^ x >> 32) as u32)),
        )
    }
}
