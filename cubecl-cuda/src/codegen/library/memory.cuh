// Line
template <class T, int N> struct Line {
    T elements[N];
    DEVICE T operator[](int index) const { return elements[index]; }
};

// Chunk
// What one instruction moves of an access of this many bytes.
template <int Bytes, int Alignment = Bytes & -Bytes> struct Chunk { using Type = uint4; };
template <int Bytes> struct Chunk<Bytes, 8> { using Type = uint2; };
template <int Bytes> struct Chunk<Bytes, 4> { using Type = u32; };
template <int Bytes> struct Chunk<Bytes, 2> { using Type = u16; };
template <int Bytes> struct Chunk<Bytes, 1> { using Type = u8; };

// load
template <int N, class T> DEVICE Line<T, N> load(const T* memory, u64 line) {
    using C = typename Chunk<N * sizeof(T)>::Type;
    constexpr int count = N * sizeof(T) / sizeof(C);
    Line<C, count> chunks;
#pragma unroll
    for (int i = 0; i < count; i++) chunks.elements[i] = reinterpret_cast<const C*>(memory)[line * count + i];
    return bit_cast<Line<T, N>>(chunks);
}

// store
template <int N, class T> DEVICE void store(T* memory, u64 line, Line<T, N> values) {
    using C = typename Chunk<N * sizeof(T)>::Type;
    constexpr int count = N * sizeof(T) / sizeof(C);
    const auto chunks = bit_cast<Line<C, count>>(values);
#pragma unroll
    for (int i = 0; i < count; i++) reinterpret_cast<C*>(memory)[line * count + i] = chunks.elements[i];
}

// atomic_load
template <class T> DEVICE T atomic_load(const volatile T* element) { return *element; }

// atomic_store
template <class T> DEVICE void atomic_store(volatile T* element, T value) { *element = value; }

// atomic_add_f32
// In a buffer, `atomicAdd` flushes subnormal numbers, which only an addend this small can show.
DEVICE f32 atomic_add_f32(f32* element, f32 addend) {
    if (!(fabsf(addend) < 0x1p-100f)) return atomicAdd(element, addend);
    u32* const word = reinterpret_cast<u32*>(element);
    for (u32 old = atomic_load(word);;) {
        const u32 sum = __float_as_uint(__fadd_rn(__uint_as_float(old), addend));
        const u32 seen = sum == old ? old : atomicCAS(word, old, sum);
        if (seen == old) return __uint_as_float(old);
        old = seen;
    }
}

// reduce_add_f32
// In a kernel with a fence, the assembler fetches the old value of an `atomicAdd` even if it is unused.
DEVICE void reduce_add_f32(f32* element, f32 addend) {
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(__cvta_generic_to_global(element)), "f"(addend) : "memory");
}

// fence
// Cheaper than `__threadfence`, which is sequentially consistent.
DEVICE void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

// fill_matrix
template <int N, class T> DEVICE void fill_matrix(u32 (&registers)[N], T value) {
    Line<T, 4 / sizeof(T)> word;
    for (T& element : word.elements) element = value;
#pragma unroll
    for (int i = 0; i < N; i++) registers[i] = bit_cast<u32>(word);
}
