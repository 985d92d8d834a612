use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};

use cubecl::{Buffer, TensorHandle, bf16};
use cubecl_std::testing::Rng;

use crate::kernels::{added, filled, looked_up};
use crate::{assert_error, everywhere};

pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(std::thread::Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut future, waker) = (pin!(future), Arc::new(Unpark(std::thread::current())).into());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::park(),
        }
    }
}

/// Bytes whose period is no divisor of a chunk.
fn pattern(len: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251u8).repeat(len / 251 + 1);
    bytes.truncate(len);
    bytes
}

#[test]
fn every_kind_of_element_comes_back() {
    #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Particle {
        position: [f32; 2],
        id: u32,
    }
    everywhere(|client| {
        let particles = [Particle { position: [1.0, -2.0], id: 3 }; 5];
        assert_eq!(client.download(&client.upload(&particles)?)?, particles);
        let halves = [1.5, -0.25, 3.0].map(bf16::from_f32);
        assert_eq!(client.download(&client.upload(&halves)?)?, halves);
        assert_eq!(client.download(&client.upload(&[true, false, true])?)?, [true, false, true]);
        assert_eq!(client.download(&client.upload(&[(); 3])?)?, [(); 3]);
        assert_eq!(client.download(&client.upload::<f64>(&[])?)?, [0.0; 0]);
        assert_eq!(client.download(&filled(client, 0, 1)?)?, [0; 0]);
        Ok(())
    });
}

#[test]
fn any_byte_but_zero_is_true() {
    everywhere(|client| {
        let bytes = TensorHandle::upload(client, &[0u8, 1, 2, 255], &[4])?;
        let flags: Buffer<bool> = bytes.reinterpret(cubecl::DType::Bool)?.try_into()?;
        let mut values = [false; 4];
        client.download_into(&flags, &mut values)?;
        assert_eq!(values.map(u8::from), [0, 1, 1, 1]);
        Ok(())
    });
}

#[test]
fn random_transfers_of_byte_ranges_match_a_model() {
    const LEN: usize = 43;
    everywhere(|client| {
        let mut random = Rng::new(5);
        let mut models = [pattern(LEN), vec![0; LEN]];
        let mut buffers = [client.upload(&models[0])?, client.zeros(LEN)?];
        for step in 0..150 {
            if random.below(2) == 0 {
                models.reverse();
                buffers.reverse();
            }
            let ([source, target], [source_model, model]) = (&mut buffers, &mut models);
            let len = random.below(LEN + 1);
            let [from, to] = [0; 2].map(|_| random.below(LEN - len + 1)).map(|at| at..at + len);
            match random.below(4) {
                0 => {
                    let values = Vec::from_iter((0..len).map(|_| random.below(256) as u8));
                    client.write(target.slice_mut(to.clone()), &values)?;
                    model[to].copy_from_slice(&values);
                }
                1 => {
                    client.clear(target.slice_mut(to.clone()))?;
                    model[to].fill(0);
                }
                2 => {
                    client.copy(source.slice(from.clone()), target.slice_mut(to.clone()))?;
                    model[to].copy_from_slice(&source_model[from]);
                }
                _ => assert_eq!(client.download(target.slice(to.clone()))?, model[to]),
            }
            assert_eq!(&client.download(target)?, model, "step {step}");
        }
        Ok(())
    });
}

#[test]
fn a_copy_within_one_storage_may_overlap() {
    everywhere(|client| {
        let all = TensorHandle::upload(client, &[1u32, 2, 3, 4, 5], &[5])?;
        client.copy(all.slice(0, ..4)?.as_slice::<u32>()?, all.slice(0, 1..)?.as_slice_mut()?)?;
        assert_eq!(client.download(all.as_slice::<u32>()?)?, [1, 1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
fn transfers_of_many_chunks_keep_every_byte() {
    let bytes = pattern((37 << 20) + 3);
    everywhere(|client| {
        let buffer = client.upload(&bytes)?;
        assert!(client.download(&buffer)? == bytes);
        assert!(client.download(buffer.slice(1..))? == bytes[1..]);
        let range = 3..(4 << 20) + 3;
        assert!(client.download(buffer.slice(range.clone()))? == bytes[range]);
        assert!(block_on(client.download_async(buffer.slice(2..9 << 20)))? == bytes[2..9 << 20]);
        Ok(())
    });
}

#[test]
fn bad_transfers_are_refused_and_change_nothing() {
    everywhere(|client| {
        let mut buffer = client.upload(&[1u32, 2, 3])?;
        assert_error(client.write(&mut buffer, &[0; 4]), &["3 elements", "has 4"]);
        assert_error(client.download_into(&buffer, &mut [0; 2]), &["3 elements", "has 2"]);
        assert_error(client.download(buffer.slice(2..5)), &["2..5", "3 elements"]);
        assert_error(client.clear(buffer.slice_mut(..=usize::MAX)), &["3 elements"]);
        assert_error(client.copy(&client.zeros(2)?, &mut buffer), &["3 elements", "has 2"]);
        assert_error(block_on(client.download_async(buffer.slice(4..))), &["4..3"]);
        let elsewhere = cubecl_runtime::interop::reopen(client)?;
        assert_error(elsewhere.download(&buffer), &["another device", "client.copy"]);
        assert_eq!(client.download(&buffer)?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn copies_cross_between_devices() {
    let sources = common::clients();
    everywhere(|client| {
        for source in &sources {
            let sum = added(source, &source.upload(&[1, 2, 3])?, 10)?;
            assert_eq!(client.download(&client.duplicate(sum.slice(1..))?)?, [12, 13]);
            assert!(client.duplicate(sum.slice(..0))?.is_empty());
            if !source.shares_device_with(client) {
                assert_error(client.duplicate(&looked_up(source, 3)?), &["panicked"]);
                assert_error(source.sync(), &["panicked"]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_pinned_buffer_waits_for_its_transfer_before_it_changes() {
    everywhere(|client| {
        let mut host = client.pinned::<u32>(1000)?;
        assert_eq!(*host, [0; 1000]);
        let mut buffers = [client.empty(1000)?, client.empty(1000)?];
        for (value, buffer) in (1..).zip(&mut buffers) {
            host.fill(value);
            client.write_pinned(buffer, &host)?;
        }
        drop(host);
        let mut host = client.pinned::<u32>(1000)?;
        for (value, buffer) in (1..).zip(&buffers) {
            client.download_pinned(buffer, &mut host)?;
            assert_eq!(*host, [value; 1000]);
        }
        assert_error(client.download_pinned(buffers[0].slice(1..), &mut host), &["999", "1000"]);
        assert!(client.pinned::<u32>(0)?.is_empty());
        assert_error(client.pinned::<u32>(usize::MAX), &["cannot allocate"]);
        Ok(())
    });
}

#[test]
fn an_async_download_sees_the_buffer_as_it_was_at_the_call() {
    everywhere(|client| {
        let mut buffer = filled(client, 100, 1)?;
        let first = client.download_async(&buffer);
        client.write(&mut buffer, &[2; 100])?;
        let second = client.download_async(&buffer);
        drop(buffer);
        let _reuse = filled(client, 100, 3)?;
        assert_eq!(std::thread::spawn(|| block_on(second)).join().unwrap()?, [2; 100]);
        assert_eq!(block_on(first)?, [1; 100]);
        Ok(())
    });
}
