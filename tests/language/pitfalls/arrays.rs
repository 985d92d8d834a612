//! Enums inside arrays, whose elements differ in their variants.

programs! {
    borrowed_payload
    promoted_table_outlives_its_function
    promoted_table_outlives_its_block
    unwrapped_payload
    table_behind_a_field
    table_carried_by_a_loop
}

mod borrowed_payload {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    struct Hit {
        t: u32,
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut hits: [Option<Hit>; 3] = [None; 3];
        hits[0] = Some(Hit { t: a + 1 });
        let mut n = 0;
        for i in 0..3 {
            if let Some(h) = &hits[i] {
                n += h.t;
            }
        }
        n
    }
}

mod unwrapped_payload {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    struct P {
        x: u32,
    }

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let t = [Some(P { x: a }), None];
        t[a as usize / 16 % 2].as_ref().unwrap().x
    }
}

mod table_behind_a_field {
    use cubecl::prelude::*;

    #[cube]
    #[derive(Clone, Copy)]
    struct P {
        k: u32,
        v: u32,
    }
    static T: [P; 3] = [P { k: 1, v: 20 }, P { k: 2, v: 40 }, P { k: 3, v: 60 }];
    #[cube]
    struct Cur<'a> {
        t: &'a [P],
    }
    #[cube]
    impl<'a> Cur<'a> {
        fn reset(&mut self, k: u32) -> u32 {
            self.t = &T;
            if k > 3 {
                return 0;
            }
            let p = self.t[k as usize % 3];
            p.v + p.k
        }
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let own = [P { k: a, v: b }];
        let mut c = Cur { t: &own };
        let s = c.reset(a);
        s + c.t[b as usize % 3].v
    }
}

mod table_carried_by_a_loop {
    use cubecl::prelude::*;

    #[cube]
    struct P {
        k: u32,
        v: u32,
    }
    const T: [P; 3] = [P { k: 1, v: 20 }, P { k: 5, v: 40 }, P { k: 9, v: 60 }];
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut best = None;
        for i in 0..3 {
            if T[i].k <= a {
                best = Some(&T[i]);
            }
        }
        best.map_or(0, |p| p.v)
    }
}

mod promoted_table_outlives_its_block {
    use cubecl::prelude::*;

    const TABLE: [(u32, u32); 2] = [(1, 2), (3, 4)];
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let kept;
        'done: {
            let ref table = TABLE;
            kept = table;
            if a % 2 == 0 {
                break 'done;
            }
            let _spills = table[b as usize % 2];
        }
        kept[1].1
    }
}

mod promoted_table_outlives_its_function {
    use cubecl::prelude::*;

    const TABLE: [(u32, u32); 2] = [(1, 2), (3, 4)];
    #[cube]
    fn lend(out: &mut Option<&'static [(u32, u32); 2]>, a: u32, b: u32) -> u32 {
        let ref table = TABLE;
        out.replace(table);
        if a % 2 == 0 {
            return 0;
        }
        table[b as usize % 2].0
    }
    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut kept = None;
        lend(&mut kept, a, b) + kept.unwrap()[1].1
    }
}
