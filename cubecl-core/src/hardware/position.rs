//! The constants that say where a unit is.

use core::fmt;
use core::marker::PhantomData;

use cubecl_ir::{self as ir, Binary, Builder, DType, Operand};

use crate::lower::{Flow, Lowerer};
use crate::{CubeType, Element};

/// A position, which inside a `#[cube]` function is a `T`.
///
/// It has a type of its own so that using it anywhere else fails to compile.
#[derive(Clone, Copy)]
pub struct Position<T> {
    name: &'static str,
    /// The name of its value in generated code.
    variable: &'static str,
    lower: fn(&mut Builder) -> Operand,
    value: PhantomData<T>,
}

/// What a constant with a position's name is: a position, or the user's own number.
pub trait MaybePosition {
    type Value;

    fn on_host(self) -> Self::Value;
}

impl<T: Element> MaybePosition for T {
    type Value = T;

    fn on_host(self) -> T {
        self
    }
}

impl<T> MaybePosition for Position<T> {
    type Value = T;

    #[track_caller]
    fn on_host(self) -> T {
        panic!("`{}` only has a value in a kernel", self.name)
    }
}

/// Reads a position on the host.
#[track_caller]
pub fn position<P: MaybePosition>(position: P) -> P::Value {
    position.on_host()
}

impl<T> CubeType for Position<T> {
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        let value = (self.lower)(&mut cx.ir);
        cx.ir.name(value, self.variable);
        Ok(value.into())
    }
}

// For `println!("{UNIT_POS}")`.
impl<T> fmt::Display for Position<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl<T> fmt::Debug for Position<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

fn unit(ir: &mut Builder) -> Operand {
    ir.position(ir::Position::Unit)
}

fn dim(ir: &Builder, axis: u8) -> Operand {
    ir.kernel().cube_dim[usize::from(axis)].into()
}

fn unit_along(ir: &mut Builder, axis: u8) -> Operand {
    let below: u32 = ir.kernel().cube_dim[..axis.into()].iter().product();
    let unit = unit(ir);
    let row = ir.binary(Binary::Div, unit, below.into());
    ir.binary(Binary::Rem, row, dim(ir, axis))
}

/// `outer * size + inner`, computed in a type.
fn nest(ir: &mut Builder, ty: DType, parts: [Operand; 3]) -> Operand {
    let [outer, size, inner] = parts.map(|part| ir.cast(part, ty));
    let start = ir.binary(Binary::Mul, outer, size);
    ir.binary(Binary::Add, start, inner)
}

fn absolute_along(ir: &mut Builder, axis: u8) -> Operand {
    let parts = [ir.position(ir::Position::Cube(axis)), dim(ir, axis), unit_along(ir, axis)];
    nest(ir, DType::U32, parts)
}

fn cube(ir: &mut Builder) -> Operand {
    let [x, y, z] = [0, 1, 2].map(|axis| ir.position(ir::Position::Cube(axis)));
    let [width, height] = [0, 1].map(|axis| ir.position(ir::Position::CubeCount(axis)));
    // GPUs have at most 65,535 cubes along y and along z.
    let row = nest(ir, DType::U32, [z, height, y]);
    nest(ir, ir.kernel().address, [row, width, x])
}

fn cube_count(ir: &mut Builder) -> Operand {
    let [x, y, z] = [0, 1, 2].map(|axis| ir.position(ir::Position::CubeCount(axis)));
    let rows = ir.binary(Binary::Mul, y, z);
    nest(ir, ir.kernel().address, [rows, x, 0u32.into()])
}

fn absolute(ir: &mut Builder) -> Operand {
    let parts = [cube(ir), ir.kernel().units().into(), unit(ir)];
    nest(ir, ir.kernel().address, parts)
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident $variable:ident: $ty:ident = $lower:expr;)*) => {
        pub mod constants {
            use super::*;

            $(
                $(#[$doc])*
                pub const $name: Position<$ty> = Position {
                    name: stringify!($name),
                    variable: stringify!($variable),
                    lower: $lower,
                    value: PhantomData,
                };
            )*
        }
    };
}

positions! {
    /// The unit's index in the launch: `CUBE_POS * CUBE_DIM + UNIT_POS`.
    ABSOLUTE_POS absolute_pos: usize = absolute;
    /// `CUBE_POS_X * CUBE_DIM_X + UNIT_POS_X`
    ABSOLUTE_POS_X absolute_pos_x: u32 = |ir| absolute_along(ir, 0);
    /// `CUBE_POS_Y * CUBE_DIM_Y + UNIT_POS_Y`
    ABSOLUTE_POS_Y absolute_pos_y: u32 = |ir| absolute_along(ir, 1);
    /// `CUBE_POS_Z * CUBE_DIM_Z + UNIT_POS_Z`
    ABSOLUTE_POS_Z absolute_pos_z: u32 = |ir| absolute_along(ir, 2);
    /// The cube's index in the launch, with x counting fastest.
    CUBE_POS cube_pos: usize = cube;
    /// The cube's x coordinate.
    CUBE_POS_X cube_pos_x: u32 = |ir| ir.position(ir::Position::Cube(0));
    /// The cube's y coordinate.
    CUBE_POS_Y cube_pos_y: u32 = |ir| ir.position(ir::Position::Cube(1));
    /// The cube's z coordinate.
    CUBE_POS_Z cube_pos_z: u32 = |ir| ir.position(ir::Position::Cube(2));
    /// The number of cubes in the launch.
    CUBE_COUNT cube_count: usize = cube_count;
    /// The number of cubes along x.
    CUBE_COUNT_X cube_count_x: u32 = |ir| ir.position(ir::Position::CubeCount(0));
    /// The number of cubes along y.
    CUBE_COUNT_Y cube_count_y: u32 = |ir| ir.position(ir::Position::CubeCount(1));
    /// The number of cubes along z.
    CUBE_COUNT_Z cube_count_z: u32 = |ir| ir.position(ir::Position::CubeCount(2));
    /// The unit's index in its cube, with x counting fastest.
    UNIT_POS unit_pos: u32 = unit;
    /// The unit's x coordinate in its cube.
    UNIT_POS_X unit_pos_x: u32 = |ir| unit_along(ir, 0);
    /// The unit's y coordinate in its cube.
    UNIT_POS_Y unit_pos_y: u32 = |ir| unit_along(ir, 1);
    /// The unit's z coordinate in its cube.
    UNIT_POS_Z unit_pos_z: u32 = |ir| unit_along(ir, 2);
    /// The number of units in a cube, which is a comptime value.
    CUBE_DIM cube_dim: u32 = |ir| ir.kernel().units().into();
    /// The number of units along x, which is a comptime value.
    CUBE_DIM_X cube_dim_x: u32 = |ir| dim(ir, 0);
    /// The number of units along y, which is a comptime value.
    CUBE_DIM_Y cube_dim_y: u32 = |ir| dim(ir, 1);
    /// The number of units along z, which is a comptime value.
    CUBE_DIM_Z cube_dim_z: u32 = |ir| dim(ir, 2);
    /// The number of units in a plane: a power of two that depends on the device.
    PLANE_DIM plane_dim: u32 = |ir| ir.position(ir::Position::PlaneDim);
    /// The plane's index in its cube.
    PLANE_POS plane_pos: u32 = |ir| ir.position(ir::Position::Plane);
    /// The unit's index in its plane.
    UNIT_POS_PLANE unit_pos_plane: u32 = |ir| ir.position(ir::Position::UnitInPlane);
}
