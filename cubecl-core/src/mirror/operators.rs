//! The arithmetic operators.

use crate::cube;
use crate::lower::probe::{Probe, Site, target};
use crate::lower::syntax::Operator;
use crate::lower::{Flow, Lowerer, Value};
use crate::mirror::element::{Builtin, Overload};

/// What the lowering must know of an operator's two types.
#[derive(Clone, Copy)]
struct Operands {
    is_address: bool,
    overload: Option<Overload>,
}

impl Operands {
    const fn of<A: Builtin, B: Builtin>() -> Self {
        let overload = if A::OVERLOAD.is_some() { A::OVERLOAD } else { B::OVERLOAD };
        Self { is_address: A::IS_ADDRESS, overload }
    }

    const fn builtin(self) -> Option<bool> {
        if self.overload.is_some() { None } else { Some(self.is_address) }
    }
}

fn apply(cx: &mut Lowerer, op: Operator, operands: Operands, args: &[Value]) -> Flow {
    match operands.overload {
        Some(overload) => overload(cx, op, args),
        None => cx.operator(op, operands.is_address, args),
    }
}

fn assign(cx: &mut Lowerer, op: Operator, operands: Operands, args: &[Value]) -> Flow {
    let (new, place) = (apply(cx, op, operands, args)?, cx.dereference(&args[0])?);
    cx.write(&place, &new)
}

macro_rules! operators {
    (
        unary { $($unary:ident $method:ident $lowering:ident,)* }
        binary { $($binary:ident $apply:ident $apply_lowering:ident $assignment:ident $assign:ident $assign_lowering:ident,)* }
    ) => {
        /// `CUBE_BUILTIN` is set for numbers and lines, and says whether they are `usize`.
        pub mod traits {
            use crate::cube;

            $(
                #[cube(mirror, methods = $method)]
                #[diagnostic::on_unimplemented(message = "this operator of `{Self}` is not `#[cube]`", note = "put `#[cube]` on its impl")]
                pub trait $unary: core::ops::$unary + Sized {
                    const CUBE_BUILTIN: Option<bool> = None;

                    fn $method(self) -> Self::Output;
                }
            )*
            $(
                #[cube(mirror, methods = $apply)]
                #[diagnostic::on_unimplemented(message = "this operator of `{Self}` is not `#[cube]`", note = "put `#[cube]` on its impl")]
                pub trait $binary<R = Self>: core::ops::$binary<R> + Sized {
                    const CUBE_BUILTIN: Option<bool> = None;

                    fn $apply(self, right: R) -> Self::Output;
                }

                #[cube(mirror, methods = $assign)]
                #[diagnostic::on_unimplemented(message = "this operator of `{Self}` is not `#[cube]`", note = "put `#[cube]` on its impl")]
                pub trait $assignment<R = Self>: core::ops::$assignment<R> {
                    const CUBE_BUILTIN: Option<bool> = None;

                    fn $assign(&mut self, right: R);
                }
            )*
        }

        pub mod bounds {
            pub use super::traits::{$($method::Bound as $unary,)* $($apply::Bound as $binary, $assign::Bound as $assignment,)*};
        }

        pub mod in_scope {
            pub use super::traits::{$($method::Methods as _,)* $($apply::Methods as _, $assign::Methods as _,)*};
        }

        $(
            #[cube(mirror)]
            #[diagnostic::do_not_recommend]
            impl<A: Builtin + core::ops::$unary> traits::$unary for A {
                const CUBE_BUILTIN: Option<bool> = Operands::of::<A, A>().builtin();

                fn $method(self) -> Self::Output {
                    intrinsic!(|cx, args| apply(cx, Operator::$unary, const { Operands::of::<A, A>() }, args))
                }
            }

            impl<A: traits::$unary> Probe<A> {
                #[allow(clippy::should_implement_trait)]
                pub fn $method(self) -> Site {
                    A::CUBE_BUILTIN.map_or(Site::Call(target(A::$lowering)), Site::Builtin)
                }
            }
        )*
        $(
            #[cube(mirror)]
            #[diagnostic::do_not_recommend]
            impl<A: Builtin + core::ops::$binary<B>, B: Builtin> traits::$binary<B> for A {
                const CUBE_BUILTIN: Option<bool> = Operands::of::<A, B>().builtin();

                fn $apply(self, right: B) -> Self::Output {
                    intrinsic!(|cx, args| apply(cx, Operator::$binary, const { Operands::of::<A, B>() }, args))
                }
            }

            #[cube(mirror)]
            #[diagnostic::do_not_recommend]
            impl<A: Builtin + core::ops::$assignment<B>, B: Builtin> traits::$assignment<B> for A {
                const CUBE_BUILTIN: Option<bool> = Operands::of::<A, B>().builtin();

                fn $assign(&mut self, right: B) {
                    intrinsic!(|cx, args| assign(cx, Operator::$binary, const { Operands::of::<A, B>() }, args))
                }
            }

            impl<A: traits::$binary<B>, B> Probe<A, B> {
                #[allow(clippy::should_implement_trait)]
                pub fn $apply(self) -> Site {
                    A::CUBE_BUILTIN.map_or(Site::Call(target(A::$apply_lowering)), Site::Builtin)
                }
            }

            impl<A: traits::$assignment<B>, B> Probe<A, B> {
                pub fn $assign(self) -> Site {
                    A::CUBE_BUILTIN.map_or(Site::Call(target(A::$assign_lowering)), Site::Builtin)
                }
            }
        )*
    };
}

operators! {
    unary {
        Neg neg cube_lowering_of_neg,
        Not not cube_lowering_of_not,
    }
    binary {
        Add add cube_lowering_of_add AddAssign add_assign cube_lowering_of_add_assign,
        Sub sub cube_lowering_of_sub SubAssign sub_assign cube_lowering_of_sub_assign,
        Mul mul cube_lowering_of_mul MulAssign mul_assign cube_lowering_of_mul_assign,
        Div div cube_lowering_of_div DivAssign div_assign cube_lowering_of_div_assign,
        Rem rem cube_lowering_of_rem RemAssign rem_assign cube_lowering_of_rem_assign,
        BitAnd bitand cube_lowering_of_bitand BitAndAssign bitand_assign cube_lowering_of_bitand_assign,
        BitOr bitor cube_lowering_of_bitor BitOrAssign bitor_assign cube_lowering_of_bitor_assign,
        BitXor bitxor cube_lowering_of_bitxor BitXorAssign bitxor_assign cube_lowering_of_bitxor_assign,
        Shl shl cube_lowering_of_shl ShlAssign shl_assign cube_lowering_of_shl_assign,
        Shr shr cube_lowering_of_shr ShrAssign shr_assign cube_lowering_of_shr_assign,
    }
}
