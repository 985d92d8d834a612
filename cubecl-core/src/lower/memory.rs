//! Rust values in buffers, shared memory and local arrays.

use std::rc::Rc;

use cubecl_ir::{Binary, Constant, DType, Kernel, Memory, MemoryId, Op, Operand, Space};

use super::merge::counterpart;
use super::place::Root;
use super::value::tag;
use super::wide::Words;
use super::{Flow, Kind, Lowerer, Pointer, Step, Value};
use crate::Line;
use crate::lower::syntax::Shape;

/// A Rust type that can be in memory.
#[derive(Clone)]
pub enum Type {
    /// A number or a `bool`.
    Scalar(DType),
    /// A line, whose width is the memory's.
    Line(DType),
    /// An atomic.
    Atomic(DType),
    /// Parts, each with its byte offset on the host.
    Node(Kind, Vec<(usize, Type)>),
    /// The length, the size of an element on the host, and its type.
    Array(usize, usize, Box<Type>),
}

/// What holds a sequence.
#[derive(Clone, Copy)]
pub(crate) enum Storage {
    /// One buffer, laid out as on the host with elements of this many bytes and this alignment.
    Buffer { writable: bool, stride: usize, alignment: usize },
    /// A shared memory for each scalar of the element type, with this many elements.
    Shared(usize),
    /// As `Shared`, per unit.
    Local(usize),
}

/// Where the scalars of a sequence are, its form, and the bytes that its start is aligned to if it is
/// a buffer.
#[derive(Clone)]
pub(super) struct Layout(Rc<(Cells, Value, usize)>);

/// Loads or stores the word of a memory at an index.
type Load<'a> = dyn FnMut(&mut Lowerer, MemoryId, Operand) -> Operand + 'a;
type Store<'a> = dyn FnMut(&mut Lowerer, MemoryId, Operand, Operand) + 'a;

/// The scalars of a value whose position is some number.
enum Cells {
    /// At `position + offset`, in as many elements of the memory as the type takes.
    Scalar {
        memory: MemoryId,
        ty: DType,
        offset: u64,
    },
    /// From `position * width` on.
    Line {
        memory: MemoryId,
        width: usize,
    },
    Node(Kind, Vec<Cells>),
    /// Element `i` is at `position * scale + i * step`.
    Array {
        len: usize,
        scale: u64,
        step: u64,
        element: Box<Cells>,
    },
}

impl Layout {
    /// A value of the same form as the sequence, for `peek`.
    pub fn form(&self) -> &Value {
        &self.0.1
    }
}

impl Cells {
    /// Adds the memory and the offset of each word in a buffer, in the order that they are accessed.
    fn words(&self, kernel: &Kernel, start: u64, words: &mut Vec<(MemoryId, u64)>) -> Option<()> {
        match *self {
            Self::Scalar { memory, ty, offset } => {
                let count = (ty.size() / kernel[memory].ty.size()) as u64;
                words.extend((0..count).map(|index| (memory, start + offset + index)));
                Some(())
            }
            Self::Line { .. } => None,
            Self::Node(_, ref parts) => {
                parts.iter().try_for_each(|it| it.words(kernel, start, words))
            }
            Self::Array { len, step, ref element, .. } => {
                (0..len as u64).try_for_each(|at| element.words(kernel, start + at * step, words))
            }
        }
    }

    fn form(&self) -> Value {
        match self {
            Self::Scalar { memory, .. } => Value::Stored(*memory),
            Self::Line { memory, width } => {
                Value::node(Kind::Line, vec![Value::Stored(*memory); *width])
            }
            Self::Node(kind, parts) => {
                Value::node(kind.clone(), parts.iter().map(Self::form).collect())
            }
            Self::Array { len, element, .. } => Value::Spilled(*len, Rc::new(element.form())),
        }
    }
}

