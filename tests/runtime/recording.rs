use cubecl::Grid;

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
