//! What a launch can pass, and what it refuses.

use bytemuck::{Pod, Zeroable};
use cubecl::prelude::*;
use cubecl::{Argument, Error};

use crate::harness::{cubes, one, output};
use common::each_device;

#[cube(launch)]
fn gather<F: Float>(input: &Tensor<F>, output: &mut Tensor<F>) {
    if ABSOLUTE_POS >= output.len() {
        terminate!();
    }
    let mut offset = 0;
    for axis in 0..input.rank() {
        offset += (ABSOLUTE_POS / output.stride(axis)) % output.shape(axis) * input.stride(axis);
    }
    output[ABSOLUTE_POS] = input[offset];
}

#[test]
fn tensors_give_their_shapes_and_strides() {
    each_device(|client| {
        let whole =
            TensorHandle::upload(client, &Vec::from_iter((0..24).map(|i| i as f32)), &[2, 3, 4])?;
        let input = whole.slice(2, 1..3)?.permute(&[2, 0, 1])?;
        let mut output = TensorHandle::zeros(client, DType::F32, input.shape())?;
        gather::launch::<f32>(client, Grid::linear(12), &input, &mut output)?;
        let expected = [1, 5, 9, 13, 17, 21, 2, 6, 10, 14, 18, 22].map(|i| i as f32);
        assert_eq!(client.download(output.as_slice::<f32>()?)?, expected);
        Ok(())
    });
}

#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    tag: Tag,
    mass: f32,
}

#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Tag {
    age: i16,
    flags: [u8; 2],
}

#[cube]
fn advance(particle: &mut Particle, axis: usize) {
    particle.position[axis] += particle.mass;
    particle.tag = Tag { age: particle.tag.age - 1, flags: [particle.tag.flags[1], axis as u8] };
}

#[cube(launch)]
fn step(particles: &mut [Particle], points: &[[u32; 2]]) {
    let unit = UNIT_POS as usize;
    let mut shared = SharedMemory::<Option<Particle>>::new(3);
    shared[unit] = Some(particles[unit]);
    sync_storage();
    particles[unit] = shared[2 - unit].unwrap();
    advance(&mut particles[unit], points[unit][1] as usize);
}

#[test]
fn structs_are_laid_out_as_on_the_host() {
    each_device(|client| {
        let particle = |i: u8| Particle {
            position: [1.0, 2.0, f32::from(i)],
            tag: Tag { age: -i16::from(i), flags: [7, i] },
            mass: 0.5,
        };
        let (mut particles, points) = (
            client.upload(&[0, 1, 2].map(particle))?,
            client.upload(&[[9u32, 2], [9, 0], [9, 1]])?,
        );
        step::launch(client, cubes(1, 3), &mut particles, &points)?;
        let mut expected = [2, 1, 0].map(particle);
        expected.iter_mut().zip([2, 0, 1]).for_each(|(particle, axis)| advance(particle, axis));
        assert_eq!(client.download(&particles)?, expected);
        Ok(())
    });
}

#[cube(launch)]
#[derive(Clone, Copy)]
enum Bias {
    None,
    Constant(f32),
}

#[cube(launch)]
#[derive(Clone, Copy)]
struct Settings {
    negate: bool,
    offset: usize,
    bias: Bias,
    #[comptime]
    repeats: u32,
}

#[cube(launch)]
struct Operands<'a, F: Float> {
    input: &'a [F],
    scale: Option<&'a [F]>,
    output: &'a mut [F],
    settings: Settings,
}

#[cube(launch)]
fn affine<F: Float>(operands: Operands<'_, F>, (small, [tiny]): (i8, [u16; 1])) {
    let Operands { input, scale, output, settings } = operands;
    let mut x = input[settings.offset] * scale.map_or(F::ONE, |scale| scale[0]);
    #[unroll]
    for _ in 0..settings.repeats {
        if let Bias::Constant(bias) = settings.bias {
            x += F::cast_from(bias);
        }
    }
    output[0] = select(settings.negate, -x, x) + F::cast_from(small) * F::cast_from(tiny);
}

#[test]
fn structs_enums_and_options_are_arguments() {
    each_device(|client| {
        let input = client.upload(&[1.0f32, 2.0, 3.0])?;
        let run = |scale, settings| {
            output(client, 2, |out| {
                let operands = OperandsLaunch {
                    input: input.slice(1..),
                    scale,
                    output: out.slice_mut(1..),
                    settings,
                };
                affine::launch::<f32>(client, one(), operands, (-1, [100]))
            })
        };
        let settings = Settings { negate: false, offset: 0, bias: Bias::None, repeats: 2 };
        assert_eq!(run(None, settings)?, [0.0, -98.0]);
        let settings = Settings { negate: true, offset: 1, bias: Bias::Constant(0.25), ..settings };
        assert_eq!(run(Some(input.slice(2..)), settings)?, [0.0, -109.5]);
        Ok(())
    });
}