impl Type {
    fn scalars(&self) -> Vec<DType> {
        match self {
            Self::Scalar(ty) | Self::Line(ty) | Self::Atomic(ty) => vec![*ty],
            Self::Node(_, parts) => parts.iter().flat_map(|(_, part)| part.scalars()).collect(),
            Self::Array(_, _, element) => element.scalars(),
        }
    }

    /// The cells of this type at a byte offset in a buffer of `word`s.
    fn packed(&self, memory: MemoryId, word: usize, offset: usize, width: usize) -> Cells {
        match self {
            Self::Scalar(ty) | Self::Atomic(ty) => {
                Cells::Scalar { memory, ty: *ty, offset: (offset / word) as u64 }
            }
            Self::Line(_) => Cells::Line { memory, width },
            Self::Node(kind, parts) => {
                let parts =
                    parts.iter().map(|(at, part)| part.packed(memory, word, offset + at, width));
                Cells::Node(kind.clone(), parts.collect())
            }
            Self::Array(len, stride, element) => Cells::Array {
                len: *len,
                scale: 1,
                step: (stride / word) as u64,
                element: Box::new(element.packed(memory, word, offset, width)),
            },
        }
    }
}

impl Lowerer {
    /// Declares the memory for `len` values of a type, and gives the slice of them.
    /// `width` is that of the lines in it, if it has any.
    pub(crate) fn allocate(
        &mut self,
        name: &str,
        ty: &Type,
        width: Option<usize>,
        storage: Storage,
        len: Operand,
    ) -> Flow<Pointer> {
        if let Some(width) = width {
            self.check_width(width)?;
        }
        let (element, step) = match storage {
            Storage::Buffer { writable, stride, .. } => {
                self.buffer(name, ty, width, writable, stride)
            }
            Storage::Shared(len) | Storage::Local(len) => {
                (self.columns(name, ty, width, storage, len)?, 1)
            }
        };
        let cells = Cells::Array { len: 0, scale: 0, step, element: Box::new(element) };
        let form = cells.form();
        let alignment = if let Storage::Buffer { alignment, .. } = storage { alignment } else { 1 };
        self.layouts.push(Layout(Rc::new((cells, form, alignment.min(16)))));
        Ok(Pointer::to(Root::Memory(self.layouts.len() - 1), Some(self.plain_window(len))))
    }

    /// The type of a struct or an enum, given the fields of each variant.
    pub fn describe_shape(
        &self,
        shape: &'static Shape,
        mut variants: Vec<Vec<(usize, Type)>>,
        in_buffer: bool,
    ) -> Flow<Type> {
        if !shape.is_enum {
            return Ok(Type::Node(Kind::Struct(shape), variants.swap_remove(0)));
        }
        if in_buffer {
            return self.refuse(format!(
                "the enum `{}` cannot be in a buffer; store an integer",
                shape.name
            ));
        }
        let variants =
            (0..).zip(variants).map(|(key, fields)| Type::Node(Kind::Variant(key), fields));
        let parts = std::iter::once(Type::Scalar(tag(shape, 0).ty())).chain(variants);
        Ok(Type::Node(Kind::Enum(shape), parts.map(|part| (0, part)).collect()))
    }

    pub(crate) fn check_width(&self, width: usize) -> Flow<()> {
        let most = Line::<u32>::MAX_SIZE;
        if (1..=most).contains(&width) {
            return Ok(());
        }
        self.refuse(format!("a line has 1 to {most} lanes, not {width}"))
    }

    /// A buffer of a struct is a buffer of its one scalar type, or else of its narrowest.
    fn buffer(
        &mut self,
        name: &str,
        ty: &Type,
        width: Option<usize>,
        writable: bool,
        stride: usize,
    ) -> (Cells, u64) {
        let scalars = ty.scalars();
        let narrowest = scalars.iter().copied().min_by_key(|ty| ty.size()).unwrap_or(DType::U32);
        let uniform = scalars.iter().all(|&ty| ty == narrowest);
        let word = if uniform { narrowest } else { narrowest.to_unsigned() };
        let (space, atomic) = (Space::Buffer { writable }, matches!(ty, Type::Atomic(_)));
        let memory = self.ir.memory(Memory { name: name.into(), ty: word, space, atomic });
        let step =
            if matches!(ty, Type::Node(..) | Type::Array(..)) { stride / word.size() } else { 1 };
        (ty.packed(memory, word.size(), 0, width.unwrap_or(1)), step as u64)
    }

