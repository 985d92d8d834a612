//! Inlining functions and closures.

use std::hash::BuildHasher;
use std::rc::Rc;

use cubecl_ir::{Label, Location, MathMode};

use super::{Flow, Kind, Lowerer, Pointer, Step, Value};
use crate::probe::{Site, Target};
use crate::syntax::{Capture, Closure, Expr, Function, LabelId, Pat, SiteId};

/// How deep calls may nest. Recursion that depends on run-time values always gets here.
pub(crate) const MAX_CALL_DEPTH: u32 = 256;
/// How many calls may be inlined and turns unrolled in one kernel.
pub(crate) const MAX_EXPANSIONS: u32 = 1 << 18;

/// The function or closure that is being inlined.
#[derive(Default)]
pub(super) struct Frame {
    function: Option<&'static Function>,
    sites: Rc<[Site]>,
    pub slots: Vec<Option<Pointer>>,
    /// The enclosing loops and labelled blocks: where `break` goes, and where `continue` goes.
    pub labels: Vec<(LabelId, Label, Label)>,
    pub return_label: Option<Label>,
    /// The only cases of `|` that the pattern being bound may take.
    pub chosen_cases: Vec<&'static Pat>,
    /// Identifies the chain of calls that led here.
    path: u64,
    /// The expression in this frame that was reached last.
    pub current: usize,
    depth: u32,
}

/// The code of a closure, and the function that it is in.
#[derive(Clone)]
pub struct ClosureCode {
    closure: &'static Closure,
    function: &'static Function,
    sites: Rc<[Site]>,
    holdings: Rc<[Holding]>,
    math: MathMode,
}

/// How a closure holds a variable.
#[derive(Clone, Copy, PartialEq)]
enum Holding {
    Copy,
    Reference,
    /// A copy, and a reference to write it back through if a call changes it. This is for a
    /// variable that is itself a reference: rustc may capture only what that points to, which
    /// leaves the variable free to be assigned.
    Both,
}

impl PartialEq for ClosureCode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.closure, other.closure)
    }
}

impl Frame {
    pub fn site(&self, id: SiteId) -> Site {
        self.sites[id as usize]
    }

    /// Identifies a piece of syntax, given by its address, as reached through this chain of calls.
    pub fn key_of(&self, site: usize) -> u64 {
        std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default()
            .hash_one((self.path, site))
    }

    pub fn is_builtin(&self) -> bool {
        self.function.is_none_or(|function| function.builtin)
    }
}

impl Lowerer {
    /// Inlines a `#[cube]` function.
    pub fn inline(
        &mut self,
        function: &'static Function,
        sites: &[Site],
        args: Vec<Value>,
    ) -> Flow {
        for &(index, name) in function.comptime {
            if !self.is_known(&args[index])? {
                return self.refuse(format!(
                    "`{name}` is a `#[comptime]` parameter of `{}`, but this argument is only \
                     known at run time",
                    function.name
                ));
            }
        }
        let math = self.ir.math;
        self.ir.math = function.math.unwrap_or(math);
        let slots = vec![None; function.slots as usize];
        let result = self.run(function, sites.into(), slots, function.params, &function.body, args);
        self.ir.math = math;
        result
    }

    fn run(
        &mut self,
        function: &'static Function,
        sites: Rc<[Site]>,
        slots: Vec<Option<Pointer>>,
        params: &'static [Pat],
        body: &'static Expr,
        args: Vec<Value>,
    ) -> Flow {
        if self.frame.depth == MAX_CALL_DEPTH {
            return self.refuse(format!(
                "calls nest {MAX_CALL_DEPTH} deep at `{}`: every call is inlined, so recursion \
                 must end on comptime values; use a loop",
                function.name
            ));
        }
        let location = self.ir.location;
        if !function.builtin {
            self.count_expansion()?;
            self.ir.location = Location { file: function.file, line: function.line };
        }
        let frame = Frame {
            function: Some(function),
            sites,
            slots,
            path: self.frame.key_of(self.frame.current),
            depth: self.frame.depth + 1,
            ..Frame::default()
        };
        let caller = std::mem::replace(&mut self.frame, frame);
        let result = self.block(|cx, label| {
            cx.frame.return_label = Some(label);
            for (param, arg) in params.iter().zip(args) {
                cx.bind_value(param, arg)?;
            }
            cx.value(body)
        });
        self.frame = caller;
        self.ir.location = location;
        result
    }

    pub(super) fn count_expansion(&mut self) -> Flow<()> {
        self.expansions += 1;
        self.check_expansions(0)
    }

    /// Refuses the kernel if it cannot afford `planned` more expansions.
    pub(super) fn check_expansions(&self, planned: i128) -> Flow<()> {
        if i128::from(self.expansions) + planned <= MAX_EXPANSIONS.into() {
            return Ok(());
        }
        self.refuse(format!(
            "this kernel inlines and unrolls more than {MAX_EXPANSIONS} calls and turns; drop an \
             `#[unroll]`, or unroll in smaller steps"
        ))
    }

    pub(super) fn target(&self, site: SiteId) -> Flow<Target> {
        match self.frame.site(site) {
            Site::Call(target) => Ok(target),
            _ => self.refuse("this is not a function"),
        }
    }

