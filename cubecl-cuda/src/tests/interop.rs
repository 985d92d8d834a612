//! Contexts, streams and memory shared with cudarc.

use std::sync::Arc;

use cubecl_runtime::{ComputeClient, DType, Error, Result};
use cudarc::driver::{CudaContext, DevicePtr, sys};

use super::harness::Card;
use super::kernels;
use crate::interop::{self, raw};

fn client() -> ComputeClient {
    cubecl_runtime::interop::client(crate::open(0).unwrap()).unwrap()
}

fn refused_argument<T>(result: Result<T>) -> String {
    match result.err() {
        Some(Error::InvalidArgument { name, .. }) => name,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_client_of_another_back_end_is_refused() {
    let inspector = cubecl_runtime::interop::inspector(crate::target("sm_80").unwrap());
    assert_eq!(refused_argument(interop::stream(inspector.client())), "client");
    assert_eq!(refused_argument(raw::context(inspector.client())), "client");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_adopted_slice_is_used_in_place_after_its_pending_work() {
    let context = CudaContext::new(0).unwrap();
    let values: Vec<u32> = (0..1 << 22).collect();
    let adopted = [context.default_stream(), context.new_stream().unwrap()].map(interop::adopt);
    for client in adopted.map(Result::unwrap).into_iter().chain([client()]) {
        let other = context.new_stream().unwrap();
        let (source, mut slice) =
            (other.clone_htod(&values).unwrap(), other.alloc_zeros(values.len()).unwrap());
        (0..50).for_each(|_| other.memset_zeros(&mut slice).unwrap());
        other.memcpy_dtod(&source, &mut slice).unwrap();
        let address = slice.device_ptr(&other).0;
        let buffer = interop::adopt_slice(&client, slice).unwrap();
        assert!(client.new_stream().unwrap().download(&buffer).unwrap() == values);
        assert_eq!(raw::with_address(&client, buffer.slice(3..), |at, _| at), Ok(address + 12));
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cudarc_reads_and_writes_a_buffer() {
    let client = client();
    let mut buffer = client.upload(&[1u32, 2, 3, 4]).unwrap();
    interop::with_view_mut(&client, buffer.slice_mut(1..3), |stream, mut view| {
        stream.memcpy_htod(&[8, 9], &mut view).unwrap();
    })
    .unwrap();
    let read = interop::with_view(&client, &buffer, |stream, view| stream.clone_dtoh(&view));
    assert_eq!(read.unwrap().unwrap(), [1, 8, 9, 4]);
    assert_eq!(client.download(&buffer).unwrap(), [1, 8, 9, 4]);

    let stream = interop::stream(&client).unwrap();
    assert_eq!(stream.context(), &interop::context(&client).unwrap());
    assert_eq!(stream.cu_stream().cast(), raw::stream(&client).unwrap());
    drop((client, buffer));
    stream.synchronize().unwrap();
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn raw_handles_are_adopted_and_their_owner_is_dropped_last() {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    let slice = Arc::new(stream.clone_htod(&[0.0f32, 1.0, 2.0, 3.0, 4.0]).unwrap());
    let address = slice.device_ptr(&stream).0;
    // SAFETY: the handles and the slice outlive the client, and all work is on one stream.
    unsafe {
        let client =
            raw::adopt(stream.context().cu_ctx().cast(), stream.cu_stream().cast()).unwrap();
        let tensor =
            raw::adopt_tensor(&client, address + 4, DType::F32, &[2, 2], &[2, 1], slice.clone());
        let tensor = tensor.unwrap();
        assert_eq!(
            client.download(tensor.as_slice::<f32>().unwrap()).unwrap(),
            [1.0, 2.0, 3.0, 4.0]
        );
        assert_eq!(Arc::strong_count(&slice), 2);
        drop(tensor);
        assert_eq!(Arc::strong_count(&slice), 1);

        let host = [0u32; 4];
        assert_eq!(
            refused_argument(raw::adopt_buffer::<u32>(&client, host.as_ptr() as u64, 4, ())),
            "address"
        );
        assert_eq!(
            refused_argument(raw::adopt_buffer::<u32>(&client, address, 1 << 44, ())),
            "address"
        );
        assert_eq!(refused_argument(interop::context(&client)), "client");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn another_context_is_refused_and_stays_current() {
    type Create = unsafe extern "C" fn(*mut sys::CUcontext, u32, i32) -> sys::CUresult;
    let client = client();
    let per_thread = interop::context(&client).unwrap().per_thread_stream();
    assert_eq!(refused_argument(interop::on_stream(&client, per_thread)), "stream");
    let (mut theirs, mut current) = (core::ptr::null_mut(), core::ptr::null_mut());
    // SAFETY: that is the function's signature, and cudarc takes over the new context.
    let other = unsafe {
        crate::driver::function::<Create>("cuCtxCreate_v2").unwrap()(&mut theirs, 0, 0)
            .result()
            .unwrap();
        CudaContext::from_raw_context(0, 0, theirs).unwrap()
    };
    assert_eq!(refused_argument(interop::on_stream(&client, other.default_stream())), "stream");
    let adopted = interop::adopt(other.default_stream()).unwrap();
    for client in [adopted, client] {
        assert_eq!(client.download(client.upload(&[7u8]).unwrap()).unwrap(), [7]);
    }
    // SAFETY: the pointer is to a local.
    unsafe { sys::cuCtxGetCurrent(&mut current) };
    assert_eq!(current, theirs);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_view_of_bools_holds_only_valid_ones() -> Result<()> {
    let client = client();
    let bytes = cubecl_runtime::TensorHandle::upload(&client, &[0u8, 2, 1], &[3])?;
    let mut flags = bytes.reinterpret(DType::Bool)?;
    let seen = interop::with_view(&client, flags.as_slice::<bool>()?, |stream, view| {
        // SAFETY: the view has three bytes, and any byte is a `u8`.
        stream.clone_dtoh(&unsafe { view.transmute::<u8>(3) }.unwrap()).unwrap()
    })?;
    assert_eq!(seen, [0, 1, 1]);
    interop::with_view_mut(&client, flags.as_slice_mut::<bool>()?, |stream, mut view| {
        stream.memcpy_htod(&[true, false, false], &mut view).unwrap();
    })?;
    assert_eq!(client.download(bytes.as_slice::<u8>()?)?, [1, 0, 0]);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_thread_without_a_context_is_left_without_one() {
    Card::open().run(&kernels::greeting(), 1, &mut [], &[0; 7]);
    let mut current = core::ptr::dangling_mut();
    // SAFETY: the pointer is to a local.
    unsafe { sys::cuCtxGetCurrent(&mut current) };
    assert!(current.is_null());
}