    fn columns(
        &mut self,
        name: &str,
        ty: &Type,
        width: Option<usize>,
        storage: Storage,
        count: usize,
    ) -> Flow<Cells> {
        let mut column = |scalar: DType, lanes: usize| {
            let Ok(len) = u32::try_from(count.saturating_mul(lanes).max(1)) else {
                return self.refuse(format!("{count} elements are too many for `{name}`"));
            };
            let (space, atomic) = match (storage, matches!(ty, Type::Atomic(_))) {
                (Storage::Shared(_), atomic) => (Space::Shared { len, align: 16 }, atomic),
                (_, false) => (Space::Local { len, uninit: true }, false),
                (_, true) => return self.refuse("atomics must be in a buffer or in shared memory"),
            };
            let memory = self.ir.memory(Memory { name: name.into(), ty: scalar, space, atomic });
            self.ir.emit(Op::Discard(memory), &[], &[]);
            Ok(memory)
        };
        Ok(match (ty, width) {
            (&Type::Scalar(ty) | &Type::Atomic(ty), _) => {
                Cells::Scalar { memory: column(ty, 1)?, ty, offset: 0 }
            }
            (&Type::Line(ty), Some(width)) => Cells::Line { memory: column(ty, width)?, width },
            (Type::Line(_), None) => {
                return self.refuse("memory that holds lines needs their width: use `new_lined`");
            }
            (Type::Node(kind, parts), _) => {
                let parts =
                    parts.iter().map(|(_, part)| self.columns(name, part, width, storage, count));
                Cells::Node(kind.clone(), parts.collect::<Flow<_>>()?)
            }
            (Type::Array(len, _, element), _) => {
                let element =
                    self.columns(name, element, width, storage, count.saturating_mul(*len))?;
                Cells::Array { len: *len, scale: *len as u64, step: 1, element: Box::new(element) }
            }
        })
    }

    /// Names the memory of a new `Array` or `SharedMemory` after the variable that it goes into.
    pub(super) fn name_memory(&mut self, form: &Value, name: &str) {
        match form {
            Value::Stored(id) if self.ir.kernel()[*id].name.is_empty() => {
                self.ir.rename(*id, name.into())
            }
            Value::Spilled(_, element) => self.name_memory(element, name),
            _ => form.parts().iter().for_each(|part| self.name_memory(part, name)),
        }
    }

    /// Follows a path into a layout, and calls `access` on the cells there with their position.
    fn locate<R>(
        &mut self,
        layout: usize,
        path: &[Step],
        access: impl FnOnce(&mut Self, &Cells, Operand) -> Flow<R>,
    ) -> Flow<R> {
        let layout = self.layouts[layout].clone();
        let (mut cells, mut position) = (&layout.0.0, self.ir.address(0));
        for &step in path {
            match (cells, step) {
                (Cells::Array { scale, step, element, .. }, Step::Index(index)) => {
                    (cells, position) = (element, self.position(position, *scale, index, *step));
                }
                (&Cells::Line { memory, width }, Step::Index(lane)) => {
                    let position = self.position(position, width as u64, lane, 1);
                    let lane = Cells::Scalar { memory, ty: self.ir.kernel()[memory].ty, offset: 0 };
                    return access(self, &lane, position);
                }
                (Cells::Node(_, parts), Step::Field(index)) => cells = &parts[index],
                (Cells::Node(_, parts), Step::Variant(key)) => cells = &parts[key as usize + 1],
                _ => return self.unexpected("a part that this memory does not have"),
            }
        }
        access(self, cells, position)
    }

