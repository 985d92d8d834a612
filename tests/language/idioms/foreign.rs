//! `#[cube(foreign)]`.

use common::each_device;
use cubecl::bytemuck::{Pod, Zeroable};
use cubecl::prelude::*;
use edition2018::geometry::{Point, Turns};

use crate::harness::one;

mod described {
    use core::ops::{Add, AddAssign, Mul, Neg};

    use cubecl::prelude::*;
    use edition2018::geometry::{Point, Turns};

    #[cube(foreign)]
    struct Point {
        x: i32,
        y: i32,
    }

    #[cube(foreign)]
    struct Turns(u8);

    #[cube(foreign)]
    impl Point {
        fn new(x: i32, y: i32) -> Self {
            Self { x, y }
        }

        fn turned(mut self, turns: Turns) -> Self {
            for _ in 0..turns.0 % 4 {
                self = Self::new(-self.y, self.x);
            }
            self
        }
    }

    #[cube(foreign)]
    impl Add for Point {
        type Output = Self;

        fn add(self, other: Self) -> Self::Output {
            Point::new(self.x + other.x, self.y + other.y)
        }
    }

    #[cube(foreign)]
    impl AddAssign for Point {
        fn add_assign(&mut self, other: Self) {
            *self = *self + other;
        }
    }

    #[cube(foreign)]
    impl Mul<Point> for i32 {
        fn mul(self, point: Point) -> Point {
            Point::new(self * point.x, self * point.y)
        }
    }

    #[cube(foreign)]
    impl Neg for Point {
        fn neg(self) -> Self {
            -1 * self
        }
    }

    #[cube(foreign)]
    impl PartialEq for Point {
        fn eq(&self, other: &Self) -> bool {
            (self.x, self.y) == (other.x, other.y)
        }
    }
}

use described::*;

mod in_a_function {
    use super::*;

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let mut point = Point { x: a as i32 % 100, ..Point::UNIT }.turned(Turns(b as u8));
        point += -Point::new(b as i32, 2) + 3 * point;
        let Point { x, y } = if point != Point::UNIT { point } else { comptime!(-Point::UNIT) };
        (x * 1000 + y) as u32
    }
}

programs!(in_a_function);

#[cube]
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Segment {
    ends: [Point; 2],
    middle: Point,
}

// SAFETY: it is six `i32`s with no padding.
unsafe impl Zeroable for Segment {}
// SAFETY: as above.
unsafe impl Pod for Segment {}

#[cube(launch)]
fn reverse(segments: &mut [Segment]) {
    let Segment { ends: [start, end], .. } = segments[0];
    segments[0] = Segment { ends: [end, start], middle: start + end };
}

#[test]
fn in_a_buffer() {
    each_device(|client| {
        let (start, end) = (Point::new(1, 2), Point::new(30, 40));
        let mut segments = client.upload(&[Segment { ends: [start, end], middle: Point::UNIT }])?;
        reverse::launch(client, one(), &mut segments)?;
        assert_eq!(
            client.download(&segments)?,
            [Segment { ends: [end, start], middle: start + end }]
        );
        Ok(())
    });
}
