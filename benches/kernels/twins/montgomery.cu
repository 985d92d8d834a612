// The twin of montgomery.rs.

using u64 = unsigned long long;
using u128 = unsigned __int128;

struct Limbs {
    u64 at[4];
};

__device__ u64 multiply_add(u64 sum, u64 a, u64 b, u64& carry) {
    u128 wide = u128(sum) + u128(a) * b + carry;
    carry = u64(wide >> 64);
    return u64(wide);
}

__device__ Limbs product(const Limbs& a, const Limbs& b) {
    constexpr u64 MODULUS[4] = {0x43e1f593f0000001, 0x2833e84879b97091, 0xb85045b68181585d, 0x30644e72e131a029};
    constexpr u64 INVERSE = 0xc2e1f593efffffff;
    Limbs total = {};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        u64 carry = 0, reduction = 0;
        u64 first = multiply_add(total.at[0], a.at[0], b.at[i], carry);
        u64 factor = first * INVERSE;
        multiply_add(first, factor, MODULUS[0], reduction);
#pragma unroll
        for (int j = 1; j < 4; j++) {
            total.at[j] = multiply_add(total.at[j], a.at[j], b.at[i], carry);
            total.at[j - 1] = multiply_add(total.at[j], factor, MODULUS[j], reduction);
        }
        total.at[3] = carry + reduction;
    }
    Limbs reduced;
    u64 borrow = 0;
#pragma unroll
    for (int j = 0; j < 4; j++) {
        u128 wide = u128(total.at[j]) - (u128(MODULUS[j]) + borrow);
        reduced.at[j] = u64(wide);
        borrow = u64(wide >> 127);
    }
    return borrow == 0 ? reduced : total;
}

extern "C" __global__ void twin(const Limbs* input, Limbs* output, unsigned count, unsigned steps) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    Limbs a = input[index], b = a;
    for (unsigned step = 0; step < steps; step++) {
        Limbs next = product(a, b);
        a = b;
        b = next;
    }
    output[index] = b;
}
