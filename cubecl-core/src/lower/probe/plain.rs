//! Has rustc show that the dead copy infers the types that the host does.
//!
//! The dead copy is not quite the user's code. It asks for mirrors, so it sees only the impls that
//! have `#[cube]`, and a lone impl decides types: with `Mul<f32>` alone, the literal of `v * 2.0` is an
//! `f32`, and beside a plain `Mul<f64>` the host's is an `f64`. Its probes can also keep an expected
//! type from an operand.
//!
//! So a lowering also holds a *plain copy*, which is the user's code with nothing probed but the
//! *sources* of such a difference: literals without a suffix, values that are matched against them,
//! the results of host code, and arguments, which are coerced to whatever type was decided. How a
//! closure is called counts as one too. rustc infers the two copies apart, and they must agree on each
//! source.

use core::any::type_name;

use cubecl_ir::Location;

use super::Probe;
use super::calling::Calling;
use crate::lower::{Flow, Lowerer};

/// The line and column of a source, and the name of its type.
pub type Source = (u32, usize, &'static str);

impl<A: ?Sized, B: ?Sized> Probe<A, B> {
    pub fn source(self, line: u32, column: usize) -> Source {
        (line, column, type_name::<A>())
    }
}

/// Refuses a function whose copies differ in the type of a source.
pub fn confirm_sources(file: &'static str, dead: &[Source], plain: &[Source]) -> Flow<()> {
    if dead == plain {
        return Ok(());
    }
    // A type that the body declares is inside more closures in one copy, and the sources that a
    // macro puts at one position come in any order.
    let [dead, plain] = [dead, plain].map(|sources| {
        let plainly =
            |&(line, column, ty): &Source| (line, column, ty.replace("{{closure}}::", ""));
        let mut sources = Vec::from_iter(sources.iter().map(plainly));
        sources.sort_unstable();
        sources
    });
    let same = dead.iter().zip(&plain).take_while(|(kernel, host)| kernel == host).count();
    let Some(&(line, _, ref ty)) = plain.get(same).or(dead.get(same)) else { return Ok(()) };
    let message = match ty.starts_with(Calling::PREFIX) {
        true => {
            format!("Rust calls this closure {ty}, and a kernel would not; bound it by `FnMut`")
        }
        false => format!(
            "Rust gives a value on this line the type `{ty}`, and a kernel would not; give each \
             literal a suffix, and put `#[cube]` on each impl that Rust then chooses"
        ),
    };
    Lowerer::refuse_at(Location { file, line }, message)
}
