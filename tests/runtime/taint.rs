//! What descends from a panic never downloads as `Ok`, and the rest does.

use cubecl::prelude::*;
use cubecl::{Recording, Result};
use cubecl_std::testing::Rng;

use crate::kernels::{add, added, fill, filled, gather, increment, looked_up};
use crate::transfers::block_on;
use crate::{assert_error, everywhere};

const PANIC: &[&str] = &["`gather` panicked"];

/// A buffer of `len` elements whose panic the stream has heard.
fn spoiled(client: &ComputeClient, len: usize) -> Result<Buffer<u32>> {
    let (input, indices) = (client.upload(&[1])?, client.upload(&vec![7; len])?);
    let mut output = client.zeros(len)?;
    gather::launch(client, Grid::linear(len), &input, &indices, &mut output)?;
    assert_error(client.sync(), PANIC);
    Ok(output)
}

#[cube(launch)]
fn fill_except<T: Int>(output: &mut [T], skipped: usize) {
    if ABSOLUTE_POS < output.len() && ABSOLUTE_POS != skipped {
        output[ABSOLUTE_POS] = T::cast_from(ABSOLUTE_POS * 37);
    }
}

#[cube(launch)]
fn narrow(input: &[u32], output: &mut [u8]) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS] as u8;
    }
}

#[test]
fn the_next_kernel_does_not_launder_a_panic() {
    everywhere(|client| {
        let mut faulty = spoiled(client, 2)?;
        let derived = added(client, &added(client, &faulty, 1)?, 1)?;
        increment::launch(client, Grid::linear(2), &mut faulty)?;
        for _ in 0..2 {
            assert_error(client.download(&derived), PANIC);
            assert_error(client.download(&faulty), PANIC);
        }
        assert_eq!(client.download(&filled(client, 2, 5)?)?, [5, 5]);
        Ok(())
    });
}

#[test]
fn only_what_a_transfer_replaces_is_sound_again() {
    everywhere(|client| {
        let mut buffer = spoiled(client, 3)?;
        client.write(buffer.slice_mut(..1), &[4])?;
        assert_error(client.download(&buffer), PANIC);
        assert_eq!(client.download(buffer.slice(..1))?, [4]);
        client.copy(&client.upload(&[6])?, buffer.slice_mut(2..))?;
        assert_error(client.download(&buffer), PANIC);
        client.clear(buffer.slice_mut(1..2))?;
        assert_eq!(client.download(&buffer)?, [4, 0, 6]);
        Ok(())
    });
}

#[test]
fn a_kernel_that_skips_an_element_leaves_it_spoiled() {
    everywhere(|client| {
        let len = 3000;
        let mut words = spoiled(client, len)?;
        fill_except::launch::<u32>(client, Grid::linear(len), &mut words, 1234)?;
        assert_error(client.download(&words), PANIC);
        assert_eq!(client.download(words.slice(..2))?, [0, 37]);
        fill_except::launch::<u32>(client, Grid::linear(len), &mut words, 0)?;
        assert_eq!(client.download(&words)?[1234], 1234 * 37);

        // A byte often equals any pattern by chance.
        let mut bytes = client.zeros::<u8>(len)?;
        narrow::launch(client, Grid::linear(len), &spoiled(client, len)?, &mut bytes)?;
        assert_error(client.sync(), PANIC);
        fill_except::launch::<u8>(client, Grid::linear(len), &mut bytes, 5)?;
        assert_error(client.download(&bytes), PANIC);
        assert_eq!(client.download(bytes.slice(6..))?.len(), len - 6);
        fill_except::launch::<u8>(client, Grid::linear(len), &mut bytes, len)?;
        let expected = Vec::from_iter((0..len).map(|index| (index * 37) as u8));
        assert_eq!(client.download(&bytes)?, expected);
        Ok(())
    });
}

#[test]
fn a_panic_is_not_lost_in_a_cycle_of_streams() {
    everywhere(|a| {
        let (b, c) = (a.new_stream()?, a.new_stream()?);
        let early = filled(&c, 1, 1)?;
        let _read_by_a = added(a, &early, 1)?;
        let last = added(&c, &added(&b, &looked_up(a, 3)?, 1)?, 1)?;
        assert_error(a.sync(), PANIC);
        for stream in [&c, &c, &b, a] {
            assert_error(stream.download(&last), PANIC);
        }
        assert_eq!(c.download(&early)?, [1]);
        Ok(())
    });
}

#[test]
fn many_streams_add_into_one_total() {
    everywhere(|client| {
        let streams = (0..16).map(|_| client.new_stream()).collect::<Result<Vec<_>>>()?;
        let (mut total, mut random) = (client.zeros::<u32>(1)?, Rng::new(3));
        for _ in 0..500 {
            increment::launch(&streams[random.below(16)], Grid::linear(1), &mut total)?;
        }
        assert_eq!(client.download(&total)?, [500]);
        Ok(())
    });
}

const LEN: usize = 8;

/// A buffer, and what the model knows of it.
struct Slot {
    buffer: TensorHandle,
    /// `None` for an element that descends from a panic.
    values: [Option<u32>; LEN],
    /// Whether the runtime may distrust it: it keeps ranges, and one panic for each stream.
    is_doubtful: bool,
}

/// Random work by one thread on buffers of its own.
struct Model<'a> {
    streams: &'a [ComputeClient],
    /// Whether each stream may have a panic that it has not reported.
    is_faulty: Vec<bool>,
    /// Whether other threads panic on the same streams.
    is_shared: bool,
    slots: Vec<Slot>,
    /// On stream 0: adds 1 to slot 0, and puts that plus 2 into slot 1.
    recording: Recording,
    random: Rng,
    /// How many downloads succeeded, and how many failed as they had to.
    seen: [usize; 2],
}