    /// `outer * scale + index * step`
    fn position(&mut self, outer: Operand, scale: u64, index: Operand, step: u64) -> Operand {
        let outer = self.ir.binary(Binary::Mul, outer, self.ir.address(scale));
        let inner = self.ir.binary(Binary::Mul, index, self.ir.address(step));
        self.ir.binary(Binary::Add, outer, inner)
    }

    /// The memory and the index in it of the scalar or line that a pointer means.
    pub(crate) fn at_address(
        &mut self,
        pointer: &Pointer,
        action: &mut dyn FnMut(&mut Self, MemoryId, Operand) -> Flow,
    ) -> Flow {
        self.at_target(pointer, &mut |cx, place| {
            let Root::Memory(layout) = place.root else {
                return cx.refuse("this must be in a buffer or in shared memory");
            };
            cx.locate(layout, &place.path, |cx, cells, position| match *cells {
                Cells::Scalar { memory, offset, .. } => {
                    let index = cx.ir.binary(Binary::Add, position, cx.ir.address(offset));
                    action(cx, memory, index)
                }
                Cells::Line { memory, width } => {
                    let index = cx.ir.binary(Binary::Mul, position, cx.ir.address(width as u64));
                    action(cx, memory, index)
                }
                _ => cx.refuse("this must be a number or a line"),
            })
        })
    }

    pub(super) fn read_memory(&mut self, layout: usize, path: &[Step]) -> Flow {
        self.locate(layout, path, |cx, cells, position| {
            let mut loaded =
                cx.wide(layout, path, cells, position).map(|it| it.load(cx).into_iter());
            Ok(cx.load_cells(cells, position, &mut |cx, memory, index| {
                loaded
                    .as_mut()
                    .and_then(Iterator::next)
                    .unwrap_or_else(|| cx.ir.load(memory, index, 1)[0])
            }))
        })
    }

    pub(super) fn write_memory(&mut self, layout: usize, path: &[Step], value: &Value) -> Flow<()> {
        self.locate(layout, path, |cx, cells, position| {
            let Some(words) = cx.wide(layout, path, cells, position) else {
                return cx.store_cells(cells, position, value, &mut |cx, memory, index, word| {
                    cx.ir.store(memory, index, &[word]);
                });
            };
            let mut values = Vec::new();
            cx.store_cells(cells, position, value, &mut |_, _, _, word| values.push(word))?;
            // A part is absent only in code that is never reached.
            if values.len() == words.offsets.len() {
                words.store(cx, &values);
            }
            Ok(())
        })
    }

    /// The words of what a path leads to, if their alignment lets several move at once.
    fn wide(
        &self,
        layout: usize,
        path: &[Step],
        cells: &Cells,
        position: Operand,
    ) -> Option<Words> {
        let (mut outer, bytes) = (&self.layouts[layout].0.0, self.layouts[layout].0.2);
        let mut words = Vec::new();
        (bytes > 1).then(|| cells.words(self.ir.kernel(), 0, &mut words))??;
        let &(memory, _) = words.get(1)?;
        let mut alignment = (bytes / self.ir.kernel()[memory].ty.size()) as u64;
        for &step in path {
            outer = match (outer, step) {
                (Cells::Array { step, element, .. }, _) => {
                    alignment = alignment.min(1 << step.trailing_zeros().min(4));
                    element
                }
                (Cells::Node(_, parts), Step::Field(index)) => &parts[index],
                _ => return None,
            };
        }
        let offsets = words.into_iter().map(|(_, offset)| offset).collect();
        (alignment > 1).then_some(Words { memory, position, alignment, offsets })
    }

