//! Inlining functions and closures.

use std::hash::BuildHasher;
use std::rc::Rc;

use cubecl_ir::{Label, Location};

use super::capture::{Captured, Watch};
use super::{Flow, Lowerer, Pointer, Value};
use crate::lower::probe::{Site, Target};
use crate::lower::syntax::{Expr, Function, LabelId, Pat, SiteId};
use crate::lower::type_names;

/// How deep calls may nest. Recursion that depends on run-time values always gets here.
pub(crate) const MAX_CALL_DEPTH: u32 = 256;
/// How many calls may be inlined and turns unrolled in one kernel.
pub(crate) const MAX_EXPANSIONS: u32 = 1 << 18;

/// The function or closure that is being inlined.
#[derive(Default)]
pub(super) struct Frame {
    pub function: Option<&'static Function>,
    pub sites: Rc<[Site]>,
    pub slots: Vec<Option<Pointer>>,
    pub captured: Captured,
    pub watches: Vec<Watch>,
    /// The enclosing loops and labelled blocks: where `break` goes, and where `continue` goes.
    pub labels: Vec<(LabelId, Label, Label)>,
    /// Where `return` goes, and the type of the result.
    pub exit: Option<(Label, SiteId)>,
    /// The only cases of `|` that the pattern being bound may take.
    pub chosen_cases: Vec<super::pattern::Choice>,
    /// Identifies the chain of calls that led here.
    path: u64,
    /// The expression in this frame that was reached last.
    pub current: usize,
    depth: u32,
}

/// What a function and a closure have in common.
pub(super) struct Code {
    pub params: &'static [Pat],
    pub body: &'static Expr,
    pub result: SiteId,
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
        // rustc's MIR inliner walks all that a function calls by name, once for each caller. The
        // pointer keeps it from walking this whole module for each lowering, which takes seconds.
        let inline: fn(&mut Self, _, &[Site], _) -> Flow = Self::inline_body;
        inline(self, function, sites, args)
    }

    fn inline_body(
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
        let code = Code { params: function.params, body: &function.body, result: function.result };
        let result = self.run(function, sites.into(), Vec::new(), code, args);
        self.ir.math = math;
        result
    }

    pub(super) fn run(
        &mut self,
        function: &'static Function,
        sites: Rc<[Site]>,
        captured: Captured,
        Code { params, body, result }: Code,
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
            slots: vec![None; function.slots as usize],
            captured,
            path: self.frame.key_of(self.frame.current),
            depth: self.frame.depth + 1,
            ..Frame::default()
        };
        let caller = std::mem::replace(&mut self.frame, frame);
        let result = self.block(|cx, label| {
            cx.frame.exit = Some((label, result));
            for (param, arg) in params.iter().zip(args) {
                cx.bind_value(param, arg)?;
            }
            let value = cx.value(body)?;
            cx.coerce_to(value, result)
        });
        let result = result.and_then(|value| self.note_return().map(|()| value));
        self.frame = caller;
        self.ir.location = location;
        result
    }

    /// Lowers one of several copies of some code, whose loops may differ from the others'.
    pub(super) fn in_turn<T>(&mut self, turn: usize, lower: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.frame.key_of(turn);
        let outer = std::mem::replace(&mut self.frame.path, inner);
        let result = lower(self);
        self.frame.path = outer;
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
            Site::Path(target, function, id) if target.lowers(function, id) => Ok(target),
            Site::Path(_, function, _) => self.refuse(format!(
                "this path means `{function}`, and a kernel would call another function of that \
                 name; rename it, or put `#[cube]` on it if it has none"
            )),
            _ => self.unexpected("a call without a function"),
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
                Expr::MethodCall(..) if index == 0 => self.receiver(arg, target.param(0))?,
                _ => self.value(arg)?,
            };
            values.push(self.adjust(target, index, value)?);
        }
        self.frame.current = std::ptr::from_ref(expr).addr();
        let result = (target.lower)(self, values)?;
        target.names.map_or(Ok(()), |(_, ty)| self.check_type(&result, ty()))?;
        Ok(result)
    }

    fn receiver(&mut self, expr: &'static Expr, ty: Option<&str>) -> Flow {
        if ty.map(type_names::reference_depth) == Some(0) {
            return self.value(expr);
        }
        self.borrow(expr, ty.is_none_or(type_names::is_mutable_reference))
    }

    fn adjust(&mut self, target: Target, index: usize, value: Value) -> Flow {
        match target.param(index) {
            Some(ty) => self.coerce(value, ty),
            None => Ok(value),
        }
    }

    /// Calls a function with arguments that are already evaluated.
    pub(crate) fn call_target(&mut self, target: Target, args: Vec<Value>) -> Flow {
        let args = args.into_iter().enumerate().map(|(index, arg)| self.adjust(target, index, arg));
        let args = args.collect::<Flow<_>>()?;
        (target.lower)(self, args)
    }
}
