//! The ownership of a tensor on loan.

use core::ffi::c_void;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use cubecl_runtime::Result;

use crate::abi::{DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor};
use crate::refuse;

/// A DLPack tensor in either form. Dropping it calls its deleter.
#[derive(Debug)]
pub struct ManagedTensor(Pointer);

#[derive(Clone, Copy, Debug)]
enum Pointer {
    Versioned(NonNull<DLManagedTensorVersioned>),
    Legacy(NonNull<DLManagedTensor>),
}

// SAFETY: the structure is only read, and DLPack lets any thread call the deleter.
unsafe impl Send for ManagedTensor {}
// SAFETY: as for `Send`.
unsafe impl Sync for ManagedTensor {}

impl ManagedTensor {
    /// Takes over a producer's tensor.
    ///
    /// # Safety
    /// It is a valid DLPack tensor of any version, and nothing else calls its deleter.
    pub unsafe fn from_versioned(tensor: NonNull<DLManagedTensorVersioned>) -> Self {
        Self(Pointer::Versioned(tensor))
    }

    /// As [`ManagedTensor::from_versioned`], for the older form.
    ///
    /// # Safety
    /// It is a valid DLPack tensor, and nothing else calls its deleter.
    pub unsafe fn from_legacy(tensor: NonNull<DLManagedTensor>) -> Self {
        Self(Pointer::Legacy(tensor))
    }

    /// Whether it is a [`DLManagedTensorVersioned`], and not a [`DLManagedTensor`].
    pub fn is_versioned(&self) -> bool {
        matches!(self.0, Pointer::Versioned(_))
    }

    /// Gives the structure up to a consumer, which must call its deleter.
    pub fn into_raw(self) -> NonNull<c_void> {
        match ManuallyDrop::new(self).0 {
            Pointer::Versioned(tensor) => tensor.cast(),
            Pointer::Legacy(tensor) => tensor.cast(),
        }
    }

    /// The tensor and its flags. Its pointers are valid as long as `self` is.
    pub(crate) fn contents(&self) -> Result<(DLTensor, u64)> {
        match self.0 {
            // SAFETY: the structure is valid.
            Pointer::Legacy(tensor) => Ok((unsafe { (*tensor.as_ptr()).dl_tensor }, 0)),
            Pointer::Versioned(tensor) => {
                // SAFETY: every version starts with its number.
                let DLPackVersion { major, minor } = unsafe { (*tensor.as_ptr()).version };
                let known = DLPackVersion::CURRENT.major;
                if major != known {
                    let message =
                        format!("it is of DLPack {major}.{minor}, and only {known}.x works");
                    return Err(refuse(message));
                }
                // SAFETY: it has the layout of this major version.
                Ok(unsafe { ((*tensor.as_ptr()).dl_tensor, (*tensor.as_ptr()).flags) })
            }
        }
    }
}

impl Drop for ManagedTensor {
    fn drop(&mut self) {
        // SAFETY: the deleter is ours to call, once, and has its place in every version.
        unsafe {
            match self.0 {
                Pointer::Versioned(tensor) => {
                    (*tensor.as_ptr()).deleter.map(|delete| delete(tensor.as_ptr()))
                }
                Pointer::Legacy(tensor) => {
                    (*tensor.as_ptr()).deleter.map(|delete| delete(tensor.as_ptr()))
                }
            }
        };
    }
}