#[cube]
trait Activation: 'static {
    fn apply<F: Float>(&self, x: Line<F>) -> Line<F>;
}

#[cube(operation(Square: Activation))]
fn square<N: Numeric>(x: Line<N>) -> Line<N> {
    x * x
}

#[cube(launch)]
struct Leaky {
    slope: f32,
}

#[cube]
impl Activation for Leaky {
    fn apply<F: Float>(&self, x: Line<F>) -> Line<F> {
        x.max(x * self.slope)
    }
}

#[cube(launch)]
fn activate<F: Float, A: Activation>(
    values: &mut [Line<F>],
    activation: A,
    #[define(F)] dtype: DType,
) {
    values[ABSOLUTE_POS] = activation.apply(values[ABSOLUTE_POS]);
}

/// As a library would offer it.
fn activated<A: Activation>(
    client: &ComputeClient,
    activation: impl Argument<A>,
) -> cubecl::Result<Vec<f32>> {
    let mut values = client.upload(&[-4.0f32, 3.0])?;
    activate::launch::<A>(client, one(), values.lines_mut(2), activation, DType::F32)?;
    client.download(&values)
}

#[test]
fn an_operation_is_handed_to_a_generic_kernel() {
    each_device(|client| {
        assert_eq!(activated::<Square>(client, Square)?, [16.0, 9.0]);
        assert_eq!(activated::<Leaky>(client, Leaky { slope: 0.5 })?, [-2.0, 3.0]);
        Ok(())
    });
}

#[cube(launch)]
fn copy(input: &[Line<u32>], output: &mut [Line<u32>], #[comptime] staged: usize) {
    let mut stage = SharedMemory::<u32>::new_lined(staged, input.line_size());
    let slot = UNIT_POS as usize % staged;
    if ABSOLUTE_POS < input.len() {
        stage[slot] = input[ABSOLUTE_POS];
        output[ABSOLUTE_POS] = stage[slot];
    }
}

#[test]
fn bad_launches_are_errors_and_the_client_goes_on() {
    each_device(|client| {
        let (input, mut out) = (client.upload(&[1u32, 2, 3, 4, 5, 6])?, client.zeros::<u32>(6)?);
        let limits = client.info().limits.clone();
        let mut error = |grid, input, width, staged| {
            copy::launch(client, grid, input, out.lines_mut(width), staged).unwrap_err().to_string()
        };
        let mentions = |text: String, parts: &[&dyn ToString]| {
            assert!(parts.iter().all(|part| text.contains(&part.to_string())), "{text}");
        };
        mentions(error(one(), input.lines(4), 2, 1), &[&"input", &6, &4]);
        mentions(error(one(), input.slice(1..5).lines(2), 2, 1), &[&"input", &1, &2]);
        mentions(error(one(), input.slice(2..9).lines(1), 1, 1), &[&"input", &9, &6]);
        mentions(error(one(), input.lines(17), 1, 1), &[&17, &16]);
        mentions(error(one(), input.lines(1), 1, 1 << 20), &[&(4 << 20), &limits.max_shared_bytes]);
        mentions(error(cubes(1, 5000), input.lines(1), 1, 1), &[&5000, &limits.max_units_per_cube]);
        if let Some(height) = limits.max_cube_count[1].checked_add(1) {
            let tall = Grid::new(CubeCount::new_2d(1, height), CubeDim::new_1d(1));
            mentions(error(tall, input.lines(1), 1, 1), &[&height, &(height - 1)]);
        }
        assert!(matches!(client.zeros::<u32>(usize::MAX / 8), Err(Error::OutOfMemory { .. })));

        copy::launch(client, Grid::linear(0), input.lines(2), out.lines_mut(2), 256)?;
        assert_eq!(client.download(&out)?, [0; 6]);
        let (nothing, mut nowhere) = (client.upload::<u32>(&[])?, client.zeros::<u32>(0)?);
        copy::launch(client, Grid::linear(1), nothing.lines(2), nowhere.lines_mut(2), 256)?;
        assert_eq!(client.download(&nowhere)?, []);
        // SAFETY: both buffers have three lines, and the kernel stays below that.
        unsafe {
            copy::launch_unchecked(client, Grid::linear(3), input.lines(2), out.lines_mut(2), 256)?
        };
        assert_eq!(client.download(&out)?, [1, 2, 3, 4, 5, 6]);
        Ok(())
    });
}

