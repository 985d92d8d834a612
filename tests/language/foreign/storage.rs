//! Other crates' types in buffers, arrays, structs, arguments and messages.

use cubecl::bytemuck::{Pod, Zeroable};
use cubecl::prelude::*;
use glam::*;
use num_complex::Complex32;

use crate::harness::{cubes, one, output};
use common::each_device;

#[cube]
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
struct Particle {
    spin: Quat,
    position: Vec3A,
    frame: Mat2,
    cell: IVec2,
    phase: Complex32,
}

#[cube(launch)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Step {
    motion: Affine3A,
    axes: BVec3A,
    turn: Complex32,
}

#[cube]
fn advance(particle: Particle, step: Step, shift: &IVec2) -> Particle {
    if particle == Particle::default() {
        return Particle { cell: *shift, ..Particle::default() };
    }
    let moved = step.motion.transform_point3a(particle.position);
    Particle {
        spin: particle.spin.conjugate(),
        position: Vec3A::select(step.axes, moved, particle.position),
        frame: particle.frame.transpose(),
        cell: particle.cell + shift,
        phase: particle.phase * step.turn,
    }
}

#[cube(launch)]
fn reverse(input: &[Particle], step: Step, shift: &IVec2, output: &mut [Particle]) {
    let (unit, mut shared) = (UNIT_POS as usize, SharedMemory::<Particle>::new(8));
    shared[unit] = input[unit];
    sync_cube();
    let mut local = Array::<Particle>::new(2);
    local[unit % 2] = shared[7 - unit];
    output[unit] = advance(local[unit % 2], step, shift);
}

#[test]
fn they_are_fields_of_structs_in_every_memory_and_in_arguments() {
    let mut particles = Vec::from_iter((0..8).map(|index| {
        let x = index as f32;
        Particle {
            spin: quat(x, 1.0, 2.0, 3.0),
            position: vec3a(4.0, x, 5.0),
            frame: mat2(vec2(6.0, x), vec2(7.0, 8.0)),
            cell: ivec2(index, -9),
            phase: Complex32::new(x, 10.0),
        }
    }));
    particles[3] = Particle::default();
    let motion = Affine3A::from_cols_array(&std::array::from_fn(|index| index as f32));
    let step = Step { motion, axes: bvec3a(true, false, true), turn: Complex32::new(2.0, -1.0) };
    let shift = ivec2(100, 200);
    let expected = Vec::from_iter(particles.iter().rev().map(|&it| advance(it, step, &shift)));
    each_device(|client| {
        let input = client.upload(&particles)?;
        let actual = output(client, 8, |out| {
            reverse::launch(client, cubes(1, 8), &input, step, &shift, out)
        })?;
        assert_eq!(actual, expected);
        Ok(())
    });
}

#[cube(launch)]
fn transform(frames: &[Mat3A], #[comptime] cell: UVec3, points: &mut [Vec3]) {
    let point = &mut points[ABSOLUTE_POS];
    *point = frames[ABSOLUTE_POS] * *point;
    point.y += comptime!(cell.element_sum()) as f32 + cell.z as f32;
}

#[test]
fn padded_and_packed_types_keep_their_strides_and_comptime_vectors_their_values() {
    let frame =
        |start: usize| Mat3A::from_cols_array(&std::array::from_fn(|at| (start + at) as f32));
    let (frames, points) = ([0, 10, 20].map(frame), [Vec3::X, vec3(1.0, 2.0, 3.0), Vec3::NEG_Z]);
    each_device(|client| {
        for (cell, lift) in [(uvec3(1, 2, 3), 9.0), (uvec3(3, 2, 1), 7.0)] {
            let mut moved = client.upload(&points)?;
            transform::launch(client, cubes(1, 3), &client.upload(&frames)?, cell, &mut moved)?;
            let expected = [0, 1, 2].map(|at| frames[at] * points[at] + Vec3::Y * lift);
            assert_eq!(client.download(&moved)?, expected);
        }
        Ok(())
    });
}

#[cube(launch)]
fn complain(matrix: Mat2, spin: Quat, phase: Complex32, cell: IVec3) {
    panic!("{matrix:?} {spin:?} {phase:?} {cell:?}");
}

#[cube(launch)]
fn column(matrix: Mat3, index: usize, divisor: IVec2, output: &mut [IVec2]) {
    output[0] = matrix.col(index).truncate().as_ivec2() / divisor;
}

#[test]
fn messages_show_them_as_the_host_does() {
    let (matrix, spin, phase, cell) = (Mat2::IDENTITY, Quat::IDENTITY, Complex32::I, IVec3::NEG_Y);
    each_device(|client| {
        complain::launch(client, one(), matrix, spin, phase, cell).unwrap();
        let message = client.sync().unwrap_err().to_string();
        assert!(message.contains(&format!("{matrix:?} {spin:?} {phase:?} {cell:?}")), "{message}");
    });
}

#[test]
fn what_panics_on_the_host_panics_in_a_kernel() {
    each_device(|client| {
        for (index, divisor, cause) in [(3, IVec2::ONE, "out of bounds"), (0, IVec2::X, "by zero")]
        {
            let outcome = output(client, 1, |out| {
                column::launch(client, one(), Mat3::IDENTITY, index, divisor, out)
            });
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains(cause) && message.contains("storage.rs"), "{message}");
        }
    });
}

/// A user's impls for glam's types stand beside the built-in ones.
#[cube]
struct Twice;

#[cube]
impl std::ops::Mul<Twice> for Vec2 {
    type Output = Vec2;

    fn mul(self, _: Twice) -> Vec2 {
        self * 2.0
    }
}

#[cube]
impl From<Twice> for Vec2 {
    fn from(_: Twice) -> Vec2 {
        Vec2::splat(2.0)
    }
}

/// glam has `cross` only for three lanes.
#[cube]
trait Cross {
    fn cross(self, other: Self) -> f32;
}

#[cube]
impl Cross for Vec2 {
    fn cross(self, other: Self) -> f32 {
        self.perp_dot(other) + 1.0
    }
}

agree! {
    own_impls, |x: f32| { let a = Vec2::from_slice(x); }
    Bits [a * Twice, a.cross(Twice.into())]
}
