//! The Python capsules that DLPack tensors travel in.
//!
//! A capsule owns its tensor until a consumer renames it.

use core::ffi::{CStr, c_void};
use core::ptr::NonNull;

use cubecl::dlpack::ManagedTensor;
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const VERSIONED: &CStr = c"dltensor_versioned";
const LEGACY: &CStr = c"dltensor";

pub fn wrap(py: Python<'_>, tensor: ManagedTensor) -> PyResult<Bound<'_, PyCapsule>> {
    let name = if tensor.is_versioned() { VERSIONED } else { LEGACY };
    let pointer = tensor.into_raw();
    // SAFETY: the name fits the pointer, whose one owner is the capsule or else the new value.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(py, pointer, name, Some(destroy))
            .inspect_err(|_| drop(own(pointer, name)))
    }
}

pub fn take(capsule: &Bound<'_, PyAny>) -> PyResult<ManagedTensor> {
    // SAFETY: the object is alive, and this thread is attached to the interpreter.
    let tensor = unsafe { consume(capsule.as_ptr()) };
    tensor.ok_or_else(|| PyBufferError::new_err("`__dlpack__` gave no unused DLPack capsule"))
}

/// # Safety
/// As for [`consume`].
unsafe extern "C" fn destroy(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule, on an attached thread.
    drop(unsafe { consume(capsule) });
}

/// # Safety
/// `object` is a Python object, and this thread is attached to the interpreter.
unsafe fn consume(object: *mut ffi::PyObject) -> Option<ManagedTensor> {
    let names = [(VERSIONED, c"used_dltensor_versioned"), (LEGACY, c"used_dltensor")];
    // SAFETY: on a valid capsule these calls do not fail, and its name vouches for its pointer.
    unsafe {
        let is_named = |name: &CStr| ffi::PyCapsule_IsValid(object, name.as_ptr()) != 0;
        let (name, used) = names.into_iter().find(|(name, _)| is_named(name))?;
        let pointer = NonNull::new(ffi::PyCapsule_GetPointer(object, name.as_ptr()))?;
        ffi::PyCapsule_SetName(object, used.as_ptr());
        Some(own(pointer, name))
    }
}

/// # Safety
/// `pointer` is a DLPack tensor of the form that `name` stands for, and nothing else owns it.
unsafe fn own(pointer: NonNull<c_void>, name: &CStr) -> ManagedTensor {
    // SAFETY: the caller vouches for it.
    unsafe {
        match name == VERSIONED {
            true => ManagedTensor::from_versioned(pointer.cast()),
            false => ManagedTensor::from_legacy(pointer.cast()),
        }
    }
}
