//! How an iterator says that it has run out.
//!
//! An `Option` from each adaptor would be built in one branch and tested in the next, which hides
//! the loop's counter from the vendor's optimiser. So inside the library, iterators *pull*: they
//! give an item, or jump to wherever their consumer ends.

use cubecl_ir::Label;

use crate::cube;
use crate::lower::{Stop, Value, shapes};

/// Where to go when there is no item. While lowering, it is a [`Label`].
#[derive(Clone, Copy)]
pub struct End;

#[cube(mirror)]
impl End {
    /// For an iterator that is known to have an item.
    pub(super) fn never() -> Self {
        intrinsic!(|_, _| Ok(Value::unit()))
    }

    pub(super) fn unless(self, has_item: bool) {
        intrinsic!(|cx, args| {
            if args[0] == Value::unit() {
                return Ok(Value::unit());
            }
            let (label, has_item) = (cx.opaque::<Label>(&args[0])?, cx.scalar(&args[1])?);
            cx.exit_unless(has_item, label).map(|()| Value::unit())
        })
    }

    pub(super) fn unwrap<T>(self, item: Option<T>) -> T {
        intrinsic!(|cx, args| cx.payload(&args[1], 1, cx.opaque(&args[0])?))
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
