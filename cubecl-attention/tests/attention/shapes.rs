//! Sizes and layouts.

use cubecl::DType::{BF16, F16, F32};

use crate::case::Case;
use crate::storage::Order::{Broadcast, Contiguous, Odd, Permuted, Projection, Transposed};

#[test]
fn lengths_around_the_tiles() {
    for [queries, keys] in [[1, 1], [15, 17], [17, 129], [64, 64], [65, 63], [129, 1], [127, 128]] {
        Case::new(F16, [queries, keys, 16]).sample();
    }
}

#[test]
fn narrow_dims() {
    for (dtype, dim, value_dim) in [(F16, 1, 1), (F32, 3, 5), (BF16, 40, 8), (F16, 7, 72)] {
        Case { value_dim, ..Case::new(dtype, [18, 21, dim]) }.sample();
    }
}

#[test]
fn wide_dims() {
    for (dtype, dim, value_dim) in
        [(BF16, 96, 96), (F16, 192, 128), (BF16, 256, 256), (F32, 255, 130)]
    {
        Case { value_dim, ..Case::new(dtype, [17, 20, dim]) }.sample();
    }
}

#[test]
fn heads_share_keys() {
    for (heads, key_heads, queries) in [(4, 2, 19), (3, 1, 7), (20, 1, 1)] {
        Case::new(BF16, [queries, 37, 16]).heads(heads, key_heads).causal().sample();
    }
}

#[test]
fn each_tensor_in_each_layout() {
    let mut orders = [Projection, Permuted, Transposed, Odd];
    for dtype in [F16, BF16, F16, F32] {
        Case { sequences: 2, orders, ..Case::new(dtype, [9, 18, 16]).heads(2, 2) }.sample();
        orders.rotate_left(1);
    }
}

#[test]
fn broadcast_operands() {
    for orders in [
        [Contiguous, Broadcast(0), Broadcast(0), Broadcast(2)],
        [Broadcast(0), Broadcast(1), Broadcast(2), Broadcast(3)],
    ] {
        Case { sequences: 2, orders, ..Case::new(F16, [9, 18, 16]).heads(2, 2) }.sample();
    }
}

#[test]
fn empty_tensors() {
    // Without keys there are still outputs and gradients to fill, and likewise without queries.
    Case::new(F16, [5, 0, 8]).sample();
    Case::new(F32, [0, 5, 8]).sample();
    Case::new(BF16, [0, 0, 8]).sample();
    Case { sequences: 0, ..Case::new(F16, [5, 5, 8]) }.sample();
    Case::new(F16, [5, 5, 8]).heads(0, 1).sample();
}
