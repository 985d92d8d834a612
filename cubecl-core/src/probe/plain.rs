//! Has rustc show that each number has the type that it has on the host.
//!
//! A literal without a suffix takes its type from the code around it, and the dead copy is not quite
//! the user's code. It asks for mirrors, so it sees only the impls that have `#[cube]`: with
//! `Mul<f32>` alone, the literal of `v * 2.0` is an `f32`, and beside a plain `Mul<f64>` the host's
//! is an `f64`. Its probes can also keep an expected type from an operand.
//!
//! So a lowering also holds a *plain copy*, which is the user's code with nothing probed but the
//! *sources* of open types: literals, values that are matched against them, and the results of host
//! code. rustc infers the two copies apart, and they must agree on each source.

use core::any::type_name;

use cubecl_ir::Location;

use super::Probe;
use crate::lower::{Flow, Lowerer};
use crate::type_names;

/// The line of a source, and the name of its type.
pub type Source = (u32, &'static str);

impl<A: ?Sized, B: ?Sized> Probe<A, B> {
    pub fn source(self, line: u32) -> Source {
        (line, type_name::<A>())
    }
}

/// Refuses a function whose copies differ in the type of a number.
pub fn confirm_numbers(file: &'static str, dead: &[Source], plain: &[Source]) -> Flow<()> {
    if dead == plain {
        return Ok(());
    }
    // A type that the body declares has another path in each copy, and the sources that a macro
    // puts at one position come in any order.
    let [dead, plain] = [dead, plain].map(|sources| {
        let numbers = |&(line, ty): &Source| type_names::numbers(ty).map(move |ty| (line, ty));
        Vec::from_iter(sources.iter().flat_map(numbers))
    });
    let count = |all: &[Source], one: &Source| all.iter().filter(|&other| other == one).count();
    let mut differing = plain.iter().zip(&dead).filter(|(host, kernel)| host != kernel);
    let Some(&(line, ty)) = differing
        .find_map(|(host, _)| (count(&plain, host) != count(&dead, host)).then_some(host))
        .or(plain.get(dead.len()))
        .or(dead.get(plain.len()))
    else {
        return Ok(());
    };
    Lowerer::refuse_at(
        Location { file, line },
        format!(
            "Rust gives a number on this line the type `{ty}`, and a kernel would not; give the \
             literal a suffix, and put `#[cube]` on each impl that Rust then chooses"
        ),
    )
}
