//! DLPack, against a producer and a consumer that work on the C structures.

#![cfg(feature = "std-kernels")]

use std::ptr::{NonNull, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use cubecl::dlpack::abi::{
    DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor,
};
use cubecl::dlpack::{self, Export, ManagedTensor};
use cubecl::prelude::*;
use cubecl::std::{copy_into, download, fill};
use cubecl::{BackendKind, DType, Result, TensorHandle};

use crate::assert_error;

const U32: DLDataType = DLDataType { code: 1, bits: 32, lanes: 1 };

/// Runs `test` on each device with addresses. The others must refuse.
fn each_device(mut test: impl FnMut(&ComputeClient) -> Result<()>) {
    common::each_private_device(|client| {
        if client.info().backend != BackendKind::Wgpu {
            return test(client);
        }
        let tensor = TensorHandle::zeros(client, DType::U32, &[1])?;
        assert_error(Export::new(&tensor).run(client), &["no addresses"]);
        Ok(())
    });
}

/// What a consumer sees of an export.
struct Consumer(NonNull<DLManagedTensorVersioned>);

impl Consumer {
    fn new(tensor: ManagedTensor) -> Self {
        assert!(tensor.is_versioned());
        Self(tensor.into_raw().cast())
    }

    fn get(&self) -> &DLManagedTensorVersioned {
        // SAFETY: the deleter has not been called.
        unsafe { self.0.as_ref() }
    }

    fn axes(&self) -> [&[i64]; 2] {
        let DLTensor { shape, strides, ndim, .. } = self.get().dl_tensor;
        // SAFETY: an export has both, with one number for each axis.
        [shape, strides].map(|start| unsafe { std::slice::from_raw_parts(start, ndim as usize) })
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // SAFETY: this is the only call.
        unsafe { self.get().deleter.unwrap()(self.0.as_ptr()) }
    }
}

/// Another library, which has the numbers from 0 to 99 on a device and counts its deleter's calls.
struct Producer {
    client: ComputeClient,
    storage: TensorHandle,
    memory: Consumer,
    deletions: Arc<AtomicUsize>,
}

/// Stands between a managed tensor and its deleter.
struct Context {
    deletions: Arc<AtomicUsize>,
    axes: [Vec<i64>; 2],
}

unsafe extern "C" fn delete(tensor: *mut DLManagedTensorVersioned) {
    // SAFETY: both came from boxes.
    let context = unsafe { Box::from_raw(Box::from_raw(tensor).manager_ctx.cast::<Context>()) };
    context.deletions.fetch_add(1, SeqCst);
}

impl Producer {
    fn new(client: &ComputeClient) -> Result<Self> {
        let storage = TensorHandle::upload(client, &Vec::from_iter(0..100u32), &[100])?;
        let memory = Consumer::new(Export::new(&storage).run(client)?);
        Ok(Self { client: client.clone(), storage, memory, deletions: Arc::default() })
    }

    fn import(
        &self,
        shape: &[i64],
        strides: &[i64],
        change: impl FnOnce(&mut DLManagedTensorVersioned),
    ) -> Result<TensorHandle> {
        let (deletions, axes) = (self.deletions.clone(), [shape.to_vec(), strides.to_vec()]);
        let mut context = Box::new(Context { deletions, axes });
        let ndim = shape.len() as i32;
        let [shape, strides] = (context.axes.each_mut())
            .map(|numbers| if numbers.is_empty() { null_mut() } else { numbers.as_mut_ptr() });
        let mut managed = Box::new(DLManagedTensorVersioned {
            version: DLPackVersion { major: 1, minor: 99 },
            manager_ctx: Box::into_raw(context).cast(),
            deleter: Some(delete),
            flags: 0,
            dl_tensor: DLTensor { ndim, shape, strides, ..self.memory.get().dl_tensor },
        });
        change(&mut managed);
        // SAFETY: the producer outlives the handle, and leaves the memory alone.
        unsafe {
            dlpack::import(&self.client, ManagedTensor::from_versioned(Box::leak(managed).into()))
        }
    }

    fn deletions(&self) -> usize {
        self.deletions.load(SeqCst)
    }
}

#[cube(launch)]
fn double(input: &[u32], output: &mut [u32]) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = 2 * input[ABSOLUTE_POS];
    }
}

#[test]
fn an_import_has_the_producers_layout() {
    each_device(|client| {
        let producer = Producer::new(client)?;
        let values = |shape: &[i64], strides: &[i64], first: u64| {
            let tensor =
                producer.import(shape, strides, |m| m.dl_tensor.byte_offset = 4 * first)?;
            assert!(tensor.shape().iter().map(|&size| size as i64).eq(shape.iter().copied()));
            download::<u32>(client, &tensor)
        };
        assert_eq!(values(&[2, 3], &[], 0)?, [0, 1, 2, 3, 4, 5]);
        assert_eq!(values(&[2, 3], &[1, 10], 67)?, [67, 77, 87, 68, 78, 88]);
        assert_eq!(values(&[2, 1, 2], &[0, -7, 1], 3)?, [3, 4, 3, 4]);
        assert_eq!(values(&[], &[], 99)?, [99]);
        assert_eq!(producer.deletions(), 4);

        let empty = producer.import(&[3, 0], &[-1, 5], |m| m.dl_tensor.data = null_mut())?;
        assert_eq!((empty.shape(), empty.dtype()), (&[3, 0][..], DType::U32));
        assert_eq!(producer.deletions(), 5);
        Ok(())
    });
}

