//! Programs of edition 2018. A macro's tokens keep the edition of its crate wherever it is used.

pub mod geometry;

/// The same kind of closure, written outside any macro.
#[allow(unused)]
pub mod written_directly {
    use cubecl::prelude::*;

    #[cube]
    struct Token;

    #[cube]
    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut pair = (Token, a);
        let once = || {
            let token = pair.0;
            pair.1 = 4;
        };
        pair = (Token, b);
        once();
        pair.1
    }
}

/// A closure that changes one field and moves another, and so owns the whole variable.
#[macro_export]
macro_rules! closure_takes_the_whole_variable {
    () => {
        #[cube]
        struct Token;

        #[cube]
        struct State {
            count: u32,
            token: Token,
        }

        #[cube]
        fn spend(_: Token) {}

        #[cube]
        pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
            let mut state = State { count: a & 255, token: Token };
            let once = || {
                state.count += 1;
                spend(state.token);
                state.count
            };
            state = State { count: 100, token: Token };
            let mut pair = (0, b & 15);
            xs.iter().for_each(|x| pair.0 += pair.1 & x);
            once() * 1000 + state.count + pair.0
        }
    };
}
