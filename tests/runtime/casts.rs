//! Buffers and their ranges as elements of other types.

use cubecl::Error;
use cubecl::prelude::*;

use common::each_device;

#[cube(launch)]
fn swap(pairs: &mut [[u32; 2]]) {
    if let Some(pair) = pairs.get_mut(ABSOLUTE_POS) {
        pair.swap(0, 1);
    }
}

#[test]
fn a_cast_keeps_the_bytes() {
    each_device(|client| {
        let words = [1.0_f32, -2.0, 0.5, 8.0].map(f32::to_bits);
        let mut pairs = client.upload(&words)?.cast::<[u32; 2]>()?;
        assert_eq!(pairs.len(), 2);
        swap::launch(client, Grid::linear(2), &mut pairs)?;
        let floats = pairs.cast::<f32>()?;
        assert_eq!(client.download(&floats)?, [-2.0, 1.0, 8.0, 0.5]);
        assert_eq!(floats.cast::<u8>()?.len(), 16);
        assert!(client.zeros::<u8>(0)?.cast::<u64>()?.is_empty());
        Ok(())
    });
}

#[test]
fn a_failed_cast_gives_the_buffer_back() {
    each_device(|client| {
        let failure = client.upload(&[1_u32, 2, 3])?.cast::<u64>().unwrap_err();
        assert!(
            failure.to_string().contains("12 bytes cannot be cast to elements of 8"),
            "{failure}"
        );
        let buffer = failure.into_buffer().cast::<()>().unwrap_err().into_buffer();
        assert_eq!(client.download(&buffer)?, [1, 2, 3]);
        let error = Error::from(buffer.cast::<[u8; 5]>().unwrap_err());
        assert!(matches!(error, Error::InvalidArgument { .. }), "{error}");
        Ok(())
    });
}

#[test]
fn a_range_is_cast_if_its_size_and_start_fit() {
    each_device(|client| {
        let mut words = client.upload(&[0_u32, 1, 2, 3, 4, 5])?;
        swap::launch(client, Grid::linear(2), words.slice_mut(1..5).cast::<[u32; 2]>())?;
        assert_eq!(client.download(&words)?, [0, 2, 1, 4, 3, 5]);
        assert_eq!(client.download(words.slice(2..).cast::<[u32; 2]>().slice(1..))?, [[3, 5]]);
        for (range, cause) in [(0..3, "12 bytes"), (1..3, "aligned to 8"), (4..8, "4..8")] {
            let error = client.download(words.slice(range).cast::<u64>()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
        Ok(())
    });
}
