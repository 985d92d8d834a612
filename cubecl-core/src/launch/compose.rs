//! Kernels that are put together at run time, from steps that are `#[cube]` code.
//!
//! A [`Step`] makes a line from the lines of earlier steps. The host lists steps in a [`Program`],
//! chooses each one's element types, and passes the list for a kernel's [`Steps`] parameter. They
//! are inlined like any calls. The kernel is compiled once for each list of step types, element
//! types and operands, and not for the values of the steps' fields.
//!
//! For elementwise operations on tensors, `cubecl::std::Expression` does all this for you.
//!
//! ```
//! # extern crate cubecl_core as cubecl;
//! use cubecl::compose::{Call, In, Out, Program, Step, Steps};
//! use cubecl::prelude::*;
//!
//! #[cube(launch)]
//! struct Count;
//!
//! #[cube]
//! impl Step for Count {
//!     fn run(&self, _: &[Line<In>], position: usize, line_size: usize) -> Line<Out> {
//!         Line::from_fn(line_size, |lane| Out::cast_from(position * line_size + lane))
//!     }
//! }
//!
//! #[cube(launch)]
//! struct Multiply;
//!
//! #[cube]
//! impl Step for Multiply {
//!     fn run(&self, operands: &[Line<In>], _: usize, _: usize) -> Line<Out> {
//!         (operands[0] * operands[1]).cast()
//!     }
//! }
//!
//! #[cube(launch)]
//! fn tabulate(steps: Steps, output: &mut [Line<f32>]) {
//!     if ABSOLUTE_POS < output.len() {
//!         output[ABSOLUTE_POS] = steps.run(ABSOLUTE_POS, output.line_size());
//!     }
//! }
//!
//! # fn run(client: &ComputeClient, output: &mut Buffer<f32>) -> cubecl::Result<()> {
//! let count = Call::new::<Count>(Count, DType::U32, DType::U32);
//! let multiply = Call::new::<Multiply>(Multiply, DType::U32, DType::F32);
//! let mut squares = Program::new();
//! let index = squares.push(&count, &[])?;
//! squares.push(&multiply, &[index, index])?;
//! tabulate::launch(client, Grid::linear(output.len() / 4), &squares, output.lines_mut(4))
//! # }
//! ```

use core::any::{TypeId, type_name};
use core::marker::PhantomData;
use core::{fmt, mem};

use cubecl_ir::DType;
use cubecl_runtime::{Error, Result};
use smallvec::SmallVec;

use crate::launch::{Input, Launch};
use crate::lower::probe::{Target, target};
use crate::lower::{Flow, Kind, Lowerer, Value};
use crate::mirror::number::Defined;
use crate::{Argument, CubeType, Element, Line, cube};

/// In a [`Step`], the element type of its operands, which [`Call::new`] chooses.
///
/// It has the methods of both floats and integers. One that the chosen type lacks makes the launch
/// an error.
pub type In = Defined<0>;

/// As [`In`], for the step's result. On the host, `Out::cast_from` makes a value for a field.
pub type Out = Defined<1>;

/// One step of a [`Program`]. Implement it on a `#[cube(launch)]` struct.
#[cube]
pub trait Step {
    /// The step's line. `position` and `line_size` are those given to [`Steps::run`], and a
    /// [`Line::new`] is given that width.
    fn run(&self, operands: &[Line<In>], position: usize, line_size: usize) -> Line<Out>;
}

/// A [`Step`] with its launch argument and its element types.
pub struct Call<'a> {
    step: TypeId,
    name: &'static str,
    run: Target,
    dtypes: [DType; 2],
    argument: Box<dyn Input + Send + 'a>,
}

impl<'a> Call<'a> {
    /// A call of `S` on operands of type `input`, with a result of type `output`. Write any
    /// lifetime of `S` as `'static`.
    pub fn new<S: Step + 'static>(
        argument: impl Argument<S> + Send + 'a,
        input: DType,
        output: DType,
    ) -> Self {
        Self {
            step: TypeId::of::<S>(),
            name: type_name::<S>(),
            run: target(S::cube_lowering_of_run),
            dtypes: [input, output],
            argument: Box::new(Owned::<S, _>(argument, PhantomData)),
        }
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} -> {}", self.name, self.dtypes[0], self.dtypes[1])
    }
}

struct Owned<S, A>(A, PhantomData<fn(S)>);

