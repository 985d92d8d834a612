//! The runtime's own kernels. The kernel language is built on this crate, so they are written in IR.

use core::any::TypeId;

use cubecl_ir::{
    Binary, Builder, Compare, DType, Format, Kernel, Location, Memory, MemoryId, Piece, Position,
    Space,
};

use super::{Binding, Launch};
use crate::memory::Region;
use crate::queue::Mode;
use crate::{ComputeClient, DeviceInfo, Grid, Result};

fn buffer(b: &mut Builder, name: &str, ty: DType, writable: bool) -> MemoryId {
    b.memory(Memory { name: name.into(), ty, space: Space::Buffer { writable }, atomic: false })
}

/// Copies bytes that the back end's own copy cannot address. `mode` is how that counts for `to`.
pub(crate) fn copy_bytes(
    client: &ComputeClient,
    from: Region<'_>,
    to: Region<'_>,
    mode: Mode,
) -> Result<()> {
    struct CopyBytes;
    let step = client.info().limits.max_binding_bytes.min(1 << 26);
    for start in (0..to.len).step_by(step as usize) {
        let (from, to) = (from.part(start, step), to.part(start, step));
        let len = to.len as usize;
        let mut launch =
            Launch::new(client, Grid::linear(len), TypeId::of::<CopyBytes>(), "copy_bytes");
        launch.buffer("from", Binding::new(from, len, 1), false, 1);
        launch.buffer_as("to", Binding::new(to, len, 1), mode, 1);
        launch.scalar(to.len);
        launch.submit(&lower_copy)?;
    }
    Ok(())
}

/// `if ABSOLUTE_POS < len { to[ABSOLUTE_POS] = from[ABSOLUTE_POS] }`
fn lower_copy(info: &DeviceInfo, cube_dim: [u32; 3]) -> Result<Kernel> {
    let mut b = Builder::new("copy_bytes", cube_dim, info.address);
    b.location = Location { file: file!(), line: line!() };
    let (from, to) =
        (buffer(&mut b, "from", DType::U8, false), buffer(&mut b, "to", DType::U8, true));
    let len = b.param("len", DType::U32);
    let mut position = b.position(Position::Cube(2));
    let [count_x, count_y] = [0, 1].map(|axis| b.position(Position::CubeCount(axis)));
    let digits = [
        (count_y, Position::Cube(1)),
        (count_x, Position::Cube(0)),
        (cube_dim[0].into(), Position::Unit),
    ];
    for (base, digit) in digits {
        let (scaled, digit) = (b.binary(Binary::Mul, position, base), b.position(digit));
        position = b.binary(Binary::Add, scaled, digit);
    }
    let (block, in_range) = (b.open_block(), b.compare(Compare::Lt, position, len));
    b.exit_unless(in_range, block);
    let index = b.cast(position, info.address);
    let byte = b.load(from, index, 1);
    b.store(to, index, &byte);
    b.close();
    Ok(b.finish())
}

/// Panics on the device if an indirect cube count is past the limit, where a driver would launch
/// nothing and say nothing.
pub(super) fn check_cube_count(client: &ComputeClient, count: Region<'_>) -> Result<()> {
    struct CheckCubeCount;
    let grid = Grid::linear(1).with_units_per_cube(1);
    let mut launch = Launch::new(client, grid, TypeId::of::<CheckCubeCount>(), "check_cube_count");
    launch.buffer("cube count", Binding::new(count, 3, 4), false, 4);
    launch.submit(&lower_check)
}

fn lower_check(info: &DeviceInfo, cube_dim: [u32; 3]) -> Result<Kernel> {
    let mut b = Builder::new("check_cube_count", cube_dim, info.address);
    b.location = Location { file: file!(), line: line!() };
    let counts = buffer(&mut b, "counts", DType::U32, false);
    let counts = b.load(counts, b.address(0), 3);
    for ((axis, count), limit) in "xyz".chars().zip(counts).zip(info.limits.max_cube_count) {
        let pieces = vec![
            Piece::Text(format!("the number of cubes along {axis} in an indirect launch is ")),
            Piece::Argument(0, Format::default()),
            Piece::Text(format!(", but the device's limit is {limit}")),
        ];
        let fits = b.compare(Compare::Le, count, limit.into());
        b.check(fits, pieces, &[count]);
    }
    Ok(b.finish())
}
