//! The parameter block of a launch, and the uniform buffer for blocks that are not immediates.

use cubecl_runtime::Result;
use cubecl_runtime::backend::Dispatch;
use wgpu::BufferUsages;

use super::{Context, bindings};
use crate::wgsl::{Interface, Word};

/// The largest block: a uniform binding that every device allows.
pub(super) const MAX_BYTES: u64 = 16 << 10;
/// The last offset at which a block may start in the uniform buffer.
const LAST_START: u64 = 128 << 10;

/// Replaces `block` by the words of a launch's parameters.
pub(super) fn encode(
    block: &mut Vec<[u8; 4]>,
    interface: &Interface,
    dispatch: &Dispatch,
    offsets: &[u64],
) {
    block.clear();
    block.extend(interface.params.iter().map(|word| {
        u32::to_le_bytes(match *word {
            Word::Scalar { index, high } => {
                (dispatch.scalars[index] >> (32 * u32::from(high))) as u32
            }
            Word::Offset(slot) => (offsets[slot] >> interface.buffers[slot].offset_shift) as u32,
            Word::Constant(bits) => bits,
            Word::Tag(half) => dispatch.tag[half],
        })
    }));
}

pub(super) fn layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
    bindings::layout(device, [(wgpu::BufferBindingType::Uniform, MAX_BYTES)])
}

/// The blocks of one batch of launches.
pub(super) struct Uniforms {
    buffer: wgpu::Buffer,
    pub group: wgpu::BindGroup,
    blocks: Vec<u8>,
    alignment: usize,
}

impl Uniforms {
    pub fn new(context: &Context) -> Result<Self> {
        let usage = BufferUsages::UNIFORM | BufferUsages::COPY_DST;
        let buffer = context.create_buffer(LAST_START + MAX_BYTES, usage)?;
        let group = context.call("binding the parameter buffer", || {
            bindings::group(&context.device, &layout(&context.device), [(&buffer, 0, MAX_BYTES)])
        })?;
        let alignment = context.limits.min_uniform_buffer_offset_alignment as usize;
        Ok(Self { buffer, group, blocks: Vec::new(), alignment })
    }

    pub fn is_full(&self) -> bool {
        self.blocks.len() as u64 > LAST_START
    }

    /// Adds a block and gives its offset.
    pub fn push(&mut self, block: &[u8]) -> u32 {
        let start = self.blocks.len();
        self.blocks.extend_from_slice(block);
        self.blocks.resize(self.blocks.len().next_multiple_of(self.alignment), 0);
        start as u32
    }

    /// Sends the blocks. The write takes effect after the submissions so far, and before the next.
    pub fn send(&mut self, queue: &wgpu::Queue) {
        if !self.blocks.is_empty() {
            queue.write_buffer(&self.buffer, 0, &self.blocks);
            self.blocks.clear();
        }
    }
}
