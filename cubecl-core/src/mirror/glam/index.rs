//! `vector[index]`

use ::glam::{
    DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, UVec2, UVec3, UVec4, Vec2, Vec3, Vec3A, Vec4,
};

use crate::cube;
use crate::lower::Step;
use crate::mirror::functions::make;
use crate::mirror::record::{Record, count};
use crate::mirror::{Index, IndexMut};

#[cube(mirror)]
fn field<V: Record>(vector: &V, position: usize) -> &V::Part {
    intrinsic!(|cx, args| {
        let (vector, position) = (cx.dereference(&args[0])?, cx.known_size(&args[1], "this")?);
        Ok(cx.reference(&vector.step(Step::Field(position))))
    })
}

#[cube(mirror)]
fn lane<V: Record>(vector: &V, index: usize) -> &V::Part {
    assert!(index < count::<V>(), "index out of bounds");
    #[unroll]
    for position in 1..count::<V>() {
        if index == position {
            return field(vector, position);
        }
    }
    field(vector, 0)
}

macro_rules! indexed {
    ($($ty:ident)*) => {$(
        #[cube(mirror)]
        impl Index<usize> for $ty {
            fn index(&self, index: usize) -> &Self::Output {
                lane(self, index)
            }
        }

        #[cube(mirror)]
        impl IndexMut<usize> for $ty {
            fn index_mut(&mut self, index: usize) -> &mut Self::Output {
                make(lane(self, index))
            }
        }
    )*};
}

indexed!(Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 UVec2 UVec3 UVec4);