    /// The index and bit offset of each of the memory's elements that a scalar takes.
    fn words(
        &mut self,
        memory: MemoryId,
        ty: DType,
        offset: u64,
        position: Operand,
    ) -> Vec<(Operand, Operand)> {
        let word = self.ir.kernel()[memory].ty;
        let words = (0..ty.bits() / word.bits()).map(|index| {
            let at = self.ir.address(offset + u64::from(index));
            (self.ir.binary(Binary::Add, position, at), (index * word.bits()).into())
        });
        words.collect()
    }

    /// The same bits as another type. A `bool` is a byte that is 0 or 1.
    pub(super) fn reinterpret(&mut self, x: Operand, to: DType) -> Operand {
        let has_bool = to == DType::Bool || self.ir.type_of(x) == DType::Bool;
        if has_bool { self.ir.cast(x, to) } else { self.ir.bitcast(x, to) }
    }

    fn load_cells(&mut self, cells: &Cells, position: Operand, load: &mut Load<'_>) -> Value {
        match *cells {
            Cells::Scalar { memory, ty, offset } => {
                let words = self.words(memory, ty, offset, position);
                if self.ir.kernel()[memory].ty == ty {
                    return load(self, memory, words[0].0).into();
                }
                let mut bits = Constant::from_bits(ty.to_unsigned(), 0).into();
                for (index, shift) in words {
                    let word = load(self, memory, index);
                    let word = self.ir.cast(word, ty.to_unsigned());
                    let word = self.ir.binary(Binary::Shl, word, shift);
                    bits = self.ir.binary(Binary::Or, bits, word);
                }
                self.reinterpret(bits, ty).into()
            }
            Cells::Line { memory, width } => Value::line(self.ir.load(memory, position, width)),
            Cells::Node(ref kind, ref parts) => {
                let parts = parts.iter().map(|part| self.load_cells(part, position, load));
                Value::node(kind.clone(), parts.collect())
            }
            Cells::Array { len, scale, step, ref element } => {
                let elements = (0..len as u64).map(|index| {
                    let position = self.position(position, scale, self.ir.address(index), step);
                    self.load_cells(element, position, load)
                });
                Value::node(Kind::Array, elements.collect())
            }
        }
    }

    fn store_cells(
        &mut self,
        cells: &Cells,
        position: Operand,
        value: &Value,
        store: &mut Store<'_>,
    ) -> Flow<()> {
        self.require_parts(value)?;
        match *cells {
            _ if *value == Value::Absent => {}
            Cells::Scalar { memory, ty, offset } => {
                let (word, value) = (self.ir.kernel()[memory].ty, self.scalar(value)?);
                let bits = self.reinterpret(value, if word == ty { ty } else { ty.to_unsigned() });
                for (index, shift) in self.words(memory, ty, offset, position) {
                    let bits =
                        if word == ty { bits } else { self.ir.binary(Binary::Shr, bits, shift) };
                    let bits = self.ir.cast(bits, word);
                    store(self, memory, index, bits);
                }
            }
            Cells::Line { memory, width } => {
                if value.kind() == Some(&Kind::Line) && value.parts().len() != width {
                    return self.refuse(format!(
                        "a line of {} cannot be stored in `{}`, which holds lines of {width}",
                        value.parts().len(),
                        self.ir.kernel()[memory].name
                    ));
                }
                let lanes = value.parts().iter().cycle().take(width).map(|lane| self.scalar(lane));
                let lanes: Vec<_> = lanes.collect::<Flow<_>>()?;
                self.ir.store(memory, position, &lanes);
            }
            Cells::Node(_, ref parts) => {
                for (index, part) in parts.iter().enumerate() {
                    self.store_cells(
                        part,
                        position,
                        counterpart(&part.form(), index, value),
                        store,
                    )?;
                }
            }
            Cells::Array { scale, step, ref element, .. } => {
                for (index, value) in (0..).zip(value.parts()) {
                    let position = self.position(position, scale, self.ir.address(index), step);
                    self.store_cells(element, position, value, store)?;
                }
            }
        }
        Ok(())
    }
}
