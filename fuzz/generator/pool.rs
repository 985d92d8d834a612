//! The random items that a run of seeds shares, since items cost rustc more than most programs.
//!
//! Every pool has the same names. The fields, bodies and choices of impls differ.

use std::rc::Rc;

use crate::Generator;
use crate::definitions::{Definition, Order};
use crate::impls::Operator;
use crate::types::Ty;

#[derive(Clone, Default)]
pub struct Pool {
    pub types: Vec<Rc<Definition>>,
    pub operators: Vec<Operator>,
    /// The types that implement `Score`.
    pub scored: Vec<Ty>,
}

/// The pool's functions from `u32` to `u32`.
pub const UNARY: &str = "unary_a unary_b unary_c";

impl Pool {
    /// The pool with this index, and its source.
    pub fn generate(index: u64) -> (Self, String) {
        let mut generator = Generator { state: !index, ..Generator::default() };
        generator.pool_types();
        generator.score_trait();
        generator.token();
        generator.own_iterators();
        for name in UNARY.split(' ') {
            generator.unary_function(name);
        }
        (generator.pool, generator.items)
    }
}

impl Generator {
    fn pool_types(&mut self) {
        let key = self.define_struct("Key", Order::ByKey, Ty::U32);
        let first = self.int();
        let rank = self.define_struct("Rank", Order::Mixed, first);
        self.define_enum("Side", Order::Derived, 0);
        self.define_enum("Level", Order::Derived, 1);
        let entry = self.define_struct("Entry", Order::Derived, key.clone());
        self.define_enum("Event", Order::Absent, 2);

        self.order_by_key(&key);
        self.mixed_order(&rank);
        for ty in [key, rank, entry] {
            self.absorb(&ty);
            self.operators(&ty);
        }
    }

    pub fn implement(&mut self, header: &str, members: &str) {
        self.items += &format!("#[cube]\nimpl {header} {{\n{members}\n}}\n");
    }

    pub fn unary_function(&mut self, name: &str) {
        let body = self.formula(&["x"]);
        self.items += &format!("#[cube]\nfn {name}(x: u32) -> u32 {body}\n");
    }

    /// A block that captures nothing, and makes a `u32` that depends on each of these others.
    pub fn formula(&mut self, words: &[&str]) -> String {
        self.detached(|this| {
            let start = match this.one_in(4) {
                true => {
                    this.admit(words[0], &Ty::U32, false);
                    this.expr(&Ty::U32, 1)
                }
                false => format!("{}u32", 1 + this.below(999)),
            };
            words.iter().fold(start, |all, word| format!("mix({all}, {word})"))
        })
    }
}
