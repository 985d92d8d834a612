//! Types that know nothing of CubeCL, for `#[cube(foreign)]` to describe.

#![allow(missing_docs)]

use core::ops::{Add, AddAssign, Mul, Neg};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

#[derive(Clone, Copy)]
pub struct Turns(pub u8);

impl Point {
    pub const UNIT: Self = Self::new(1, 0);

    pub const fn new(x: i32, y: i32) -> Self {
        Self { x, y }
    }

    pub fn turned(self, turns: Turns) -> Self {
        let left = Self::new(-self.y, self.x);
        [self, left, -self, -left][usize::from(turns.0 % 4)]
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl AddAssign for Point {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<Point> for i32 {
    type Output = Point;

    fn mul(self, point: Point) -> Point {
        Point::new(self * point.x, self * point.y)
    }
}

impl Neg for Point {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.x, -self.y)
    }
}
