//! Square matrices: their products, and what does not depend on their use as transforms.

use ::glam::Vec3A;

use super::transform::{augment, is_affine, linear_part, place, rotation_matrix};
use super::types::{Mat3Of, Mat4Of, Matrix, Order, QuatOf, Scalar, Transform, Vec2Of, Vec3Of};
use super::vector::{cross, lanes, with_part, write};
use crate::lower::syntax::Operator;
use crate::lower::{Flow, Lowerer, Value};
use crate::mirror::record::{
    build, convert, count, fields, fieldwise, map, pack, parts, peeled, refill, scalars,
};
use crate::{Float, Numeric, cube, select};

/// The operators of matrices and of affine maps.
pub(super) fn operator(cx: &mut Lowerer, op: Operator, args: &[Value]) -> Flow {
    let args = peeled(cx, args)?;
    let (Operator::Mul, [left @ Value::Node(..), right @ Value::Node(kind, right_parts)]) =
        (op, &args[..])
    else {
        return fieldwise(cx, op, &args);
    };
    match (is_affine(left), is_affine(right)) {
        (true, true) => {
            let [linear, offset] = [0, 1].map(|index| left.parts()[index].clone());
            let product = operator(cx, op, &[linear.clone(), right_parts[0].clone()])?;
            let moved = apply(cx, &linear, &right_parts[1])?;
            let moved = fieldwise(cx, Operator::Add, &[moved, offset])?;
            Ok(Value::node(kind.clone(), vec![product, moved]))
        }
        (true, false) => {
            let left = augment(cx, right, std::slice::from_ref(left))?;
            operator(cx, op, &[left, right.clone()])
        }
        (false, true) => {
            let right = augment(cx, left, std::slice::from_ref(right))?;
            operator(cx, op, &[left.clone(), right])
        }
        _ if right_parts[0].kind().is_none() => apply(cx, left, right),
        _ => {
            let columns = right_parts.iter().map(|column| apply(cx, left, column));
            Ok(Value::node(kind.clone(), columns.collect::<Flow<_>>()?))
        }
    }
}

/// The sum of the columns, each times its lane, as a vector of the type that is given.
fn apply(cx: &mut Lowerer, matrix: &Value, vector: &Value) -> Flow {
    let mut terms = Vec::new();
    for (column, lane) in fields(cx, matrix)?.into_iter().zip(fields(cx, vector)?) {
        terms.push(fieldwise(cx, Operator::Mul, &[column, lane])?);
        if terms.len() == 2 {
            terms = vec![fieldwise(cx, Operator::Add, &terms)?];
        }
    }
    let sum = scalars(cx, &terms)?;
    refill(cx, vector, &mut sum.into_iter())
}

/// `matrix * other`, for a matrix or a vector of its order.
#[cube(mirror)]
pub(super) fn times<M: Matrix, T>(matrix: M, other: T) -> T {
    intrinsic!(|cx, args| operator(cx, Operator::Mul, args))
}

#[cube(mirror)]
fn entry<M: Matrix>(matrix: M, column: usize, row: usize) -> Scalar<M> {
    parts(parts(matrix)[column])[row]
}

/// The determinant of a matrix of order 4 without one column and one row, with its sign.
#[cube(mirror)]
fn cofactor<F: Float>(columns: &[[F; 4]; 4], column: usize, row: usize) -> F {
    let at = |c: usize, r: usize| columns[c + (c >= column) as usize][r + (r >= row) as usize];
    let lower = |i: usize, j: usize| at(1, i) * at(2, j) - at(1, j) * at(2, i);
    let minor = at(0, 0) * lower(1, 2) - at(0, 1) * lower(0, 2) + at(0, 2) * lower(0, 1);
    if (column + row) % 2 == 0 { minor } else { -minor }
}

/// The inverse times the determinant.
#[cube(mirror)]
fn adjugate<M: Matrix>(matrix: M) -> M {
    if count::<M>() == 2 {
        let [a, b, c, d] = convert::<[Scalar<M>; 4]>(matrix);
        convert([d, -b, -c, a])
    } else if count::<M>() == 3 {
        let column = |index: usize| parts(matrix)[index % 3];
        build::<M>(|index| cross(column(index + 1), column(index + 2))).transpose()
    } else {
        let columns = convert::<[[Scalar<M>; 4]; 4]>(matrix);
        build(|row| build(|column| cofactor(&columns, column, row)))
    }
}

#[cube(extension = MatrixMethods: Matrix)]
impl<M: Matrix> M {
    fn from_cols_array(scalars: &Self::Flat) -> Self {
        intrinsic!(pack::<Self>)
    }

    fn to_cols_array(&self) -> Self::Flat {
        intrinsic!(pack::<Self::Flat>)
    }

    fn from_cols_array_2d(columns: &Self::Nested) -> Self {
        intrinsic!(pack::<Self>)
    }

    fn to_cols_array_2d(&self) -> Self::Nested {
        intrinsic!(pack::<Self::Nested>)
    }

    fn from_rows_array(scalars: &Self::Flat) -> Self {
        M::from_cols_array(scalars).transpose()
    }

    fn to_rows_array(&self) -> Self::Flat {
        self.transpose().to_cols_array()
    }

    fn from_cols_slice(slice: &[Scalar<Self>]) -> Self {
        let order = count::<M>();
        let slice = &slice[..order * order];
        build(|column| build(|row| slice[column * order + row]))
    }

    fn write_cols_to_slice(&self, slice: &mut [Scalar<Self>]) {
        #[unroll]
        for column in 0..count::<M>() {
            write(parts(self.col(column)), &mut slice[column * count::<M>()..]);
        }
    }