#[cube]
fn corner<T: CubeType + Copy>(tensor: &Tensor<T>, row: usize, column: usize) -> T {
    tensor[[row, column]]
}

#[cube(launch)]
fn by_axes(input: &Tensor<u32>, lines: &Tensor<Line<u32>>, output: &mut Tensor<u32>) {
    let (row, column) = (ABSOLUTE_POS / output.shape(1), ABSOLUTE_POS % output.shape(1));
    output[[row, column]] = corner(input, row, column);
    output[[row, column]] += 100 * lines[[column, row]][0] + input[..1][0];
}

#[test]
fn coordinates_index_a_tensor() {
    let numbers = Vec::from_iter(0..12u32);
    assert_eq!(corner(&Tensor::from_parts(numbers.clone(), &[4, 3], &[1, 4]), 1, 2), 9);
    let pairs = Tensor::from_parts(vec![Line::from([0, 1]), Line::from([2, 3])], &[2, 2], &[2, 1]);
    assert_eq!(corner(&pairs, 1, 1), Line::from([2, 3]));
    each_device(|client| {
        let matrix = TensorHandle::upload(client, &numbers, &[3, 4])?;
        let (input, mut output) =
            (matrix.transpose(0, 1)?, TensorHandle::zeros(client, DType::U32, &[4, 3])?);
        by_axes::launch(client, cubes(1, 12), &input, matrix.lines(2), &mut output)?;
        let expected = [0, 404, 808, 1, 405, 809, 202, 606, 1010, 203, 607, 1011];
        assert_eq!(client.download(output.as_slice::<u32>()?)?, expected);

        // Column 2 is inside the storage, but not inside the view.
        by_axes::launch(client, cubes(1, 3), &matrix.slice(1, ..2)?, matrix.lines(2), &mut output)?;
        let panic = client.sync().unwrap_err().to_string();
        assert!(panic.contains("axis 1 has 2 elements but the index is 2"), "{panic}");

        by_axes::launch(client, one(), &matrix, input.lines(2), &mut output)?;
        assert!(client.sync().unwrap_err().to_string().contains("last axis has stride 1"));

        let flat = matrix.reshape(&[12])?;
        let refusal = by_axes::launch(client, one(), &flat, matrix.lines(2), &mut output);
        assert!(refusal.unwrap_err().to_string().contains("rank 1 is indexed along 2 axes"));
        Ok(())
    });
}

#[cube(launch)]
struct Weights {
    inside: u32,
    outside: u32,
}

#[cube(launch)]
fn weigh(values: &[f32], range: core::ops::Range<f32>, weights: &Weights, total: &Atomic<u32>) {
    let is_inside = range.contains(&values[ABSOLUTE_POS]);
    total.fetch_add(if is_inside { weights.inside } else { weights.outside });
}

#[test]
fn ranges_references_and_lone_atomics_are_arguments() {
    each_device(|client| {
        let values = TensorHandle::upload(client, &[0.5f32, 1.0, 1.5, 2.0], &[2, 2])?;
        let (weights, mut totals) = (Weights { inside: 10, outside: 1 }, client.zeros::<u32>(2)?);
        weigh::launch(client, cubes(1, 4), &values, 1.0..2.0, &weights, totals.slice_mut(1..))?;
        assert_eq!(client.download(&totals)?, [0, 22]);

        let two = weigh::launch(client, one(), &values, 0.0..1.0, &weights, &mut totals);
        assert!(two.unwrap_err().to_string().contains("one atomic, and this buffer has 2"));
        for view in [values.transpose(0, 1)?, values.slice(1, ..1)?] {
            let gaps =
                weigh::launch(client, one(), &view, 0.0..1.0, &weights, totals.slice_mut(1..));
            assert!(gaps.unwrap_err().to_string().contains("is not contiguous"));
        }
        Ok(())
    });
}

#[cube(launch)]
struct Source<'a> {
    values: &'a [u32],
}

#[cube(launch)]
struct Sink<'a> {
    slots: &'a mut [u32],
}

#[cube(launch)]
fn through_references(source: &Source, sink: &mut Sink, #[comptime] name: &'static str) {
    sink.slots[0] = source.values[1] + comptime!(name.len() as u32);
}

#[test]
fn a_struct_that_holds_buffers_is_passed_by_reference() {
    each_device(|client| {
        let source = SourceLaunch { values: &client.upload(&[1u32, 20])? };
        let sums = output(client, 1, |slots| {
            through_references::launch(client, one(), &source, &mut SinkLaunch { slots }, "abc")
        })?;
        assert_eq!(sums, [23u32]);
        Ok(())
    });
}