impl<'a> Model<'a> {
    fn new(streams: &'a [ComputeClient], seed: u64, is_shared: bool) -> Result<Self> {
        let slot = |_| {
            let buffer = TensorHandle::zeros(&streams[0], DType::U32, &[LEN])?;
            Ok(Slot { buffer, values: [Some(0); LEN], is_doubtful: false })
        };
        let slots = (0..5).map(slot).collect::<Result<Vec<_>>>()?;
        let (mut first, mut second) = (slots[0].buffer.clone(), slots[1].buffer.clone());
        let recording = streams[0].record(|client| {
            increment::launch(client, Grid::linear(LEN), &mut first)?;
            add::launch(client, Grid::linear(LEN), &first, &mut second, 2)
        })?;
        let (is_faulty, random) = (vec![false; streams.len()], Rng::new(seed));
        Ok(Self { streams, is_faulty, is_shared, slots, recording, random, seen: [0; 2] })
    }

    fn step(&mut self, value: u32) -> Result<()> {
        let Self { slots, random, is_faulty, .. } = self;
        let (on, to) = (random.below(is_faulty.len()), random.below(slots.len()));
        let (stream, from) = (&self.streams[on], (to + 1 + random.below(4)) % slots.len());
        let start = random.below(2) * random.below(LEN);
        let part = start..LEN - random.below(2) * random.below(LEN - start);
        let source = slots[from].buffer.slice(0, part.clone())?;
        let mut target = slots[to].buffer.slice(0, part.clone())?;
        let (read, grid) = (slots[from].values, Grid::linear(part.len()));
        let (is_whole, mut doubt) = (part.len() == LEN, slots[to].is_doubtful);
        let (doubts_source, old) = (slots[from].is_doubtful, slots[to].values);
        let new: &dyn Fn(usize) -> Option<u32> = match random.below(24) {
            0 => {
                let (input, indices) = (stream.upload(&[1])?, stream.upload(&[9; LEN])?);
                gather::launch(stream, grid, &input, &indices, &mut target)?;
                (is_faulty[on], doubt) = (true, true);
                &|_| None
            }
            1..=4 => {
                stream.write(target.as_slice_mut()?, &vec![value; part.len()])?;
                doubt &= !is_whole;
                &|_| Some(value)
            }
            5..=7 => {
                fill::launch(stream, grid, &mut target, value)?;
                doubt = is_faulty[on] || doubt && (!is_whole || is_faulty.contains(&true));
                &|_| Some(value)
            }
            8..=10 => {
                add::launch(stream, grid, &source, &mut target, 3)?;
                doubt |= is_faulty[on] || doubts_source;
                &|at| Some(read[at]? + 3)
            }
            11 | 12 => {
                increment::launch(stream, grid, &mut target)?;
                doubt |= is_faulty[on];
                &|at| Some(old[at]? + 1)
            }
            13 | 14 => {
                if stream.copy(source.as_slice::<u32>()?, target.as_slice_mut()?).is_err() {
                    assert!(doubts_source || self.is_shared);
                    return Ok(());
                }
                doubt = doubts_source || doubt && !is_whole;
                &|at| read[at]
            }
            15 => {
                self.recording.replay()?;
                slots[0].is_doubtful |= is_faulty[0];
                slots[1].is_doubtful |= slots[0].is_doubtful;
                slots[0].values = slots[0].values.map(|value| Some(value? + 1));
                slots[1].values = slots[0].values.map(|value| Some(value? + 2));
                return Ok(());
            }
            16 | 17 => {
                let _ = stream.sync();
                is_faulty[on] = false;
                return Ok(());
            }
            _ => return self.check(on, to, part),
        };
        part.for_each(|at| slots[to].values[at] = new(at));
        slots[to].is_doubtful = doubt;
        Ok(())
    }

    fn check(&mut self, on: usize, slot: usize, part: std::ops::Range<usize>) -> Result<()> {
        let (stream, Slot { buffer, values, is_doubtful }) = (&self.streams[on], &self.slots[slot]);
        let expected: Option<Vec<u32>> = values[part.clone()].iter().copied().collect();
        let buffer = buffer.slice(0, part)?;
        // The first download may report another buffer's panic.
        for is_second in [false, true] {
            let found = match self.random.below(2) {
                0 => stream.download(buffer.as_slice::<u32>()?),
                _ => block_on(stream.download_async(buffer.as_slice::<u32>()?)),
            };
            if let Ok(found) = found {
                assert_eq!(Some(found), expected);
                self.seen[0] += 1;
            } else {
                assert_error(found, PANIC);
                assert!(*is_doubtful || self.is_shared || !is_second, "a sound buffer failed");
                self.seen[1] += usize::from(expected.is_none());
            }
        }
        self.is_faulty[on] = false;
        Ok(())
    }
}

fn run_model(client: &ComputeClient, seeds: &[u64]) -> Result<()> {
    let streams = (0..4).map(|_| client.new_stream()).collect::<Result<Vec<_>>>()?;
    let run = |seed| -> Result<()> {
        let mut model = Model::new(&streams, seed, seeds.len() > 1)?;
        (0..700).try_for_each(|step| model.step(step))?;
        assert!(model.seen.iter().all(|&count| count > 5), "seed {seed}: {:?}", model.seen);
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(seeds.iter().map(|&seed| scope.spawn(move || run(seed))));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    streams.iter().for_each(|stream| drop(stream.sync()));
    Ok(())
}

#[test]
fn random_work_with_panics_matches_a_model() {
    everywhere(|client| (0..4).try_for_each(|seed| run_model(client, &[seed])));
}

#[test]
fn random_work_with_panics_on_several_threads_matches_a_model() {
    everywhere(|client| run_model(client, &[10, 11, 12]));
}
