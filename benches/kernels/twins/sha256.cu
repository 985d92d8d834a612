// The twin of sha256.rs.

template <int N>
struct Words {
    unsigned at[N];
};

__device__ constexpr unsigned CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

__device__ unsigned rotate(unsigned x, int count) { return x >> count | x << (32 - count); }

__device__ __forceinline__ void compress(Words<8>& state, Words<16> block) {
    unsigned* words = block.at;
    auto [a, b, c, d, e, f, g, h] = state.at;
#pragma unroll
    for (int round = 0; round < 64; round++) {
        if (round >= 16) {
            unsigned early = words[(round + 1) % 16], late = words[(round + 14) % 16];
            words[round % 16] += words[(round + 9) % 16] + (rotate(early, 7) ^ rotate(early, 18) ^ early >> 3) +
                                 (rotate(late, 17) ^ rotate(late, 19) ^ late >> 10);
        }
        unsigned first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) +
                         CONSTANTS[round] + words[round % 16];
        unsigned second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    unsigned sums[8] = {a, b, c, d, e, f, g, h};
#pragma unroll
    for (int index = 0; index < 8; index++) state.at[index] += sums[index];
}

extern "C" __global__ void twin(const Words<16>* input, Words<8>* output, unsigned count, unsigned blocks) {
    size_t index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    Words<8> state = {
        0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
    };
    for (unsigned turn = 0; turn < blocks; turn++) {
        Words<16> block = input[index * blocks + turn];
#pragma unroll
        for (unsigned& word : block.at) word = __byte_perm(word, 0, 0x0123);
        compress(state, block);
    }
    Words<16> padding = {1u << 31};
    padding.at[15] = blocks * 512;
    compress(state, padding);
    output[index] = state;
}
