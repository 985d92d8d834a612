//! Encodes tensor maps, and remembers the latest ones.

use core::hash::BuildHasher;
use std::hash::RandomState;

use cubecl_ir::{Kernel, Swizzle, TensorMap};
use cubecl_runtime::Result;
use cudarc::driver::sys::{
    CUdeviceptr, CUtensorMap, CUtensorMapDataType, CUtensorMapFloatOOBfill, CUtensorMapInterleave,
    CUtensorMapL2promotion, CUtensorMapSwizzle,
};

use crate::context::{Context, call};

const MAX_RANK: usize = 5;

/// One of a kernel's tensor maps, with the size of its elements.
pub(crate) struct Recipe {
    map: TensorMap,
    element_bytes: u64,
}

/// What the driver encodes. Axes are innermost first, and strides count bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Description {
    address: CUdeviceptr,
    element_bytes: u64,
    rank: u32,
    shape: [u64; MAX_RANK],
    strides: [u64; MAX_RANK],
    extents: [u32; MAX_RANK],
    swizzle: Swizzle,
}

fn reversed<T: Copy + Default>(axes: &[u32], value: impl Fn(u32) -> T) -> [T; MAX_RANK] {
    let mut values = [T::default(); MAX_RANK];
    values.iter_mut().zip(axes.iter().rev()).for_each(|(slot, &axis)| *slot = value(axis));
    values
}

impl Recipe {
    pub fn all(kernel: &Kernel) -> Vec<Self> {
        let recipe = |map: &TensorMap| Self {
            map: map.clone(),
            element_bytes: kernel[map.buffer].ty.size() as u64,
        };
        kernel.tensor_maps.iter().map(recipe).collect()
    }

    fn describe(&self, buffers: &[CUdeviceptr], scalars: &[u64]) -> Description {
        let &Self { ref map, element_bytes } = self;
        Description {
            address: buffers[map.buffer.index()],
            element_bytes,
            rank: map.shape.len() as u32,
            shape: reversed(&map.shape, |param| scalars[param as usize]),
            strides: reversed(&map.strides, |param| scalars[param as usize] * element_bytes),
            extents: reversed(&map.extents, |extent| extent),
            swizzle: map.swizzle,
        }
    }
}

impl Description {
    fn encode(&self, context: &Context) -> Result<CUtensorMap> {
        use CUtensorMapDataType::*;
        use CUtensorMapSwizzle::*;
        // Copies only move bits, and zero has the same ones in every type.
        let dtype = match self.element_bytes {
            1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
            2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
            4 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
            _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        };
        let swizzle = match self.swizzle {
            Swizzle::Bytes32 => CU_TENSOR_MAP_SWIZZLE_32B,
            Swizzle::Bytes64 => CU_TENSOR_MAP_SWIZZLE_64B,
            Swizzle::Bytes128 => CU_TENSOR_MAP_SWIZZLE_128B,
            _ => CU_TENSOR_MAP_SWIZZLE_NONE,
        };
        let mut map = CUtensorMap { opaque: [0; 16] };
        // SAFETY: each array has an entry for every axis, and the driver checks the numbers.
        unsafe {
            call!(
                context,
                cuTensorMapEncodeTiled(
                    &mut map,
                    dtype,
                    self.rank,
                    self.address as *mut _,
                    self.shape.as_ptr(),
                    self.strides.as_ptr(),
                    self.extents.as_ptr(),
                    [1; MAX_RANK].as_ptr(),
                    CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                    swizzle,
                    CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                    CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
                )
            )?;
        }
        Ok(map)
    }
}

/// A map depends on its description alone, so an entry is never stale.
#[derive(Default)]
pub(crate) struct Cache {
    /// Each description has one slot. There are none until a map is needed.
    slots: Vec<Option<(Description, CUtensorMap)>>,
    hasher: RandomState,
}

impl Cache {
    const SLOTS: usize = 128;

    /// The map for a launch with these arguments.
    pub fn get(
        &mut self,
        context: &Context,
        recipe: &Recipe,
        buffers: &[CUdeviceptr],
        scalars: &[u64],
    ) -> Result<CUtensorMap> {
        let wanted = recipe.describe(buffers, scalars);
        self.slots.resize(Self::SLOTS, None);
        let hash = self.hasher.hash_one((wanted.address, wanted.extents[1]));
        match &mut self.slots[hash as usize % Self::SLOTS] {
            Some((known, map)) if *known == wanted => Ok(*map),
            slot => Ok(slot.insert((wanted, wanted.encode(context)?)).1),
        }
    }
}
