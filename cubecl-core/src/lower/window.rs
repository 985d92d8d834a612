//! Which parts of a place a slice has as its elements.

use cubecl_ir::{Binary, Operand};

use super::place::Place;
use super::{Flow, Lowerer, Pointer, Step};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    /// Counts the sequence's elements, or with [`View::Flattened`] those of its elements.
    pub start: Operand,
    /// Counts the slice's own.
    pub len: Operand,
    pub view: View,
}

/// What an element of a slice is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum View {
    /// An element of the sequence at the place.
    Plain,
    /// This many of those in a row, as an array.
    Chunks(u64),
    /// An element of one of those, which are arrays of this length.
    Flattened(u64),
    /// The place itself.
    Single,
}

impl Lowerer {
    /// The first `len` elements of a sequence.
    pub(super) fn plain_window(&self, len: Operand) -> Window {
        Window { start: self.ir.address(0), len, view: View::Plain }
    }

    /// Narrows a slice to its element at `index`, or to those from there up to `end`.
    pub(super) fn narrow_window(
        &mut self,
        place: &mut Place,
        index: Operand,
        end: Option<Operand>,
    ) {
        let Window { start, view, .. } = place.window.take().unwrap_or(self.plain_window(index));
        let step = self.ir.address(if let View::Chunks(size) = view { size } else { 1 });
        let offset = self.ir.binary(Binary::Mul, index, step);
        let start = self.ir.binary(Binary::Add, start, offset);
        match (end.map(|end| self.ir.binary(Binary::Sub, end, index)), view) {
            (Some(len), _) => place.window = Some(Window { start, len, view }),
            (None, View::Plain) => place.path.push(Step::Index(start)),
            (None, View::Chunks(_)) => {
                place.window = Some(Window { start, len: step, view: View::Plain })
            }
            (None, View::Flattened(size)) => {
                let size = self.ir.address(size.max(1));
                place.path.extend(
                    [Binary::Div, Binary::Rem]
                        .map(|op| Step::Index(self.ir.binary(op, start, size))),
                );
            }
            (None, View::Single) => {}
        }
    }

    /// Another view of a slice, or with [`View::Single`] of any place. Chunks leave out what is over.
    pub(crate) fn viewed(&mut self, mut pointer: Pointer, view: View) -> Flow<Pointer> {
        for (_, place) in &mut pointer.targets {
            let Some(Window { start, len, view: old }) = place.window else {
                place.window = Some(Window { view, ..self.plain_window(self.ir.address(1)) });
                continue;
            };
            let mut scaled = |op, x, size| self.ir.binary(op, x, self.ir.address(size));
            let (start, len, view) = match (old, view) {
                (View::Plain, View::Chunks(size)) => (start, scaled(Binary::Div, len, size), view),
                (View::Plain, View::Flattened(size)) => {
                    (scaled(Binary::Mul, start, size), scaled(Binary::Mul, len, size), view)
                }
                (View::Chunks(size), View::Flattened(_)) => {
                    (start, scaled(Binary::Mul, len, size), View::Plain)
                }
                // An array that was made from a slice.
                (View::Plain, View::Single) if let Some(size) = len.constant() => {
                    (start, self.ir.address(1), View::Chunks(size.bits()))
                }
                _ => {
                    return self.refuse(
                        "this slice is already another view of an array, as from `as_chunks` or \
                         `as_flattened`; take the new view of the array itself",
                    );
                }
            };
            place.window = Some(Window { start, len, view });
        }
        Ok(pointer)
    }
}