    /// Evaluates the arguments, each adjusted to its parameter before the next, and calls.
    pub(super) fn call(
        &mut self,
        expr: &'static Expr,
        site: SiteId,
        args: &'static [Expr],
    ) -> Flow {
        let target = self.target(site)?;
        let mut values = Vec::with_capacity(args.len());
        for (index, arg) in args.iter().enumerate() {
            let value = match expr {
                Expr::MethodCall(..) if index == 0 => self.receiver(arg, (target.depth)(0))?,
                _ => self.value(arg)?,
            };
            values.push(self.adjust(target, index, value)?);
        }
        self.frame.current = std::ptr::from_ref(expr).addr();
        (target.lower)(self, values)
    }

    fn receiver(&mut self, expr: &'static Expr, depth: Option<usize>) -> Flow {
        if depth == Some(0) {
            return self.value(expr);
        }
        let pointer = self.place(expr)?;
        Ok(self.reference(&pointer))
    }

    fn adjust(&mut self, target: Target, index: usize, value: Value) -> Flow {
        match (value.kind() == Some(&Kind::Ref)).then(|| (target.depth)(index)).flatten() {
            Some(depth) => self.coerce(value, depth),
            None => Ok(value),
        }
    }

    /// Calls a function with arguments that are already evaluated.
    pub(crate) fn call_target(&mut self, target: Target, args: Vec<Value>) -> Flow {
        let args = args.into_iter().enumerate().map(|(index, arg)| self.adjust(target, index, arg));
        let args = args.collect::<Flow<_>>()?;
        (target.lower)(self, args)
    }

    pub(super) fn closure(&mut self, closure: &'static Closure) -> Flow {
        let (mut captures, mut holdings) = (Vec::new(), Vec::new());
        for &(slot, capture) in closure.captures {
            let pointer = self.slot(slot)?;
            let holding = match (capture, self.peek(&pointer).kind()) {
                (Capture::Borrow, Some(Kind::Ref)) => Holding::Both,
                (Capture::Borrow, _) | (Capture::Either, Some(Kind::Array)) => Holding::Reference,
                _ => Holding::Copy,
            };
            captures.push(match holding {
                Holding::Copy => self.read(&pointer)?,
                Holding::Reference => self.reference(&pointer),
                Holding::Both => {
                    Value::node(Kind::Tuple, vec![self.read(&pointer)?, self.reference(&pointer)])
                }
            });
            holdings.push(holding);
        }
        let Some(function) = self.frame.function else {
            return self.refuse("a closure must be inside a function");
        };
        let (sites, holdings, math) = (self.frame.sites.clone(), holdings.into(), self.ir.math);
        let code = ClosureCode { closure, function, sites, holdings, math };
        Ok(Value::node(Kind::Closure(code), captures))
    }

    /// Calls a closure or function once for each list of arguments.
    pub(crate) fn call_each(&mut self, callee: &Value, calls: Vec<Vec<Value>>) -> Flow<Vec<Value>> {
        let callee = self.declare(0, "function", callee.clone());
        calls.into_iter().map(|args| self.call_place(callee.clone(), args)).collect()
    }

    /// Calls a closure or function on each lane of some lines.
    pub(crate) fn map_lanes(&mut self, lines: &[Value], callee: &Value) -> Flow {
        let callee = self.declare(0, "function", callee.clone());
        self.lanewise(lines, |cx, lanes| {
            let result =
                cx.call_place(callee.clone(), lanes.iter().map(|&lane| lane.into()).collect())?;
            cx.scalar(&result)
        })
    }

    /// Calls the closure or function that a place holds, or refers to.
    pub(crate) fn call_place(&mut self, callee: Pointer, args: Vec<Value>) -> Flow {
        let callee = self.follow_all(callee)?;
        let code = match self.peek(&callee) {
            Value::Function(target) => return self.call_target(target, args),
            Value::Node(Kind::Closure(code), _) => code,
            _ => {
                return self.refuse(
                    "only `#[cube]` functions and closures written in a kernel can be called; \
                     call a comptime value inside `comptime!`",
                );
            }
        };
        let ClosureCode { closure, function, sites, holdings, math } = code;
        let (mut slots, mut copies) = (vec![None; function.slots as usize], Vec::new());
        for (index, &(slot, _)) in closure.captures.iter().enumerate() {
            let capture = callee.clone().step(Step::Field(index));
            slots[slot as usize] = Some(match holdings[index] {
                Holding::Copy => capture,
                Holding::Reference => self.follow(&capture)?,
                Holding::Both => {
                    let [copy, origin] = [0, 1].map(|part| capture.clone().step(Step::Field(part)));
                    copies.push((self.read(&copy)?, copy.clone(), origin));
                    copy
                }
            });
        }
        let callers_math = std::mem::replace(&mut self.ir.math, math);
        let result = self.run(function, sites, slots, closure.params, &closure.body, args);
        self.ir.math = callers_math;
        let result = result?;
        for (before, copy, origin) in copies {
            let after = self.read(&copy)?;
            if after != before {
                let origin = self.follow(&origin)?;
                self.write(&origin, &after)?;
            }
        }
        Ok(result)
    }
}
