//! Lines, at every width.

use cubecl::BufferElement;
use cubecl::prelude::*;

use crate::harness::{cubes, one, output};
use common::each_device;

#[cube]
fn mixture<N: Numeric>(x: Line<N>) -> Line<N> {
    let (two, mut y) = (N::from_int(2), x);
    y[x.size() - 1] = N::from_int(9);
    let picked = select_many(x.less_than(y), y * two, x + N::ONE);
    (picked - x.min(y)).max(Line::new(N::ZERO)) / two + x.dot(Line::splat(N::ONE, x.size())) % two
}

#[cube(launch)]
fn mix<N: Numeric>(input: &Array<Line<N>>, output: &mut Array<Line<N>>) {
    if ABSOLUTE_POS < input.len() {
        output[ABSOLUTE_POS] = mixture(input[ABSOLUTE_POS]);
    }
}

fn check_mixture<N: Numeric + BufferElement>(widths: &[usize]) {
    each_device(|client| {
        for &width in widths {
            let values = Vec::from_iter((0..width as i64 * 3).map(|i| N::from_int(i * 5 % 8)));
            let input = client.upload(&values)?;
            let actual = output(client, values.len(), |out| {
                mix::launch(client, Grid::linear(3), input.lines(width), out.lines_mut(width))
            })?;
            let lines =
                values.chunks(width).map(|lanes| mixture(Line::from_fn(width, |i| lanes[i])));
            let expected = Vec::from_iter(lines.flat_map(|line| (0..width).map(move |i| line[i])));
            assert_eq!(actual, expected, "width {width}");
        }
        Ok(())
    });
}

#[test]
fn every_width_gives_what_the_host_gives() {
    check_mixture::<f32>(&Vec::from_iter(1..=16));
}

#[test]
fn every_type_gives_what_the_host_gives() {
    check_mixture::<f16>(&[1, 8]);
    check_mixture::<bf16>(&[3, 8]);
    check_mixture::<i32>(&[2]);
    check_mixture::<u32>(&[4]);
    check_mixture::<u8>(&[1, 16]);
    check_mixture::<i16>(&[6]);
}

#[cube(launch)]
fn column_sums(input: &[Line<f32>], output: &mut [Line<f32>]) {
    let mut plain = Line::new(0.0);
    let mut by_parity = [Line::new(0.0); 2];
    for (i, &line) in input.iter().enumerate() {
        plain += line;
        by_parity[i % 2] += 2.0 * line;
    }
    output[0] = plain + plain.size() as f32;
    output[1] = by_parity[1];
    output[2] = input.iter().sum();
    output[3] = Line::new(7.0);
}

#[test]
fn a_new_line_takes_the_width_of_what_is_added() {
    each_device(|client| {
        let input = client.upload(&[1.0f32, 2.0, 10.0, 20.0, 100.0, 200.0])?;
        let sums = output(client, 8, |out| {
            column_sums::launch(client, one(), input.lines(2), out.lines_mut(2))
        })?;
        assert_eq!(sums, [113.0, 224.0, 20.0, 40.0, 111.0, 222.0, 7.0, 7.0]);
        Ok(())
    });
}

#[cube(launch)]
fn lanes(input: &[Line<u32>], output: &mut [Line<u32>]) {
    let unit = UNIT_POS as usize;
    let mut shared = SharedMemory::<u32>::new_lined(4, input.line_size());
    let mut own = Array::<u32>::new_lined(2, input.line_size());
    own[unit % 2] = input[0];
    let mut line = own[unit % 2] << 1;
    line[unit] = line[3 - unit] + 100;
    shared[unit] = line;
    sync_cube();
    output[unit] = shared[3 - unit].reinterpret::<u16>().reinterpret();
    output[unit][unit] += shared[0][unit] * 1000;
}

#[test]
fn lanes_take_run_time_indices_anywhere() {
    each_device(|client| {
        let input = client.upload(&[1u32, 2, 3, 4])?;
        let actual = output(client, 16, |out| {
            lanes::launch(client, cubes(1, 4), input.lines(4), out.lines_mut(4))
        })?;
        let expected =
            [[108_002, 4, 6, 102], [2, 4004, 104, 8], [2, 106, 6006, 8], [108, 4, 6, 8008]];
        assert_eq!(actual, expected.concat());
        Ok(())
    });
}

#[cube]
trait Accumulate<E: Numeric> {
    type Accumulator: CubeType;

    fn accumulate(acc: &mut Self::Accumulator, value: Line<E>, index: u32);
}

struct ArgMax;

#[cube]
impl<E: Numeric> Accumulate<E> for ArgMax {
    type Accumulator = (Line<E>, Line<u32>);

    fn accumulate(acc: &mut Self::Accumulator, value: Line<E>, index: u32) {
        if comptime!(value.size() == 1) {
            if value[0] > acc.0[0] {
                *acc = (value, Line::new(index));
            }
        } else {
            let wins = value.greater_than(acc.0);
            *acc = (select_many(wins, value, acc.0), select_many(wins, Line::new(index), acc.1));
        }
    }
}

#[cube(launch)]
fn argmax<E: Numeric, A: Accumulate<E, Accumulator = (Line<E>, Line<u32>)>>(
    input: &[Line<E>],
    output: &mut [Line<u32>],
) {
    let mut acc = (Line::splat(E::min_value(), input.line_size()), Line::new(0));
    for (index, &value) in input.iter().enumerate() {
        A::accumulate(&mut acc, value, index as u32);
    }
    output[0] = acc.1;
}

#[test]
fn a_trait_method_branches_on_the_width() {
    each_device(|client| {
        let input = client.upload(&[-5i32, 2, -1, 0, -3, 9])?;
        for (width, expected) in [(1, &[5][..]), (2, &[1, 2])] {
            let actual = output(client, width, |out| {
                argmax::launch::<i32, ArgMax>(
                    client,
                    one(),
                    input.lines(width),
                    out.lines_mut(width),
                )
            })?;
            assert_eq!(actual, expected);
        }
        Ok(())
    });
}

#[cube(launch)]
fn directions<F: Float>(input: &[Line<F>], output: &mut [Line<F>]) {
    output[0] = input[0].normalize();
    output[1] = Line::new(input[0].magnitude());
}

#[test]
fn a_line_has_a_magnitude_and_a_direction() {
    let lanes = [1.0_f32, -2.0, 2.0, 4.0];
    assert_eq!(Line::from_fn(4, |index| lanes[index]).magnitude(), 5.0);
    each_device(|client| {
        let input = client.upload(&lanes)?;
        let actual = output(client, 8, |out| {
            directions::launch::<f32>(client, one(), input.lines(4), out.lines_mut(4))
        })?;
        assert_eq!(actual, [0.2, -0.4, 0.4, 0.8, 5.0, 5.0, 5.0, 5.0]);
        Ok(())
    });
}