#[test]
fn an_import_is_written_in_place_and_deleted_with_its_last_view() {
    each_device(|client| {
        let producer = Producer::new(client)?;
        let tensor = producer.import(&[4], &[2], |m| m.dl_tensor.byte_offset = 4)?;
        assert!(!tensor.is_unique() && !tensor.is_read_only());
        let mut view = tensor.slice(0, 1..3)?;
        drop(tensor);
        fill(&client.new_stream()?, &mut view, 50u32)?;
        assert_eq!(producer.deletions(), 0);
        drop(view);
        assert_eq!(producer.deletions(), 1);
        assert_eq!(download::<u32>(client, &producer.storage)?[..8], [0, 1, 2, 50, 4, 50, 6, 7]);
        Ok(())
    });
}

#[test]
fn a_refused_import_is_deleted_once() {
    each_device(|client| {
        let producer = Producer::new(client)?;
        let refused = |shape, strides, change: fn(&mut DLManagedTensorVersioned), part| {
            let before = producer.deletions();
            assert_error(producer.import(shape, strides, change), &[part]);
            assert_eq!(producer.deletions(), before + 1);
        };
        refused(&[2], &[1], |m| m.version.major = 2, "DLPack 2.99");
        refused(&[2], &[1], |m| m.dl_tensor.device.device_type = 7, "type 7");
        let other_card = |m: &mut DLManagedTensorVersioned| {
            m.dl_tensor.device = DLDevice { device_type: DLDevice::CUDA, device_id: 77 };
        };
        refused(&[2], &[1], other_card, "cuda:77");
        refused(&[2], &[1], |m| m.dl_tensor.dtype.code = 5, "code 5");
        refused(&[2], &[1], |m| m.dl_tensor.dtype.lanes = 4, "4 lanes");
        refused(&[2], &[1], |m| m.dl_tensor.ndim = -1, "-1 axes");
        refused(&[2], &[1], |m| m.dl_tensor.shape = null_mut(), "no shape");
        refused(&[2], &[1], |m| m.dl_tensor.data = null_mut(), "after 0x0");
        refused(&[2], &[1], |m| m.dl_tensor.byte_offset = 2, "multiple of 4");
        refused(&[2], &[1], |m| m.dl_tensor.byte_offset = u64::MAX, "cannot be");
        refused(&[-2], &[1], |_| {}, "negative");
        refused(&[2], &[-1], |_| {}, "backwards");
        refused(&[2], &[i64::MAX], |_| {}, "last address");
        refused(&[i64::MAX, 5, 7], &[], |_| {}, "more elements");
        Ok(())
    });
}

#[test]
fn nothing_writes_a_read_only_import() {
    each_device(|client| {
        let producer = Producer::new(client)?;
        let mut tensor = producer.import(&[2], &[], |m| m.flags = 1)?;
        let mut other = TensorHandle::zeros(client, DType::U32, &[2])?;
        let mut buffer = tensor.clone().into_buffer::<u32>()?;
        let refusals = [
            double::launch(client, Grid::linear(2), &other, &mut tensor),
            copy_into(client, &other, &mut tensor),
            client.write(&mut buffer, &[7, 7]),
            client.write_pinned(&mut buffer, &client.pinned(2)?),
            client.clear(&mut buffer),
            client.record(|client| client.clear(&mut buffer)).map(drop),
            Export::new(&tensor).legacy(true).run(client).map(drop),
        ];
        refusals.into_iter().for_each(|outcome| assert_error(outcome, &["read-only"]));
        assert_eq!(Consumer::new(Export::new(&tensor).run(client)?).get().flags, 1);
        double::launch(client, Grid::linear(2), &tensor, &mut other)?;
        assert_eq!(download::<u32>(client, &other)?, [0, 2]);
        Ok(())
    });
}

#[test]
fn two_imports_of_one_memory_overlap() {
    each_device(|client| {
        let producer = Producer::new(client)?;
        let at = |first: u64| producer.import(&[4], &[], |m| m.dl_tensor.byte_offset = 4 * first);
        let (grid, input) = (Grid::linear(4), at(61)?);
        assert_error(double::launch(client, grid, &input, &mut at(64)?), &["overlaps"]);
        assert!(input.overlaps(&producer.storage));
        double::launch(client, grid, &input, &mut at(65)?)?;
        client.copy(input.as_slice::<u32>()?, at(60)?.as_slice_mut()?)?;
        let values = download::<u32>(client, &producer.storage)?;
        assert_eq!(values[60..70], [61, 62, 63, 64, 64, 122, 124, 126, 128, 69]);
        Ok(())
    });
}

