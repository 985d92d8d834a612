//! `#[cube] mod`.

use cubecl::prelude::*;

#[cube]
mod whole {
    use core::fmt;
    use core::ops::{Add, Mul};

    use cubecl::prelude::*;

    const MODULUS: u32 = 65_521;

    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Residue(u32);

    macro_rules! operator {
        ($implemented:ident, $method:ident, $op:tt) => {
            impl $implemented for Residue {
                type Output = Self;

                fn $method(self, other: Self) -> Self {
                    Self::new(self.0 $op other.0)
                }
            }
        };
    }

    operator!(Add, add, +);
    operator!(Mul, mul, *);

    impl Residue {
        pub const fn new(value: u32) -> Self {
            Self(value % MODULUS)
        }

        pub fn digits(self) -> Vec<u8> {
            self.to_string().into_bytes()
        }

        #[cube(host)]
        pub fn digit_count(self) -> usize {
            self.digits().len()
        }
    }

    impl fmt::Display for Residue {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "{}", self.0)
        }
    }

    pub struct Log(Vec<Residue>);

    pub struct Logs([Log; 2]);

    impl Logs {
        pub fn len(&self) -> usize {
            self.0[0].0.len()
        }
    }

    #[cube(host)]
    pub fn width() -> usize {
        format!("{MODULUS}").len()
    }

    mod polynomial {
        use super::Residue;

        pub trait Evaluate {
            fn at(&self, x: Residue) -> Residue;
        }

        impl Evaluate for [u32] {
            fn at(&self, x: Residue) -> Residue {
                self.iter().fold(Residue::default(), |sum, &term| sum * x + Residue::new(term))
            }
        }
    }

    #[cfg(any())]
    fn missing() -> Missing {}

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        use polynomial::Evaluate;
        (xs.at(Residue::new(a)) * Residue::new(b)).0 + comptime!(width() as u32)
    }

    #[test]
    fn the_rest_runs_on_the_host() {
        assert_eq!(Residue::new(123).digit_count(), 3);
    }
}

programs!(whole);
