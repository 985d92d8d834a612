//! Functions, constructors and closures as values.
//!
//! Such a value is an enum of the code that it may run, with a closure's captures as the fields.
//! So functions that a run-time condition chooses between merge like any variants.

use std::rc::Rc;

use cubecl_ir::{Compare, MathMode};
use hashbrown::HashMap;

use super::call::{Code, Frame};
use super::capture::Capture;
use super::{Flow, Kind, Lowerer, Pointer, Step, Stop, Value};
use crate::lower::probe::calling::Calling;
use crate::lower::probe::{Site, Target};
use crate::lower::syntax::{Closure, Function, Shape, SiteId};

#[derive(Clone, PartialEq)]
pub(super) enum Callable {
    Function(Target),
    /// A tuple struct, or the variant of this index.
    Constructor(&'static Shape, usize),
    Closure(ClosureCode),
}

/// The code of a closure, in one instantiation of the function that it is in.
#[derive(Clone)]
pub(super) struct ClosureCode {
    closure: &'static Closure,
    function: &'static Function,
    sites: Rc<[Site]>,
    captures: Rc<[Capture]>,
    math: MathMode,
}

impl PartialEq for ClosureCode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.closure, other.closure)
            && (self.math, &self.captures) == (other.math, &other.captures)
            && (Rc::ptr_eq(&self.sites, &other.sites) || self.sites == other.sites)
    }
}

/// Numbers the code that values may run.
#[derive(Default)]
pub(super) struct Callables {
    all: Vec<Callable>,
    /// The numbers of the callables at each address.
    at_address: HashMap<usize, Vec<u32>>,
}

impl Callables {
    fn value(&mut self, callable: Callable, captures: Vec<Value>) -> Value {
        let address = match &callable {
            Callable::Function(target) => target.lower as usize,
            Callable::Constructor(_, variant) => *variant,
            Callable::Closure(code) => std::ptr::from_ref(code.closure).addr(),
        };
        let ids = self.at_address.entry(address).or_default();
        let known = ids.iter().copied().find(|&id| self.all[id as usize] == callable);
        let id = known.unwrap_or_else(|| {
            ids.push(self.all.len() as u32);
            self.all.push(callable);
            self.all.len() as u32 - 1
        });
        Value::node(Kind::Callable, vec![id.into(), Value::node(Kind::Variant(id), captures)])
    }
}

impl Frame {
    /// How a value is called. With no site, that is in place.
    pub(super) fn calling(&self, site: Option<SiteId>) -> Calling {
        match site.map(|site| self.site(site)) {
            Some(Site::Calling(calling)) => calling,
            _ => Calling::InPlace,
        }
    }
}

impl Lowerer {
    pub(super) fn callable(&mut self, callable: Callable) -> Value {
        self.callables.value(callable, Vec::new())
    }

    pub(super) fn closure(&mut self, closure: &'static Closure) -> Flow {
        let Some(function) = self.frame.function else {
            return self.unexpected("a closure outside a function");
        };
        let (captures, values) = self.capture(closure)?;
        let (sites, math) = (self.frame.sites.clone(), self.ir.math);
        let code = ClosureCode { closure, function, sites, captures: captures.into(), math };
        Ok(self.callables.value(Callable::Closure(code), values))
    }

    /// Whether a call of the callable at a place may change it. Of an array of them, that is assumed.
    pub(super) fn may_have_state(&self, callee: &Pointer, is_array: bool) -> bool {
        is_array
            || self.peek(callee).kind() == Some(&Kind::Callable)
                && self.variants(callee).into_iter().any(|id| self.has_state(id))
    }

    fn has_state(&self, id: u32) -> bool {
        match &self.callables.all[id as usize] {
            Callable::Closure(code) => code.captures.iter().any(|capture| capture.is_state),
            _ => false,
        }
    }

    /// The place of the closure that `f()` runs: `f` itself, or a copy if that could show.
    pub(super) fn called_place(&mut self, site: Option<SiteId>, f: Pointer) -> Flow<Pointer> {
        match self.frame.calling(site) {
            Calling::ByValue if self.may_have_state(&f, false) => {
                let copy = self.read(&f)?;
                Ok(self.temporary(copy))
            }
            Calling::Unasked if self.may_have_state(&f, false) => self.refuse(
                "Rust may call a copy of this closure, which changes what it captured; take a `&mut` \
                 to it in a `let`, and call that",
            ),
            _ => Ok(f),
        }
    }

    /// Whether the code with this id is a `move` closure, which owns what it captured.
    pub(crate) fn is_move_closure(&self, id: u32) -> bool {
        matches!(&self.callables.all[id as usize], Callable::Closure(code) if code.closure.is_move)
    }

    /// Calls a closure or function once for each list of arguments.
    pub(crate) fn call_each(&mut self, callee: &Value, calls: Vec<Vec<Value>>) -> Flow<Vec<Value>> {
        let callee = self.temporary(callee.clone());
        let calls = calls.into_iter().enumerate();
        calls.map(|(turn, args)| self.in_turn(turn, |cx| cx.call_place(&callee, args))).collect()
    }

    /// Calls a closure or function on each lane of some lines.
    pub(crate) fn map_lanes(&mut self, lines: &[Value], callee: &Value) -> Flow {
        let callee = self.temporary(callee.clone());
        self.lanewise(lines, |cx, lanes| {
            let result = cx.call_place(&callee, lanes.iter().map(|&lane| lane.into()).collect())?;
            cx.scalar(&result)
        })
    }

    /// Calls the closure or function that a place holds, or refers to.
    pub(super) fn call_place(&mut self, callee: &Pointer, args: Vec<Value>) -> Flow {
        let callee = self.follow_all(callee.clone())?;
        match self.peek(&callee) {
            Value::Node(Kind::Callable, _) | Value::Absent => {}
            _ => {
                return self.refuse(
                    "only `#[cube]` functions and closures written in a kernel can be called; \
                     call a comptime value inside `comptime!`, and give a constructor \
                     a name in camel case",
                );
            }
        }
        let ids = self.variants(&callee);
        let (&last, earlier) = ids.split_last().ok_or(Stop::Unreachable)?;
        if earlier.is_empty() {
            return self.call_variant(&callee, last, args);
        }
        let call = |cx: &mut Self, id: u32| {
            cx.in_turn(id as usize, |cx| cx.call_variant(&callee, id, args.clone()))
        };
        let tag = self.read(&callee.clone().step(Step::Field(0)))?;
        let tag = self.scalar(&tag)?;
        self.block(|cx, done| {
            for &id in earlier {
                cx.block(|cx, other| {
                    let chosen = cx.ir.compare(Compare::Eq, tag, id.into());
                    cx.exit_unless(chosen, other)?;
                    Err(Stop::Exit(done, call(cx, id)?))
                })?;
            }
            call(cx, last)
        })
    }

    fn call_variant(&mut self, callee: &Pointer, id: u32, args: Vec<Value>) -> Flow {
        let code = match self.callables.all[id as usize].clone() {
            Callable::Function(target) => return self.call_target(target, args),
            Callable::Constructor(shape, variant) => {
                return Ok(Value::construct(shape, variant, args));
            }
            Callable::Closure(code) => code,
        };
        let ClosureCode { closure, function, sites, captures, math } = code;
        let captured = self.open_captures(&captures, &callee.clone().step(Step::Variant(id)))?;
        let Closure { params, ref body, result, .. } = *closure;
        let callers_math = std::mem::replace(&mut self.ir.math, math);
        let result = self.run(function, sites, captured, Code { params, body, result }, args);
        self.ir.math = callers_math;
        result
    }
}
