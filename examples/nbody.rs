//! Moves bodies under each other's gravity. The physics is plain Rust on the program's own types, so
//! the host checks the device with the same functions.

use std::iter::Sum;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use cubecl::prelude::*;

/// Keeps the force between close bodies finite, and that of a body on itself zero.
const SOFTENING: f32 = 0.1;

#[cube]
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
struct Vector(f32, f32, f32);

#[cube]
impl Vector {
    fn length_squared(self) -> f32 {
        self.0 * self.0 + self.1 * self.1 + self.2 * self.2
    }
}

#[cube]
impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

#[cube]
impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1, self.2 - other.2)
    }
}

#[cube]
impl Mul<f32> for Vector {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self(self.0 * factor, self.1 * factor, self.2 * factor)
    }
}

#[cube]
impl Sum for Vector {
    fn sum<I: Iterator<Item = Self>>(vectors: I) -> Self {
        vectors.fold(Self::default(), Add::add)
    }
}

#[cube]
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
struct Body {
    position: Vector,
    mass: f32,
    velocity: Vector,
}

#[cube]
impl Body {
    fn acceleration(&self, others: &[Self]) -> Vector {
        let pulls = others.iter().map(|other| {
            let offset = other.position - self.position;
            let nearness = (offset.length_squared() + SOFTENING * SOFTENING).inverse_sqrt();
            offset * (other.mass * nearness.powi(3))
        });
        pulls.sum()
    }

    fn after(self, time: f32, acceleration: Vector) -> Self {
        let velocity = self.velocity + acceleration * time;
        Self { position: self.position + velocity * time, velocity, ..self }
    }
}

/// Each unit moves one body. Its cube reads all the bodies, through a tile of shared memory.
///
/// The loop is all arithmetic, and the last digit does not matter, so it and its callees may fuse.
#[cube(launch, fused_math)]
fn step(bodies: &[Body], time: f32, next: &mut [Body]) {
    let (unit, units) = (UNIT_POS as usize, CUBE_DIM as usize);
    let mut tile = SharedMemory::<Body>::new(units);
    // Units past the last body still help to fill the tile.
    let body = bodies[ABSOLUTE_POS.min(bodies.len() - 1)];
    let mut acceleration = Vector::default();
    for chunk in bodies.chunks(units) {
        if let Some(&other) = chunk.get(unit) {
            tile[unit] = other;
        }
        sync_cube();
        acceleration = acceleration + body.acceleration(&tile[..chunk.len()]);
        sync_cube();
    }
    if let Some(slot) = next.get_mut(ABSOLUTE_POS) {
        *slot = body.after(time, acceleration);
    }
}

fn spiral(count: u16) -> Vec<Body> {
    Vec::from_iter((0..count).map(|index| {
        let (sin, cos) = f32::from(index).sin_cos();
        let radius = 0.5 + f32::from(index) / f32::from(count);
        let position = Vector(cos, sin, 0.1 * sin * cos) * radius;
        Body { position, mass: 1.0 / f32::from(count), velocity: Vector(-sin, cos, 0.0) * 0.5 }
    }))
}

fn main() -> cubecl::Result<()> {
    let (mut expected, time, steps) = (spiral(100), 0.05, 6);
    let client = cubecl::default_client()?;
    let (mut even, mut odd) = (client.upload(&expected)?, client.empty(expected.len())?);
    let grid = Grid::linear(even.len()).with_units_per_cube(64);
    let two_steps = client.record(|client| {
        step::launch(client, grid, &even, time, &mut odd)?;
        step::launch(client, grid, &odd, time, &mut even)
    })?;
    for _ in 0..steps / 2 {
        two_steps.replay()?;
    }
    let bodies = client.download(&even)?;

    for _ in 0..steps {
        let moved = expected.iter().map(|body| body.after(time, body.acceleration(&expected)));
        expected = moved.collect();
    }
    for (body, expected) in bodies.iter().zip(&expected) {
        let error = (body.position - expected.position).length_squared().sqrt();
        assert!(error < 1e-5, "{body:?} is not {expected:?}");
    }
    println!("The first body is at {:?}, on {}", bodies[0].position, client.info());
    Ok(())
}
