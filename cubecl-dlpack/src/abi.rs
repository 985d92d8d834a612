//! DLPack's C structures, under the names that `dlpack.h` gives them.

use core::ffi::c_void;
use core::fmt;

use cubecl_runtime::DType;

/// A version of DLPack. Only the major number changes the layout.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLPackVersion {
    /// Differs between incompatible versions.
    pub major: u32,
    /// Rises with each new device or element type.
    pub minor: u32,
}

impl DLPackVersion {
    /// The version of exported tensors. Any minor version is imported.
    pub const CURRENT: Self = Self { major: 1, minor: 1 };
}

/// Where a tensor's elements are.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDevice {
    /// The kind of memory.
    pub device_type: i32,
    /// Which device of that kind.
    pub device_id: i32,
}

impl DLDevice {
    /// The host's memory.
    pub const CPU: i32 = 1;
    /// A CUDA card's memory.
    pub const CUDA: i32 = 2;
    /// The host's memory, pinned by CUDA.
    pub const CUDA_HOST: i32 = 3;
    /// CUDA's managed memory, which any card can use.
    pub const CUDA_MANAGED: i32 = 13;
}

impl fmt::Display for DLDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.device_type {
            Self::CPU | Self::CUDA_HOST => write!(f, "the host"),
            Self::CUDA | Self::CUDA_MANAGED => write!(f, "cuda:{}", self.device_id),
            other => write!(f, "a device of DLPack's type {other}"),
        }
    }
}

/// The type of a tensor's elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDataType {
    /// The kind of number.
    pub code: u8,
    /// The size of one number.
    pub bits: u8,
    /// The numbers in an element.
    pub lanes: u16,
}

const INT: u8 = 0;
const UINT: u8 = 1;
const FLOAT: u8 = 2;
const BFLOAT: u8 = 4;
const BOOL: u8 = 6;
const FLOAT8_E4M3FN: u8 = 10;
const FLOAT8_E5M2: u8 = 12;

const CODES: [(DType, u8); 15] = [
    (DType::Bool, BOOL),
    (DType::I8, INT),
    (DType::I16, INT),
    (DType::I32, INT),
    (DType::I64, INT),
    (DType::U8, UINT),
    (DType::U16, UINT),
    (DType::U32, UINT),
    (DType::U64, UINT),
    (DType::F16, FLOAT),
    (DType::BF16, BFLOAT),
    (DType::F32, FLOAT),
    (DType::F64, FLOAT),
    (DType::E4M3, FLOAT8_E4M3FN),
    (DType::E5M2, FLOAT8_E5M2),
];

impl DLDataType {
    fn pairs() -> impl Iterator<Item = (DType, Self)> {
        let describe = |dtype: DType, code| Self { code, bits: dtype.size() as u8 * 8, lanes: 1 };
        CODES.into_iter().map(move |(dtype, code)| (dtype, describe(dtype, code)))
    }

    pub(crate) fn of(dtype: DType) -> Option<Self> {
        Self::pairs().find_map(|(ours, theirs)| (ours == dtype).then_some(theirs))
    }

    pub(crate) fn dtype(self) -> Option<DType> {
        Self::pairs().find_map(|(ours, theirs)| (theirs == self).then_some(ours))
    }
}

/// A view of memory that something else owns.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DLTensor {
    /// With `byte_offset`, the first element. It may be null if there is none.
    pub data: *mut c_void,
    /// Where `data` points.
    pub device: DLDevice,
    /// The number of axes.
    pub ndim: i32,
    /// The type of the elements.
    pub dtype: DLDataType,
    /// The size of each axis.
    pub shape: *mut i64,
    /// The step in elements along each axis. Null means contiguous, the last axis fastest.
    pub strides: *mut i64,
    /// The bytes from `data` to the first element.
    pub byte_offset: u64,
}

/// A tensor on loan, in the form from before DLPack 1.0. Its Python capsule is named `dltensor`.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensor {
    /// The tensor.
    pub dl_tensor: DLTensor,
    /// For the producer's own use.
    pub manager_ctx: *mut c_void,
    /// Ends the loan, and frees this structure.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// A tensor on loan. Its Python capsule is named `dltensor_versioned`.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensorVersioned {
    /// Under another major version, only the fields up to `deleter` are where they are here.
    pub version: DLPackVersion,
    /// For the producer's own use.
    pub manager_ctx: *mut c_void,
    /// Ends the loan, and frees this structure.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    /// A set of bits.
    pub flags: u64,
    /// The tensor.
    pub dl_tensor: DLTensor,
}

impl DLManagedTensorVersioned {
    /// The flag that forbids the consumer to write.
    pub const READ_ONLY: u64 = 1;
    /// The flag that says that the memory is a copy, which only the consumer uses.
    pub const IS_COPIED: u64 = 2;
}