#[test]
fn an_export_describes_its_view_and_holds_its_storage() {
    each_device(|client| {
        let tensor = TensorHandle::zeros(client, DType::U32, &[4, 6])?;
        let start = Consumer::new(Export::new(&tensor).run(client)?).get().dl_tensor.data.addr();
        let view = tensor.slice(1, 1..4)?.transpose(0, 1)?;
        let consumer = Consumer::new(Export::new(&view).read_only(true).copied(true).run(client)?);
        drop((tensor, view));
        let DLManagedTensorVersioned { version, flags, dl_tensor, .. } = consumer.get();
        assert_eq!((version.major, *flags, consumer.axes()), (1, 3, [&[3, 4][..], &[1, 6]]));
        assert_eq!((dl_tensor.data.addr(), dl_tensor.byte_offset), (start + 4, 0));
        assert_eq!((dl_tensor.dtype, dl_tensor.device), (U32, dlpack::device(client)?));
        assert_eq!(client.memory_usage().allocations, 1);
        drop(consumer);
        assert_eq!(client.memory_usage().allocations, 0);

        let empty = TensorHandle::empty(client, DType::F32, &[0, 2])?;
        assert!(Consumer::new(Export::new(&empty).run(client)?).get().dl_tensor.data.is_null());
        // SAFETY: 0 is refused.
        assert_error(unsafe { Export::new(&empty).stream(0) }.run(client), &["`stream`"]);
        Ok(())
    });
}

#[test]
fn each_type_returns_in_either_form_on_another_stream() {
    each_device(|client| {
        let other = client.new_stream()?;
        for (&dtype, is_legacy) in DType::ALL.iter().flat_map(|ty| [(ty, false), (ty, true)]) {
            let tensor = cubecl::std::full(client, dtype, &[2, 3], 1u32)?;
            let mut export = Export::new(&tensor);
            if let Some(stream) = dlpack::stream(&other)? {
                // SAFETY: the other client is alive.
                export = unsafe { export.stream(stream) };
            }
            let managed = export.legacy(is_legacy).run(client)?;
            assert_eq!(managed.is_versioned(), !is_legacy);
            // SAFETY: the export ordered that stream, and nothing writes the tensor again.
            let back = unsafe { dlpack::import(&other, managed)? };
            assert!(back.dtype() == dtype && back.overlaps(&tensor));
            drop(tensor);
            let ones = cubecl::std::cast(&other, &back, DType::U32)?;
            assert_eq!(download::<u32>(&other, &ones)?, [1; 6]);
        }
        assert_eq!(client.memory_usage().allocations, 0);
        Ok(())
    });
}

#[test]
fn the_8_bit_floats_have_the_codes_of_dlpack_1_1() {
    each_device(|client| {
        for (dtype, code) in [(DType::E4M3, 10), (DType::E5M2, 12)] {
            let tensor = TensorHandle::zeros(client, dtype, &[4])?;
            let consumer = Consumer::new(Export::new(&tensor).run(client)?);
            let DLManagedTensorVersioned { version, dl_tensor, .. } = consumer.get();
            assert_eq!((version.minor, dl_tensor.dtype.code, dl_tensor.dtype.bits), (1, code, 8));
        }
        Ok(())
    });
}

#[test]
fn a_kernel_panic_is_not_exported() {
    each_device(|client| {
        let (short, mut output) =
            (client.zeros(1)?, TensorHandle::zeros(client, DType::U32, &[2])?);
        double::launch(client, Grid::linear(2), &short, &mut output)?;
        for _ in 0..2 {
            assert_error(Export::new(&output).run(client), &["double"]);
        }
        Ok(())
    });
}

#[test]
fn the_cpu_device_works_on_the_hosts_own_memory() {
    common::on_devices(&["cpu", "cpu-check"], |client| {
        let (mut values, mut shape) = ([9u32, 1, 2, 3, 0, 0, 0, 9], [6]);
        let dl_tensor = DLTensor {
            data: values.as_mut_ptr().cast(),
            device: DLDevice { device_type: DLDevice::CPU, device_id: 0 },
            ndim: 1,
            dtype: U32,
            shape: shape.as_mut_ptr(),
            strides: null_mut(),
            byte_offset: 4,
        };
        let mut managed = DLManagedTensor { dl_tensor, manager_ctx: null_mut(), deleter: None };
        // SAFETY: the locals outlive the handle, and are not touched meanwhile.
        let tensor =
            unsafe { dlpack::import(client, ManagedTensor::from_legacy((&mut managed).into()))? };
        double::launch(
            client,
            Grid::linear(3),
            &tensor.slice(0, ..3)?,
            &mut tensor.slice(0, 3..)?,
        )?;
        drop(tensor);
        assert_eq!(values, [9, 1, 2, 3, 2, 4, 6, 9]);
        assert_eq!(dlpack::stream(client)?, None);
        Ok(())
    });
}
