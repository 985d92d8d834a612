//! `ComputeClient::counters`.

use cubecl::Result;
use cubecl::prelude::*;

use crate::{assert_error, everywhere};

/// Counts itself in, says what it found, and resets the count unless it panics first.
#[cube(launch)]
fn borrow(counters: &mut [u32], fails: &[u32], found: &mut [u32]) {
    if ABSOLUTE_POS == 0 {
        found[0] = counters[0];
        counters[0] += 1;
        assert!(fails[0] == 0, "the count stays");
        counters[0] = 0;
    }
}

/// What a launch finds in the first counter.
fn borrowed(client: &ComputeClient, fails: &Buffer<u32>) -> Result<Buffer<u32>> {
    let (mut counters, mut found) = (client.counters("test", 1)?, client.empty(1)?);
    borrow::launch(client, Grid::linear(1), &mut counters, fails, &mut found)?;
    Ok(found)
}

#[track_caller]
fn zeros(client: &ComputeClient, owner: &'static str, len: usize) -> Result<TensorHandle> {
    let counters = client.counters(owner, len)?;
    let values = client.download(counters.as_slice::<u32>()?)?;
    assert!(values.len() >= len && values.iter().all(|&it| it == 0), "{counters:?}");
    Ok(counters)
}

#[test]
fn they_are_zeros_that_are_reused_and_grow() {
    everywhere(|client| {
        // The pool then has memory that is not zero.
        drop(client.upload(&[7u32; 4096])?);
        let first = zeros(client, "test", 3)?;
        for len in [0, 3, first.len()] {
            assert!(zeros(&client.clone(), "test", len)?.overlaps(&first));
        }
        let longer = zeros(client, "test", first.len() + 1)?;
        assert!(zeros(client, "test", 3)?.overlaps(&longer));
        Ok(())
    });
}

#[test]
fn each_owner_and_stream_has_its_own() {
    everywhere(|client| {
        let own = zeros(client, "test", 3)?;
        assert!(!zeros(client, "other", 3)?.overlaps(&own));
        assert!(!zeros(&client.new_stream()?, "test", 3)?.overlaps(&own));
        assert!(zeros(client, "test", 3)?.overlaps(&own));
        Ok(())
    });
}

#[test]
fn they_are_cleared_however_a_panic_is_heard() {
    common::each_device(|client| {
        let (sound, fails) = (client.upload(&[0])?, client.upload(&[1])?);
        let other = client.new_stream()?;
        for listener in [None, Some(client), Some(&other)] {
            let found = borrowed(client, &fails)?;
            let heard = listener.map_or_else(|| client.sync(), |it| it.download(&found).map(drop));
            assert_error(heard, &["the count stays"]);
            // Another stream does not report the panic for this one.
            _ = client.sync();
            assert_eq!(client.download(&borrowed(client, &sound)?)?, [0]);
        }
        Ok(())
    });
}

#[test]
fn a_recording_has_its_own_and_clears_them_once() {
    everywhere(|client| {
        let (outside, mut inside) = (client.counters("test", 1)?, Vec::new());
        let mut record = || {
            client.record(|client| {
                inside.extend([client.counters("test", 1)?, client.counters("test", 2)?]);
                assert!(client.unrecorded(|| client.counters("test", 1))?.overlaps(&outside));
                Ok(())
            })
        };
        assert_eq!([record()?.len(), record()?.len()], [1, 1]);
        assert!(inside[0].overlaps(&inside[1]) && !inside[0].overlaps(&inside[2]));
        assert!(!inside[0].overlaps(&outside) && zeros(client, "test", 1)?.overlaps(&outside));
        Ok(())
    });
}

#[test]
fn a_replay_that_panicked_does_not_harm_the_next() {
    common::each_device(|client| {
        let (mut fails, mut found) = (client.upload(&[0])?, Vec::new());
        let recording = client.record(|client| {
            found = vec![borrowed(client, &fails)?, borrowed(client, &fails)?];
            Ok(())
        })?;
        for _ in 0..2 {
            client.write(&mut fails, &[1])?;
            recording.replay()?;
            assert_error(client.sync(), &["the count stays"]);
            client.write(&mut fails, &[0])?;
            recording.replay()?;
            assert_eq!([client.download(&found[0])?, client.download(&found[1])?], [[0], [0]]);
        }
        Ok(())
    });
}

#[test]
fn trimming_releases_them() {
    common::each_private_device(|client| {
        let before = client.memory_usage().used_bytes;
        zeros(client, "test", 1 << 16)?;
        assert!(client.memory_usage().used_bytes >= before + (4 << 16));
        client.trim_memory()?;
        assert_eq!(client.memory_usage().used_bytes, before);
        zeros(client, "test", 1).map(drop)
    });
}