    fn from_diagonal(diagonal: Self::Diagonal) -> Self {
        let zero = <Scalar<M> as Numeric>::ZERO;
        build(|column| build(|row| select(row == column, parts(diagonal)[row], zero)))
    }

    fn col(&self, index: usize) -> Self::Part {
        parts(*self)[index]
    }

    fn row(&self, index: usize) -> Self::Part {
        self.transpose().col(index)
    }

    fn set_row(&mut self, index: usize, row: Self::Part) {
        *self = with_part(self.transpose(), index, row).transpose();
    }

    fn transpose(&self) -> Self {
        build(|column| build(|row| entry(*self, row, column)))
    }

    fn diagonal(&self) -> Self::Part {
        build(|index| entry(*self, index, index))
    }

    fn determinant(&self) -> Scalar<Self> {
        self.col(0).dot(adjugate(*self).row(0))
    }

    fn inverse(&self) -> Self {
        let adjugate = adjugate(*self);
        adjugate.mul_scalar(self.col(0).dot(adjugate.row(0)).recip())
    }

    fn try_inverse(&self) -> Option<Self> {
        let inverse = self.inverse();
        inverse.is_finite().then_some(inverse)
    }

    fn inverse_or_zero(&self) -> Self {
        self.try_inverse().unwrap_or(build(|_| build(|_| <Scalar<M> as Numeric>::ZERO)))
    }

    fn mul_scalar(&self, factor: Scalar<Self>) -> Self {
        intrinsic!(|cx, args| fieldwise(cx, Operator::Mul, args))
    }

    fn div_scalar(&self, divisor: Scalar<Self>) -> Self {
        intrinsic!(|cx, args| fieldwise(cx, Operator::Div, args))
    }

    fn mul_diagonal_scale(&self, scale: Self::Diagonal) -> Self {
        build(|column| self.col(column) * parts(scale)[column])
    }

    fn abs(&self) -> Self {
        map(*self, |column| column.abs())
    }

    fn recip(&self) -> Self {
        map(*self, |column| column.recip())
    }

    fn is_finite(&self) -> bool {
        all_columns::<M>(|index| self.col(index).is_finite())
    }

    fn is_nan(&self) -> bool {
        !all_columns::<M>(|index| !self.col(index).is_nan())
    }

    fn abs_diff_eq(&self, other: Self, tolerance: Scalar<Self>) -> bool {
        all_columns::<M>(|index| self.col(index).abs_diff_eq(other.col(index), tolerance))
    }
}

#[cube(mirror)]
fn all_columns<M: Matrix>(holds: impl Fn(usize) -> bool) -> bool {
    let mut all = true;
    #[unroll]
    for index in 0..count::<M>() {
        all &= holds(index);
    }
    all
}

/// The methods whose names or parameters depend on the order.
macro_rules! orders {
    ($($methods:ident $order:literal ($($column:ident)*) $mul_vec:ident $mul:ident $add:ident $sub:ident { $($more:tt)* })*) => {$(
        #[cube(extension = $methods: Matrix)]
        impl<M: Order<$order>> M {
            fn from_cols($($column: Self::Part),*) -> Self {
                intrinsic!(pack::<Self>)
            }

            fn from_rows($($column: Self::Part),*) -> Self {
                convert::<M>([$($column),*]).transpose()
            }

            fn $mul_vec(&self, vector: Self::Diagonal) -> Self::Diagonal {
                intrinsic!(|cx, args| operator(cx, Operator::Mul, args))
            }

            fn $mul(&self, other: &Self) -> Self {
                intrinsic!(|cx, args| operator(cx, Operator::Mul, args))
            }

            fn $add(&self, other: &Self) -> Self {
                intrinsic!(|cx, args| fieldwise(cx, Operator::Add, args))
            }

            fn $sub(&self, other: &Self) -> Self {
                intrinsic!(|cx, args| fieldwise(cx, Operator::Sub, args))
            }

            $($more)*
        }
    )*};
}

orders! {
    Matrix2Methods 2 (x y) mul_vec2 mul_mat2 add_mat2 sub_mat2 {
        fn from_mat3(matrix: Mat3Of<Self>) -> Self {
            linear_part::<_, M, Vec2Of<M>>(matrix).0
        }

        fn from_scale_angle(scale: Vec2Of<Self>, angle: Scalar<Self>) -> Self {
            let ([x, y], (sin, cos)) = (lanes(scale), angle.sin_cos());
            convert([cos * x, sin * x, -sin * y, cos * y])
        }
    }
    Matrix3Methods 3 (x y z) mul_vec3 mul_mat3 add_mat3 sub_mat3 {
        fn from_mat4(matrix: Mat4Of<Self>) -> Self {
            linear_part::<_, M, Vec3Of<M>>(matrix).0
        }
    }
    Matrix4Methods 4 (x y z w) mul_vec4 mul_mat4 add_mat4 sub_mat4 {
        fn from_scale_rotation_translation(
            scale: Vec3Of<Self>,
            rotation: QuatOf<Self>,
            translation: Vec3Of<Self>,
        ) -> Self {
            let rigid = place::<M>(rotation_matrix(rotation), translation);
            rigid.mul_diagonal_scale(convert((scale, true)))
        }

        fn project_point3(&self, point: Vec3Of<Self>) -> Vec3Of<Self> {
            let image = times(*self, convert::<M::Part>((point, true)));
            convert(image / parts(image)[3])
        }
    }
}

/// The matrices of order 3 that also take a `Vec3A`.
#[cube(extension = Matrix3AMethods: Sized)]
impl<M: Order<3> + Transform<Real = f32>> M {
    fn mul_vec3a(&self, vector: Vec3A) -> Vec3A {
        intrinsic!(|cx, args| operator(cx, Operator::Mul, args))
    }
}
