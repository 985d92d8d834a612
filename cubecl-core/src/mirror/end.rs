//! How an iterator says that it has run out.
//!
//! An `Option` from each adaptor would be built in one branch and tested in the next, which hides
//! the loop's counter from the vendor's optimiser. So inside the library, iterators *pull*: they
//! give an item, or jump to wherever their consumer ends.
//!
//! Std has two ways to get the next item, `next` and a turn of `try_fold`, and some adaptors call
//! different methods of what they wrap in each. A pull stands for the second if it is *folding*.

use cubecl_ir::Label;

use crate::cube;
use crate::lower::{Flow, Kind, Lowerer, Stop, Value, shapes};

/// Where to go when there is no item. While lowering, it is a [`Label`], or `()` for nowhere. If
/// the pull is folding, that is inside a tuple.
#[derive(Clone, Copy)]
pub struct End;

fn destination(end: &Value) -> &Value {
    end.parts().first().unwrap_or(end)
}

fn label(cx: &mut Lowerer, end: &Value) -> Flow<Option<Label>> {
    let end = destination(end);
    if *end == Value::unit() { Ok(None) } else { cx.opaque(end).map(Some) }
}

#[cube(mirror)]
impl End {
    /// For an iterator that is known to have an item.
    pub(super) fn never() -> Self {
        intrinsic!(|_, _| Ok(Value::unit()))
    }

    pub(super) fn folding(self) -> Self {
        intrinsic!(|_, args| Ok(Value::node(Kind::Tuple, vec![destination(&args[0]).clone()])))
    }

    /// For a pull that stands for `next`.
    pub(super) fn stepping(self) -> Self {
        intrinsic!(|_, args| Ok(destination(&args[0]).clone()))
    }

    pub(super) fn is_folding(self) -> bool {
        intrinsic!(|_, args| Ok((!args[0].parts().is_empty()).into()))
    }

    pub(super) fn unless(self, has_item: bool) {
        intrinsic!(|cx, args| {
            if let Some(label) = label(cx, &args[0])? {
                let has_item = cx.scalar(&args[1])?;
                cx.exit_unless(has_item, label)?;
            }
            Ok(Value::unit())
        })
    }

    pub(super) fn unwrap<T>(self, item: Option<T>) -> T {
        intrinsic!(|cx, args| match label(cx, &args[0])? {
            Some(label) => cx.payload(&args[1], 1, label),
            None => args[1].variant(1).map(|some| some.parts()[0].clone()).ok_or(Stop::Unreachable),
        })
    }

    /// As [`attempt`], with a pull that is folding if this one is.
    pub(super) fn catch<T>(self, pull: impl FnOnce(End) -> T) -> Option<T> {
        attempt(|end| pull(if self.is_folding() { end.folding() } else { end }))
    }
}

/// What a function pulls, or `None` if it jumps.
#[cube(mirror)]
pub(super) fn attempt<T>(pull: impl FnOnce(End) -> T) -> Option<T> {
    intrinsic!(|cx, args| cx.block(|cx, done| {
        cx.block(|cx, end| {
            let item = cx.call_each(&args[0], vec![vec![Value::host(end)]])?;
            Err(Stop::Exit(done, Value::construct(shapes::OPTION, 1, item)))
        })?;
        Ok(Value::construct(shapes::OPTION, 0, Vec::new()))
    }))
}