impl<S, A: Argument<S>> Input for Owned<S, A> {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
        self.0.bind(name, launch);
    }

    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
        self.0.declare(name, cx)
    }
}

type Operands = SmallVec<[usize; 3]>;

/// A list of steps. A reference to one is the argument for a [`Steps`] parameter.
#[derive(Clone, Debug, Default)]
pub struct Program<'a> {
    steps: Vec<(&'a Call<'a>, Operands)>,
}

impl<'a> Program<'a> {
    /// A program with no steps yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step on the results of these earlier ones, and gives its index.
    ///
    /// It is an error if an operand is no earlier step, or is not of the call's input type.
    pub fn push(&mut self, call: &'a Call<'a>, operands: &[usize]) -> Result<usize> {
        for &operand in operands {
            let problem = match self.steps.get(operand) {
                Some((earlier, _)) if earlier.dtypes[1] == call.dtypes[0] => continue,
                Some((earlier, _)) => format!("step {operand} ({earlier:?}) does not fit {call:?}"),
                None => format!("there is no step {operand} among the {}", self.steps.len()),
            };
            return Err(Error::invalid_argument("operands", problem));
        }
        self.steps.push((call, operands.into()));
        Ok(self.steps.len() - 1)
    }
}

/// A kernel's parameter that holds the steps of a [`Program`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Steps;

impl CubeType for Steps {}

/// What a step is while lowering, beside its fields.
struct Code {
    run: Target,
    dtypes: [DType; 2],
    operands: Operands,
}

impl<M> Argument<Steps, M> for &Program<'_> {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
        launch.identify(self.steps.len());
        let kernels_types = mem::take(&mut launch.defined);
        for (call, operands) in &self.steps {
            launch.identify((call.step, call.dtypes, operands));
            launch.defined = SmallVec::from_slice(&call.dtypes);
            call.argument.bind(name, launch);
        }
        launch.defined = kernels_types;
    }

    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
        let steps = self.steps.iter().map(|&(call, ref operands)| {
            let fields = cx.with_defined(&call.dtypes, |cx| call.argument.declare(name, cx))?;
            let code = Code { run: call.run, dtypes: call.dtypes, operands: operands.clone() };
            Ok(Value::node(Kind::Tuple, vec![Value::host(code), fields]))
        });
        Ok(Value::node(Kind::Tuple, steps.collect::<Flow<_>>()?))
    }
}

#[cube(builtin)]
impl Steps {
    /// Runs every step, and gives the line of the last, which must be of type `T`. `line_size` is
    /// a comptime value.
    pub fn run<T: Element>(&self, position: usize, line_size: usize) -> Line<T> {
        intrinsic!(|cx, args| run_steps(cx, args, cx.dtype(T::TYPE)?))
    }
}

fn run_steps(cx: &mut Lowerer, args: &[Value], wanted: DType) -> Flow {
    let (mut lines, mut dtype) = (Vec::<Value>::new(), None);
    for step in cx.peel(args[0].clone())?.parts() {
        let [Value::Host(code), fields] = step.parts() else { break };
        let Some(Code { run, dtypes, operands }) = code.value.downcast_ref() else { break };
        let operands = operands.iter().map(|&operand| lines[operand].clone()).collect();
        let operands = cx.borrow_value(Value::node(Kind::Array, operands));
        let passed =
            vec![cx.borrow_value(fields.clone()), operands, args[1].clone(), args[2].clone()];
        let line = cx.with_defined(dtypes, |cx| cx.call_target(*run, passed))?;
        lines.push(with_width(cx, line, &args[2])?);
        dtype = Some(dtypes[1]);
    }
    match lines.pop().zip(dtype) {
        Some((line, dtype)) if dtype == wanted => Ok(line),
        Some((_, dtype)) => {
            cx.refuse(format!("the last step gives `{dtype}`, and the kernel takes `{wanted}`"))
        }
        None => cx.refuse("the program has no steps"),
    }
}

/// Whoever takes a step's line may ask for its lanes, which a `Line::new` does not have.
fn with_width(cx: &mut Lowerer, line: Value, line_size: &Value) -> Flow {
    let (Some(Kind::Broadcast), [lane]) = (line.kind(), line.parts()) else { return Ok(line) };
    let width = cx.known_size(line_size, "the width of a step's line")?;
    cx.check_width(width)?;
    Ok(Value::node(Kind::Line, vec![lane.clone(); width]))
}
