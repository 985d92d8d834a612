//! Holds a kernel's cooperative matrices against those of the device.

use cubecl_ir::cmma::{Cmma, Config};
use cubecl_ir::{Kernel, MemoryId, Op, walk};

use crate::{DeviceInfo, Error, Result};

pub(crate) fn check(kernel: &Kernel, info: &DeviceInfo) -> Result<()> {
    let mut refusal = None;
    walk(&kernel.body, &mut |inst| {
        if let (Op::Cmma(op), None) = (&inst.op, &refusal) {
            refusal = objection(kernel, *op, info).map(|message| Error::KernelRefused {
                kernel: kernel.name.clone(),
                message,
                file: inst.location.file,
                line: inst.location.line,
            });
        }
    });
    refusal.map_or(Ok(()), Err)
}

fn objection(kernel: &Kernel, op: Cmma, info: &DeviceInfo) -> Option<String> {
    let (units, plane) = (kernel.units(), info.limits.max_plane_size);
    if !units.is_multiple_of(plane) {
        return Some(format!(
            "cooperative matrices need whole planes: use a multiple of {plane} units, not {units}"
        ));
    }
    let admits = |config: &Config, id: MemoryId| {
        kernel.matrix(id).is_none_or(|matrix| config.admits(matrix, kernel[id].ty))
    };
    if info.cmma.iter().any(|config| op.memories().iter().all(|&id| admits(config, id))) {
        return None;
    }
    let first = op.memories()[0];
    let (matrix, ty) = (kernel.matrix(first)?, kernel[first].ty);
    let [m, n, k] = matrix.shape;
    let wanted = match op {
        Cmma::Execute([.., sums]) => Config::new(matrix.shape, ty, kernel[sums].ty).to_string(),
        _ => format!("{m}×{n}×{k} whose {:?} is of {ty}", matrix.role),
    };
    let offered = Vec::from_iter(info.cmma.iter().map(Config::to_string)).join(", ");
    Some(format!("{info} has no matrix product {wanted}; it has {offered}"))
}
