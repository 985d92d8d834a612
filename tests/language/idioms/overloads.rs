//! Users' `Deref` and `Index`. The mutable forms here lead elsewhere than the shared ones, so that a
//! call of the wrong one shows.

use core::ops::{Deref, DerefMut, Index, IndexMut, Range};

use cubecl::prelude::*;

#[cube]
mod types {
    use super::*;

    #[derive(Clone, Copy)]
    pub struct Point {
        pub x: u32,
        pub y: u32,
    }

    impl Point {
        pub fn sum(&self) -> u32 {
            self.x ^ self.y << 1
        }

        pub fn bump(&mut self) {
            self.x ^= 64;
        }

        pub fn into_y(self) -> u32 {
            self.y
        }
    }

    /// Reads one value and writes another.
    #[derive(Clone, Copy)]
    pub struct Split<T> {
        x: T,
        pub written: T,
    }

    impl<T> Split<T> {
        pub fn new(x: T, written: T) -> Self {
            Self { x, written }
        }
    }

    impl<T> Deref for Split<T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.x
        }
    }

    impl<T> DerefMut for Split<T> {
        fn deref_mut(&mut self) -> &mut T {
            &mut self.written
        }
    }

    pub struct Grid2(pub [u32; 6]);

    impl Index<(usize, usize)> for Grid2 {
        type Output = u32;

        fn index(&self, (row, column): (usize, usize)) -> &u32 {
            &self.0[row % 2 * 3 + column % 3]
        }
    }

    impl IndexMut<(usize, usize)> for Grid2 {
        fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut u32 {
            &mut self.0[column % 3 * 2 + row % 2]
        }
    }

    impl Index<usize> for Grid2 {
        type Output = [u32];

        fn index(&self, row: usize) -> &[u32] {
            &self.0[row % 2 * 3..][..3]
        }
    }

    #[derive(Clone, Copy)]
    pub enum Side {
        Left,
        Right,
    }

    impl<T> Index<Side> for [T; 2] {
        type Output = T;

        fn index(&self, side: Side) -> &T {
            &self[1 - side as usize]
        }
    }

    pub fn point(x: u32, y: u32) -> Point {
        Point { x, y }
    }

    pub fn digest(words: &[u32]) -> u32 {
        words.iter().fold(0u32, |all, word| all.wrapping_mul(31) ^ word)
    }
}

#[cube]
mod fields_and_methods {
    use super::types::*;

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut split = Split::new(point(a, b), point(xs[0], xs[1]));
        split.x ^= b;
        split.y = split.x;
        split.bump();
        (*split).y ^= 9;
        let Point { ref mut x, .. } = *split;
        *x ^= 128;
        let by_reference = &mut split;
        by_reference.bump();
        digest(&[split.x, split.sum(), split.into_y(), split.written.sum(), (&&split).sum()])
    }
}

#[cube]
mod coercions {
    use super::types::*;

    fn sum(point: &Point) -> u32 {
        point.sum()
    }

    fn inner(split: &mut Split<Point>) -> &mut Point {
        split
    }

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut split = Split::new(point(a, b), point(xs[0], xs[1]));
        inner(&mut split).y = a;
        let (typed, same): (&Point, &Split<Point>) = (&split, &split);
        let all: [&Point; 2] = [&split, &split.written];
        digest(&[sum(&split), typed.y, same.written.y, all[b as usize % 2].x])
    }
}

#[cube]
mod nested {
    use super::types::*;

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut outer = Split::new(Split::new(a, b), Split::new(xs[0], xs[1]));
        **outer ^= 3;
        let (middle, word): (&Split<u32>, &u32) = (&outer, &outer);
        let mut words = Split::new([a, b, 3], [4, 5, 6]);
        words[a as usize % 3] = words[1];
        words.swap(0, 2);
        let number = Split::new(a, b).count_ones();
        digest(&[
            middle.written,
            *word,
            outer.written.written,
            outer.written.cmp(word) as u32,
            number,
        ]) ^ digest(&words[..])
            ^ digest(&words.written) >> 1
    }
}

#[cube]
mod captured {
    use super::types::*;

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let mut split = Split::new(point(a, b), point(xs[0], xs[1]));
        let mut assign = |value: u32| split.y = split.x ^ value;
        assign(5);
        let mut whole = || *split = point(b, 8);
        if a > b {
            whole();
        }
        let mut own = move || {
            split.x ^= 1;
            split.written.x
        };
        digest(&[own(), own(), own(), split.written.sum()])
    }
}

#[cube]
mod indices {
    use core::ops::Index;

    use super::types::*;

    fn second<S: Index<usize> + ?Sized>(sequence: &S) -> &S::Output {
        &sequence[1]
    }

    pub fn case(a: u32, b: u32, xs: &[u32]) -> u32 {
        let (i, j) = (a as usize, b as usize);
        let mut grid = Grid2([xs[0], xs[1], xs[2], xs[3], xs[4], xs[5]]);
        grid[(i, j)] = grid[(j, i)] + 1;
        grid[(1, 1)] ^= b;
        let by_reference = &mut grid;
        by_reference[(0, 2)] += 2;
        let mut clear = || grid[(j, 0)] = 0;
        clear();
        let side = if a > b { Side::Left } else { Side::Right };
        let behind = Split::new(Grid2([a; 6]), Grid2([b; 6]))[(1, 2)];
        digest(&grid.0)
            ^ digest(&[grid[i][j % 3], second(&grid)[0], *second(xs), [a, b][side], behind])
    }
}

#[cube]
mod lanes_of_glam {
    use cubecl::glam::{uvec3, vec4};

    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let (mut words, mut floats) = (uvec3(a, b, 3), vec4(1.0, 2.0, 3.0, 4.0));
        floats[b as usize % 4] *= floats[a as usize % 4];
        words[a as usize % 3] ^= floats.element_sum() as u32;
        super::types::digest(&words.to_array())
    }
}

#[cube]
mod forwarded {
    use core::ops::{Deref, Index};
    use core::slice::SliceIndex;

    use super::types::*;

    struct Tail([u32; 4]);

    impl<I: SliceIndex<[u32]>> Index<I> for Tail {
        type Output = I::Output;

        fn index(&self, index: I) -> &I::Output {
            self.0[1..].index(index)
        }
    }

    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        let tail = Tail([1, a, b, 4]);
        digest(&tail[1..]) ^ tail[a as usize % 3] ^ Split::new(a, b).deref() >> 1
    }
}

programs!(forwarded fields_and_methods coercions nested captured indices lanes_of_glam);

#[cube]
mod reborrowed_through_deref {
    use super::types::*;

    fn set(place: &mut u32) {
        *place = 1;
    }

    pub fn case(mut a: u32, mut b: u32, _: &[u32]) -> u32 {
        let mut split = Split::new(&mut a, &mut b);
        set(*split);
        a
    }
}

mod index_without_cube {
    use super::*;

    #[cube]
    struct Shifted([u32; 2]);

    #[cube]
    impl Deref for Shifted {
        type Target = [u32; 2];

        fn deref(&self) -> &[u32; 2] {
            &self.0
        }
    }

    impl Index<usize> for Shifted {
        type Output = u32;

        fn index(&self, at: usize) -> &u32 {
            &self.0[at + 1]
        }
    }

    #[cube]
    pub fn case(a: u32, b: u32, _: &[u32]) -> u32 {
        Shifted([a, b])[0]
    }
}

doubts! {
    reborrowed_through_deref "reach it through a method"
    index_without_cube "on its `Index`"
}
