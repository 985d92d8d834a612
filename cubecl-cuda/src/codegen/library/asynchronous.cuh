// shared_address
DEVICE u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

// TensorMap
struct alignas(64) TensorMap { u64 opaque[16]; };

// OWN_SHARED
// Where a box is loaded to. From sm_120 on, the cluster's form of that is a call into the driver.
#if __CUDA_ARCH__ >= 1200
#define OWN_SHARED "shared::cta"
#else
#define OWN_SHARED "shared::cluster"
#endif

// copy_async
template <int Bytes> DEVICE void copy_async(u32 to, const void* from, u32 bytes) {
    if constexpr (Bytes == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to), "l"(from), "r"(bytes), "n"(Bytes) : "memory");
}

// barrier_init
DEVICE void barrier_init(u32 barrier, u32 arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
}

// barrier_arrive
DEVICE void barrier_arrive(u32 barrier) {
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(barrier) : "memory");
}

// barrier_arrive_expecting
DEVICE void barrier_arrive_expecting(u32 barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

// barrier_arrive_in_cube
// The scope stays at its default: `.release.cluster` is a fence across the whole device.
DEVICE void barrier_arrive_in_cube(u32 barrier, u32 rank) {
    asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                 "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(barrier), "r"(rank) : "memory");
}

// barrier_has_passed
DEVICE bool barrier_has_passed(u32 barrier, bool odd) {
    u32 passed;
    asm volatile("{ .reg .pred p;"
#if __CUDA_ARCH__ >= 900
                 "mbarrier.try_wait"
#else
                 "mbarrier.test_wait"
#endif
                 ".parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(passed) : "r"(barrier), "r"(u32(odd)) : "memory");
    return passed;
}

// barrier_wait
DEVICE void barrier_wait(u32 barrier, bool odd) {
    while (!barrier_has_passed(barrier, odd)) {}
}

// barrier_wait_or_stop
// Gives up after a panic, but only on a barrier that has been stuck for milliseconds. Then all its
// waiters give up, and whatever they started has landed.
template <bool Drains = false> DEVICE void barrier_wait_or_stop(u32 barrier, bool odd, Report report) {
    for (u32 start = 0; !barrier_has_passed(barrier, odd);) {
        const u32 now = u32(clock()) | 1;
        if (start == 0) start = now;
        if (now - start < 1 << 22) continue;
        if constexpr (Drains) asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
        // A branch to an exit would make the assembler give up uniform registers in all that follows.
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p exit; }" ::"r"(u32(any_panic(report))) : "memory");
    }
}

// linger
// Keeps a panicking cube alive until the copies and arrivals on their way to it have landed, and
// its neighbours have run into a wait. Reaching a cube that has ended would poison the context.
DEVICE void linger() {
    const u32 start = u32(clock());
    while (u32(clock()) - start < 1 << 21) {}
}

// sync_cluster
// Units share nothing but barriers across cubes, so the arrival needs no fence of its own.
DEVICE void sync_cluster() {
    __syncthreads();
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// pinned
// The optimiser takes `wgmma` for synchronous. This keeps accesses to its sums in program order.
DEVICE f32 pinned(f32& sum) { asm volatile("" : "+f"(sum)); return sum; }
DEVICE i32 pinned(i32& sum) { asm volatile("" : "+r"(sum)); return sum; }

// elect
DEVICE bool elect() {
    u32 is_elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(is_elected));
    return is_elected;
}

// pinned_word
DEVICE u32 pinned_word(u32 word) { asm volatile("" : "+r"(word)); return word; }

// pinned_copy
// Before 13.1 the assembler may reuse the register of a product's operand although the next turn of a
// loop needs it. It would see through a plain copy, but not through a shuffle from the unit itself.
DEVICE u32 pinned_copy(u32 word) {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1301
    word = __shfl_sync(0xffffffffu, word, threadIdx.x);
#endif
    return pinned_word(word);
}

// descriptor
// `form` has all fields but the address, which counts 16 bytes.
template <class T> DEVICE u64 descriptor(const T* memory, u64 index, u64 form) {
    const u32 start = (shared_address(memory) >> 4 & 0x3FFF) + u32(index / (16 / sizeof(T)));
    u64 joined;
    asm("mov.b64 %0, {%1, %2};" : "=l"(joined) : "r"(start + u32(form)), "r"(u32(form >> 32)));
    return joined;
}
