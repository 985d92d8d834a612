use std::sync::mpsc::sync_channel;

use cubecl::{Buffer, DType, Grid, Result, TensorHandle};
use cubecl_std::testing::Rng;

use crate::kernels::{add, added, fill, filled, increment, slow_copy};
use crate::{each_mock, everywhere};

#[test]
fn memory_that_another_stream_still_reads_is_not_overwritten() {
    everywhere(|first| {
        let second = first.new_stream()?;
        let rounds = if first.info().is_gpu { 20_000 } else { 1 };
        let (hand_over, receive) = sync_channel::<Buffer<u32>>(0);
        let (dropped, await_drop) = sync_channel(0);
        std::thread::scope(|scope| {
            let copier = scope.spawn(move || -> Result<()> {
                let mut copies = Vec::new();
                for ones in receive {
                    let mut copy = second.empty(64)?;
                    slow_copy::launch(
                        &second,
                        Grid::linear(64).with_units_per_cube(64),
                        &ones,
                        &mut copy,
                        rounds,
                        0,
                    )?;
                    drop(ones);
                    dropped.send(()).unwrap();
                    copies.push(copy);
                }
                copies.iter().try_for_each(|copy| {
                    second.download(copy).map(|copy| assert_eq!(copy, [1; 64]))
                })
            });
            let mut twos = Vec::new();
            for _ in 0..1000 {
                hand_over.send(filled(first, 64, 1)?).unwrap();
                await_drop.recv().unwrap();
                twos.push(filled(first, 64, 2)?);
            }
            drop(hand_over);
            first.sync()?;
            copier.join().unwrap()
        })
    });
}

#[test]
fn random_work_on_three_streams_matches_a_model() {
    everywhere(|client| {
        let streams = [client.clone(), client.new_stream()?, client.new_stream()?];
        let mut random = Rng::new(9);
        let mut slots = Vec::new();
        for _ in 0..4 {
            slots.push((client.zeros::<u32>(8)?, 0));
        }
        for step in 0..600 {
            let (stream, grid) = (&streams[random.below(3)], Grid::linear(8));
            slots.swap(0, random.below(4));
            slots.swap(1, 1 + random.below(3));
            let [(to, value), (from, source), ..] = &mut slots[..] else { unreachable!() };
            match random.below(8) {
                0 => fill::launch(stream, grid, to, step).map(|()| *value = step)?,
                1 => stream.write(to, &[step; 8]).map(|()| *value = step)?,
                2 => stream.copy(&*from, to).map(|()| *value = *source)?,
                3 => add::launch(stream, grid, &*from, to, 3).map(|()| *value = *source + 3)?,
                4 => increment::launch(stream, grid, to).map(|()| *value += 1)?,
                5 => (*to, *value) = (added(stream, from, 5)?, *source + 5),
                6 if step % 8 == 0 => stream.trim_memory()?,
                _ => assert_eq!(stream.download(to)?, [*value; 8], "step {step}"),
            }
        }
        Ok(())
    });
}

#[test]
fn readers_on_two_streams_do_not_wait_for_each_other() {
    each_mock(|mock, first| {
        let (second, weights) = (first.new_stream()?, first.upload(&[1; 4])?);
        first.sync()?;
        let recording = first.record(|client| added(client, &weights, 1).map(drop))?;
        recording.replay()?;
        assert_eq!(second.download(&added(&second, &weights, 2)?)?, [3; 4]);
        assert_eq!(mock.world().graph_replays, 0);
        Ok(())
    });
}

#[test]
fn threads_share_a_stream() {
    everywhere(|client| {
        let work = |thread: u32| -> Result<()> {
            let mut buffer = filled(client, 16, thread)?;
            for round in 1..=20 {
                buffer = added(client, &buffer, 1)?;
                assert_eq!(client.download(&buffer)?, [thread + round; 16]);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads =
                Vec::from_iter((0..4).map(|thread| scope.spawn(move || work(100 * thread))));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

#[test]
fn a_buffer_outlives_its_stream() {
    everywhere(|client| {
        let buffer = filled(&client.new_stream()?, 4, 9)?;
        assert_eq!(client.download(&buffer)?, [9; 4]);
        Ok(())
    });
}

#[test]
fn threads_with_streams_of_their_own_take_turns_at_one_buffer() {
    everywhere(|client| {
        let total = TensorHandle::zeros(client, DType::U32, &[1])?;
        let work = || {
            let (stream, mut total) = (client.new_stream()?, total.clone());
            let grid = Grid::linear(1).with_units_per_cube(1);
            (0..300).try_for_each(|_| increment::launch(&stream, grid, &mut total))
        };
        std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..6).map(|_| scope.spawn(work)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        assert_eq!(client.download(total.as_slice::<u32>()?)?, [1800]);
        Ok(())
    });
}
