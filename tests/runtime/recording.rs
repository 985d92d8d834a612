use cubecl::prelude::*;
use cubecl::{Counter, Reading};

use crate::kernels::{add, added, filled, gather, increment};
use crate::mock::{Mock, Style};
use crate::{assert_error, everywhere};

#[test]
fn a_recording_runs_only_when_replayed_and_sees_new_data() {
    everywhere(|client| {
        let (mut input, mut output) = (client.upload(&[1, 2, 3])?, client.zeros::<u32>(3)?);
        let mut bytes = client.upload(&[9u8; 5])?;
        let recording = client.record(|client| {
            // These are dropped here, and live on in the recording.
            let mut counter = client.zeros::<u32>(1)?;
            increment::launch(client, Grid::linear(1), &mut counter)?;
            let mut sums = added(client, &input, 10)?;
            client.copy(&counter, sums.slice_mut(..1))?;
            client.clear(bytes.slice_mut(1..3))?;
            add::launch(client, Grid::linear(3), &sums, &mut output, 100)
        })?;
        assert_eq!(client.download(&output)?, [0; 3]);
        let bystander = filled(client, 3, 7)?;
        recording.replay()?;
        assert_eq!(client.download(&output)?, [101, 112, 113]);

        let other = client.new_stream()?;
        other.write(&mut input, &[4, 5, 6])?;
        recording.replay()?;
        assert_eq!(other.download(&output)?, [101, 115, 116]);
        recording.replay()?;
        drop(recording);
        assert_eq!(client.download(&bystander)?, [7; 3]);
        assert_eq!(client.download(&bytes)?, [9, 0, 0, 9, 9]);
        Ok(())
    });
}

#[test]
fn a_back_end_with_graphs_replays_in_one_call() -> cubecl::Result<()> {
    let mock = Mock::new(Style::Cuda);
    let client = mock.client()?;
    let mut counter = client.zeros::<u32>(1)?;
    let recording = client.record(|client| {
        (0..50).try_for_each(|_| increment::launch(client, Grid::linear(1), &mut counter))
    })?;
    let calls = mock.world().calls;
    recording.replay()?;
    assert_eq!((recording.len(), mock.world().calls - calls), (50, 1));
    assert_eq!(client.download(&counter)?, [50]);
    Ok(())
}

#[test]
fn a_panic_in_a_replay_is_reported() {
    everywhere(|client| {
        let (input, mut indices) = (client.upload(&[10, 20])?, client.upload(&[1])?);
        let mut output = client.zeros(1)?;
        let recording = client.record(|client| {
            gather::launch(client, Grid::linear(1), &input, &indices, &mut output)
        })?;
        recording.replay()?;
        assert_eq!(client.download(&output)?, [20]);
        client.write(&mut indices, &[2])?;
        recording.replay()?;
        assert_error(client.sync(), &["`gather` panicked"]);
        assert_error(client.download(&output), &["`gather` panicked"]);
        assert_eq!(client.download(&indices)?, [2]);
        client.write(&mut indices, &[0])?;
        recording.replay()?;
        assert_eq!(client.download(&output)?, [10]);
        Ok(())
    });
}

#[test]
fn what_cannot_be_replayed_is_refused() {
    everywhere(|client| {
        let mut buffer = client.zeros::<u32>(1)?;
        assert_error(client.record(|client| client.sync()), &["cannot sync while recording"]);
        assert_error(
            client.record(|client| client.download(&buffer).map(drop)),
            &["cannot download"],
        );
        assert_error(client.record(|client| client.write(&mut buffer, &[1])), &["cannot write"]);
        assert_error(client.record(|client| client.record(|_| Ok(())).map(drop)), &["another"]);
        let (other, earlier) = (client.new_stream()?, client.record(|_| Ok(()))?);
        assert_error(client.record(|_| filled(&other, 1, 1).map(drop)), &["another stream"]);
        assert_error(client.record(|_| other.download(&buffer).map(drop)), &["cannot download"]);
        let on_thread = |lent: &ComputeClient| {
            let work = || filled(&lent.new_stream()?, 1, 1).map(drop);
            std::thread::scope(|scope| scope.spawn(work).join().unwrap())
        };
        assert_error(client.record(on_thread), &["another stream"]);
        assert_error(client.record(|_| earlier.replay()), &["cannot replay"]);

        // A client that was kept is an ordinary one afterwards.
        let mut kept = None;
        let empty = client.record(|client| {
            kept = Some(client.clone());
            Ok(())
        })?;
        increment::launch(&kept.unwrap(), Grid::linear(1), &mut buffer)?;
        empty.replay()?;
        assert_eq!((empty.is_empty(), client.download(&buffer)?), (true, vec![1]));
        Ok(())
    });
}

#[test]
fn any_client_of_the_stream_records() {
    everywhere(|outer| {
        let (mut replayed, mut once) = (outer.zeros::<u32>(1)?, outer.zeros::<u32>(1)?);
        let recording = outer.record(|lent| {
            increment::launch(outer, Grid::linear(1), &mut replayed)?;
            let on_thread = || increment::launch(lent, Grid::linear(1), &mut replayed);
            std::thread::scope(|scope| scope.spawn(on_thread).join().unwrap())?;
            lent.unrecorded(|| increment::launch(lent, Grid::linear(1), &mut once))
        })?;
        assert_eq!(outer.download(&replayed)?, [0]);
        (0..3).try_for_each(|_| recording.replay())?;
        assert_eq!([outer.download(&replayed)?, outer.download(&once)?], [[6], [1]]);
        Ok(())
    });
}

