// plane_units
// The last plane of a cube may be short.
DEVICE u32 plane_units() { return CUBE_DIM % 32 == 0 || threadIdx.x < CUBE_DIM / 32 * 32 ? 32 : CUBE_DIM % 32; }

// plane_mask
DEVICE u32 plane_mask() { return 0xffffffffu >> (32 - plane_units()); }

// Sum
// Never fused with a product that feeds it, which would make the units' results differ.
struct Sum {
    template <class T> DEVICE static T apply(T a, T b) { return a + b; }
    DEVICE static f32 apply(f32 a, f32 b) { return __fadd_rn(a, b); }
    DEVICE static f64 apply(f64 a, f64 b) { return __dadd_rn(a, b); }
};

// Product
struct Product {
    template <class T> DEVICE static T apply(T a, T b) { return a * b; }
};

// Min
struct Min {
    template <class T> DEVICE static T apply(T a, T b) { return min(a, b); }
};

// Max
struct Max {
    template <class T> DEVICE static T apply(T a, T b) { return max(a, b); }
};

// plane_reduce
template <class Op, class T> DEVICE T plane_reduce(T x) {
#pragma unroll
    for (u32 distance = 16; distance > 0; distance /= 2) {
        const T other = __shfl_xor_sync(plane_mask(), x, distance);
        if ((threadIdx.x % 32 ^ distance) < plane_units()) x = Op::apply(x, other);
    }
    // In a short plane, only the first unit is sure to have met every value.
    return CUBE_DIM % 32 == 0 ? x : __shfl_sync(plane_mask(), x, 0);
}

// plane_reduce_int
#if __CUDA_ARCH__ >= 800
template <class T> DEVICE T plane_reduce_int(Sum, T x) { return __reduce_add_sync(plane_mask(), x); }
template <class T> DEVICE T plane_reduce_int(Min, T x) { return __reduce_min_sync(plane_mask(), x); }
template <class T> DEVICE T plane_reduce_int(Max, T x) { return __reduce_max_sync(plane_mask(), x); }
#else
template <class Op, class T> DEVICE T plane_reduce_int(Op, T x) { return plane_reduce<Op>(x); }
#endif

// plane_inclusive
template <class Op, class T> DEVICE T plane_inclusive(T x) {
#pragma unroll
    for (u32 distance = 1; distance < 32; distance *= 2) {
        const T earlier = __shfl_up_sync(plane_mask(), x, distance);
        if (threadIdx.x % 32 >= distance) x = Op::apply(earlier, x);
    }
    return x;
}

// plane_exclusive
template <class Op, class T> DEVICE T plane_exclusive(T x, int identity) {
    const T earlier = __shfl_up_sync(plane_mask(), plane_inclusive<Op>(x), 1);
    return threadIdx.x % 32 == 0 ? T(identity) : earlier;
}
