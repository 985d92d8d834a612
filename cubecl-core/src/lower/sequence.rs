//! Arrays, slices and lines: lengths, indexing and slicing.

use cubecl_ir::{Binary, Compare, Format, Operand, Piece};

use super::place::Place;
use super::{Flow, Kind, Lowerer, Pointer, Step, Stop, Value, shapes};

/// The part of a sequence that an index or a range asks for.
pub(crate) struct Selection {
    start: Operand,
    /// `None` for one element.
    end: Option<Operand>,
    len: Operand,
    /// Whether each end is in bounds.
    checks: [Operand; 2],
}

/// Splits a message at each `{}`, where the next argument goes.
pub(super) fn pieces(text: &str) -> Vec<Piece> {
    let parts = text.split("{}").enumerate().flat_map(|(index, text)| {
        let argument = index.checked_sub(1).map(|arg| Piece::Argument(arg, Format::default()));
        argument.into_iter().chain([Piece::Text(text.into())])
    });
    parts.collect()
}

impl Lowerer {
    /// Panics unless `ok`, with a message that has a `{}` for each argument.
    pub(crate) fn check(&mut self, ok: Operand, message: &str, args: &[Operand]) -> Flow<()> {
        let ok = self.ir.decided(ok);
        if ok != true.into() {
            self.ir.check(ok, pieces(message), args);
        }
        if ok == false.into() { Err(Stop::Unreachable) } else { Ok(()) }
    }

    /// The slice that a place is, or leads to by dereferencing.
    pub(crate) fn slice(&mut self, pointer: Pointer) -> Flow<Pointer> {
        let is_slice = |(_, place): &(u32, Place)| place.window.is_some();
        if pointer.targets.iter().all(is_slice) {
            return Ok(pointer);
        }
        let reference = self.at_target(&pointer, &mut |cx, place| {
            let mut slice = Pointer::to(place.root, place.window);
            slice.targets[0].1.path = place.path.clone();
            let len = match cx.peek_place(place) {
                _ if place.window.is_some() => return Ok(cx.reference(&slice)),
                Value::Node(Kind::Array | Kind::Line, parts) => parts.len(),
                Value::Spilled(len, _) => len,
                Value::Node(Kind::Broadcast, _) => return cx.refuse(NO_WIDTH),
                Value::Node(Kind::Struct(shape), _) if shape == shapes::CONTAINER => {
                    return cx.read(&slice.step(Step::Field(0)));
                }
                Value::Node(Kind::Ref, _) => {
                    let inner = cx.follow(&slice)?;
                    let inner = cx.slice(inner)?;
                    return Ok(cx.reference(&inner));
                }
                other => {
                    return cx.unfit(
                        &other,
                        "a kernel cannot index this type; put `#[cube]` on it and on its `Index`",
                    );
                }
            };
            slice.targets[0].1.window = Some(cx.plain_window(cx.ir.address(len as u64)));
            Ok(cx.reference(&slice))
        })?;
        self.dereference(&reference)
    }

    /// The slice that a reference or a container leads to.
    pub(crate) fn slice_of(&mut self, value: &Value) -> Flow<Pointer> {
        let pointer = self.dereference(value)?;
        self.slice(pointer)
    }

    /// The length of what [`Lowerer::slice`] gave.
    pub(crate) fn len(&mut self, slice: &Pointer) -> Flow<Operand> {
        let len = self.at_target(slice, &mut |_, place| {
            Ok(place.window.map_or(Value::Uninit, |window| window.len.into()))
        })?;
        self.scalar(&len)
    }

    /// What an index or a range selects of a slice.
    pub(crate) fn select_from(&mut self, slice: &Pointer, index: &Value) -> Flow<Selection> {
        let len = self.len(slice)?;
        let ranges = [
            shapes::RANGE,
            shapes::RANGE_INCLUSIVE,
            shapes::RANGE_FROM,
            shapes::RANGE_TO,
            shapes::RANGE_TO_INCLUSIVE,
            shapes::RANGE_FULL,
        ];
        if let Some(Kind::Struct(shape) | Kind::Enum(shape)) = index.kind()
            && !ranges.contains(shape)
        {
            return self.refuse(format!(
                "a `{}` cannot be an index in a kernel; index with a `usize` or a range, or call \
                 a `#[cube]` function",
                shape.name
            ));
        }
        let Value::Node(Kind::Struct(shape), bounds) = index else {
            let start = self.scalar(index)?;
            let inside = self.ir.compare(Compare::Lt, start, len);
            return Ok(Selection { start, end: None, len, checks: [inside, true.into()] });
        };
        let mut bound = |name| {
            let index = shape.variants[0].fields.iter().position(|field| *field == name);
            index.map(|index| self.scalar(&bounds[index])).transpose()
        };
        let (start, end, done) = (bound("start")?, bound("end")?, bound("done")?);
        let (mut start, mut end) = (start.unwrap_or(self.ir.address(0)), end.unwrap_or(len));
        let inclusive = [shapes::RANGE_INCLUSIVE, shapes::RANGE_TO_INCLUSIVE].contains(shape);
        let end_inside =
            self.ir.compare(if inclusive { Compare::Lt } else { Compare::Le }, end, len);
        if inclusive {
            end = self.ir.binary(Binary::Add, end, self.ir.address(1));
        }
        // A range that has been iterated to its end selects nothing, just past that end.
        if let Some(done) = done {
            start = self.ir.select(done, end, start);
        }
        let ordered = self.ir.compare(Compare::Le, start, end);
        Ok(Selection { start, end: Some(end), len, checks: [end_inside, ordered] })
    }