#[test]
fn what_a_recording_makes_is_made_anew_by_each_replay() {
    everywhere(|client| {
        let mut made = Vec::new();
        let recording = client.record(|client| {
            made = vec![client.zeros::<u32>(1)?, client.upload(&[5])?];
            made.iter_mut().try_for_each(|it| increment::launch(client, Grid::linear(1), it))
        })?;
        assert_error(client.download(&made[0]), &["call `replay` first"]);
        let too_early = added(client, &made[0], 1)?;
        // `cpu-check` has words of its own for this.
        assert!(client.sync().is_err());
        for _ in 0..2 {
            recording.replay()?;
            assert_eq!([client.download(&made[0])?, client.download(&made[1])?], [[1], [6]]);
        }
        assert!(client.download(&too_early).is_err());
        Ok(())
    });
}

#[test]
fn replays_from_two_threads_do_not_mix() {
    everywhere(|client| {
        let (mut count, mut next) = (client.zeros::<u32>(1)?, client.zeros::<u32>(1)?);
        let recording = client.record(|client| {
            add::launch(client, Grid::linear(1).with_units_per_cube(1), &count, &mut next, 1)?;
            client.copy(&next, &mut count)
        })?;
        let replay = || (0..1000).try_for_each(|_| recording.replay());
        std::thread::scope(|scope| {
            let other = scope.spawn(replay);
            replay().and(other.join().unwrap())
        })?;
        assert_eq!(client.download(&count)?, [2000]);
        Ok(())
    });
}

#[cube(launch)]
fn note(reading: Reading, output: &mut [u32]) {
    if ABSOLUTE_POS < 2 {
        output[ABSOLUTE_POS] = reading.words()[ABSOLUTE_POS];
    }
}

#[test]
fn each_replay_advances_a_counter() {
    everywhere(|client| {
        let (mut counter, mut output) = (Counter::new(u32::MAX.into()), client.zeros::<u32>(8)?);
        let mut kept = None;
        let recording = client.record(|client| {
            let mut clone = counter.clone();
            let [first, second] = [counter.advance(2), counter.advance(3)];
            kept = Some(second);
            let readings = [first, second, clone.advance(9), Counter::new(7).advance(1)];
            for (index, reading) in readings.into_iter().enumerate() {
                note::launch(client, Grid::linear(2), reading, output.slice_mut(2 * index..))?;
                filled(client, 1, 0)?;
            }
            Ok(())
        })?;
        recording.replay()?;
        assert_eq!(client.download(&output)?, [u32::MAX, 0, 1, 1, u32::MAX, 0, 7, 0]);
        assert_eq!(counter.advance(10).words(), [4, 1]);
        recording.replay()?;
        assert_eq!(client.download(&output)?, [14, 1, 16, 1, 14, 1, 7, 0]);

        let kept = kept.unwrap();
        note::launch(client, Grid::linear(2), kept, &mut output)?;
        assert_eq!((client.download(&output)?[0], kept.words()[0]), (16, 16));
        drop(recording);
        assert_error(note::launch(client, Grid::linear(2), kept, &mut output), &["dropped"]);
        let on_another_thread = client.record(|client| {
            let reading = std::thread::scope(|scope| scope.spawn(|| counter.advance(1)).join());
            note::launch(client, Grid::linear(2), reading.unwrap(), &mut output)
        });
        assert_error(on_another_thread, &["another thread"]);
        Ok(())
    });
}

#[test]
fn a_clone_of_a_counter_moves_with_it_or_takes_its_place() {
    everywhere(|client| {
        let (mut counter, mut saved) = (Counter::new(10), None);
        let recording = client.record(|_| {
            saved = Some(counter.clone());
            let mut next = counter.clone();
            next.advance(3);
            counter = next;
            Ok(())
        })?;
        assert_eq!(counter.get(), 10);
        recording.replay()?;
        counter.advance(1);
        recording.replay()?;
        drop(recording);
        assert_eq!((counter.get(), saved.unwrap().advance(1).words()), (17, [14, 0]));
        Ok(())
    });
}

#[cube(launch)]
fn gather_twice(input: &[u32], indices: &[u32], output: &mut [u32]) {
    if ABSOLUTE_POS == 0 {
        output[0] = input[indices[0] as usize];
        output[1] = output[indices[1] as usize];
    }
}

#[test]
fn a_recording_recovers_from_a_panic_in_its_scratch_memory() {
    everywhere(|client| {
        let (input, mut indices) = (client.upload(&[10, 20])?, client.upload(&[9, 0])?);
        let mut output = client.zeros(2)?;
        let recording = client.record(|client| {
            let mut scratch = client.empty(2)?;
            gather_twice::launch(client, Grid::linear(1), &input, &indices, &mut scratch)?;
            add::launch(client, Grid::linear(2), &scratch, &mut output, 1)
        })?;
        recording.replay()?;
        assert_error(client.download(&output), &["panicked"]);
        client.write(&mut indices, &[1, 0])?;
        recording.replay()?;
        assert_eq!(client.download(&output)?, [21, 21]);
        Ok(())
    });
}

#[test]
fn a_replay_that_fails_halfway_leaves_no_result() {
    crate::each_mock(|mock, client| {
        let (count, mut result) = (client.upload(&[1, 1, 1])?, None);
        let recording = client.record(|client| {
            let grid = Grid::indirect(&count, CubeDim::new_1d(1));
            increment::launch(client, grid, &mut client.zeros::<u32>(1)?)?;
            filled(client, 1, 5).map(|buffer| result = Some(buffer))
        })?;
        mock.world().refused_kernel = "increment";
        assert_error(recording.replay(), &["refused"]);
        assert_error(client.download(result.as_ref().unwrap()), &["refused"]);
        mock.world().refused_kernel = "";
        recording.replay()?;
        assert_eq!(client.download(result.unwrap())?, [5]);
        Ok(())
    });
}
