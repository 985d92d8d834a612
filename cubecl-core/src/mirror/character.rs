//! `char`, which is a struct of its code point so that no message shows it as a number.

use core::cmp::Ordering;

use cubecl_ir::DType;

use super::{Clone, From, Ord, PartialEq, PartialOrd};
use crate::launch::Launch;
use crate::lower::support::copy;
use crate::lower::{Flow, Kind, Lowerer, Type, Value, shapes};
use crate::{CubeType, cube};

impl CubeType for char {
    fn to_kernel(&self, _: &mut Lowerer) -> Flow {
        Ok(Value::character(u32::from(*self).into()))
    }

    fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
        launch.identify(*self);
    }

    fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
        let code = cx.known(value.code_point(), "this value")?.bits();
        Self::from_u32(code as u32).map_or_else(|| cx.refuse("this is no `char`"), Ok)
    }

    fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
        if in_buffer {
            return cx.refuse("a buffer cannot hold a `char`; store a `u32`");
        }
        Ok(Type::Node(Kind::Struct(shapes::CHAR), vec![(0, Type::Scalar(DType::U32))]))
    }
}

#[cube(mirror)]
impl Clone for char {
    const CUBE_COPIES: bool = true;

    fn clone(&self) -> Self {
        intrinsic!(copy)
    }
}

#[cube(mirror)]
impl PartialEq for char {
    fn eq(&self, other: &Self) -> bool {
        *self as u32 == *other as u32
    }
}

#[cube(mirror)]
impl PartialOrd for char {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(<Self as Ord>::cmp(self, other))
    }
}

#[cube(mirror)]
impl Ord for char {
    fn cmp(&self, other: &Self) -> Ordering {
        (*self as u32).cmp(&(*other as u32))
    }
}

#[cube(mirror)]
impl From<u8> for char {
    fn from(byte: u8) -> Self {
        byte as char
    }
}

#[cube(mirror)]
impl From<char> for u32 {
    fn from(character: char) -> Self {
        character as u32
    }
}