    /// Whether a selection is in bounds.
    pub(crate) fn is_inside(&mut self, selection: &Selection) -> Operand {
        self.ir.binary(Binary::And, selection.checks[0], selection.checks[1])
    }

    /// The selected place, in bounds or not.
    pub(crate) fn selected(&mut self, mut slice: Pointer, selection: &Selection) -> Pointer {
        for (_, place) in &mut slice.targets {
            self.narrow_window(place, selection.start, selection.end);
        }
        slice
    }

    /// `sequence[index]`
    pub(crate) fn index(&mut self, sequence: Pointer, index: &Value) -> Flow<Pointer> {
        if index.kind() == Some(&Kind::Array) {
            return self.index_by_axes(sequence, index.parts());
        }
        let slice = self.slice(sequence)?;
        let selection = self.select_from(&slice, index)?;
        let Selection { start, end, len, checks } = selection;
        match end {
            _ if !self.checks.bounds => {}
            None => {
                let message = "index out of bounds: the len is {} but the index is {}";
                self.check(checks[0], message, &[len, start])?;
            }
            Some(end) => {
                let inside = self.is_inside(&selection);
                let message = "range {}..{} is out of bounds for a slice of length {}";
                self.check(inside, message, &[start, end, len])?;
            }
        }
        Ok(self.selected(slice, &selection))
    }

    /// `tensor[[row, column]]`
    fn index_by_axes(&mut self, tensor: Pointer, coordinates: &[Value]) -> Flow<Pointer> {
        let tensor = self.follow_all(tensor)?;
        let form = self.peek(&tensor);
        if form.kind() != Some(&Kind::Struct(shapes::CONTAINER)) {
            let message = "a kernel cannot index this by coordinates; put `#[cube]` on its `Index`";
            return self.unfit(&form, message);
        }
        let shape = self.read(&tensor.clone().step(Step::Field(1)))?;
        let strides = self.read(&tensor.clone().step(Step::Field(2)))?;
        let (rank, given) = (shape.parts().len(), coordinates.len());
        if rank != given {
            return self.refuse(format!("a tensor of rank {rank} is indexed along {given} axes"));
        }
        let mut offset = self.ir.address(0);
        for (axis, coordinate) in coordinates.iter().enumerate() {
            let (at, size) = (self.scalar(coordinate)?, self.scalar(&shape.parts()[axis])?);
            if self.checks.bounds {
                let inside = self.ir.compare(Compare::Lt, at, size);
                let message = format!(
                    "index out of bounds: axis {axis} has {{}} elements but the index is {{}}"
                );
                self.check(inside, &message, &[size, at])?;
            }
            let stride = self.scalar(&strides.parts()[axis])?;
            let step = self.ir.binary(Binary::Mul, at, stride);
            offset = self.ir.binary(Binary::Add, offset, step);
        }
        let slice = self.slice(tensor)?;
        let first = self.element(&slice, self.ir.address(0));
        if let Value::Node(Kind::Line, lanes) = self.peek(&first)
            && let Some(last) = strides.parts().last().filter(|_| lanes.len() > 1)
        {
            let last = self.scalar(last)?;
            let is_along = self.ir.compare(Compare::Eq, last, self.ir.address(1));
            self.check(is_along, LINES_ACROSS, &[])?;
            offset = self.ir.binary(Binary::Div, offset, self.ir.address(lanes.len() as u64));
        }
        Ok(self.element(&slice, offset))
    }

    /// Element `index` of a slice, which the caller knows to be there.
    pub(crate) fn element(&mut self, slice: &Pointer, index: Operand) -> Pointer {
        let selection = Selection { start: index, end: None, len: index, checks: [true.into(); 2] };
        self.selected(slice.clone(), &selection)
    }

    /// The elements of a slice whose length is known.
    fn elements(&mut self, place: &Place) -> Flow<Vec<Pointer>> {
        let mut slice = Pointer::to(place.root, place.window);
        slice.targets[0].1.path = place.path.clone();
        let len = self.len(&slice)?;
        let len = self.known(&len.into(), "the length of this slice")?.bits();
        self.array_len(len as usize)?;
        Ok((0..len).map(|index| self.element(&slice, self.ir.address(index))).collect())
    }

    pub(super) fn read_slice(&mut self, place: &Place) -> Flow {
        let elements = self.elements(place)?;
        let values = elements.iter().map(|element| self.read(element));
        Ok(Value::node(Kind::Array, values.collect::<Flow<_>>()?))
    }

    pub(super) fn write_slice(&mut self, place: &Place, array: &Value) -> Flow<()> {
        self.require_parts(array)?;
        for (element, value) in self.elements(place)?.iter().zip(array.parts()) {
            self.write(element, value)?;
        }
        Ok(())
    }
}

pub(crate) const NO_WIDTH: &str = "this line has no width yet: `Line::new` takes the width of \
     what it is first combined with; use `Line::splat(value, width)` to give it one";

pub(crate) const LINES_ACROSS: &str = "coordinates index a tensor of lines only if its last axis \
     has stride 1; transpose it, or use lines of width 1";
