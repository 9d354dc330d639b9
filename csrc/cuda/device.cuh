// What the kernels share on the device. Arithmetic is float32 whatever the stored type.
#pragma once

#include <math.h>

#include "cuda/runtime.cuh"

namespace mner::cuda {

// A block's `Grid::shared_floats`.
extern __shared__ float shared_memory[];

__device__ inline float load(const float* from) { return __ldg(from); }

__device__ inline float load(const BFloat16* from) {
  return __uint_as_float(uint32_t(__ldg(&from->bits)) << 16);
}

__device__ inline void store(float* to, float value) { *to = value; }

// Rounds to the nearest even, as torch does.
__device__ inline void store(BFloat16* to, float value) {
  const uint32_t bits = __float_as_uint(value);
  to->bits = (value == value ? bits + 0x7fff + (bits >> 16 & 1) : bits | 0x400000) >> 16;
}

__device__ inline int64_t global_thread() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// Gives every thread of the block the combination of all their values. Blocks are whole warps, and
// `partials` is shared memory with a float for each.
template <typename Combine>
__device__ float reduce_block(float value, float* partials, Combine combine) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
  }
  if (blockDim.x == kWarp) return value;
  __syncthreads();  // the last reduction may still be reading
  if (threadIdx.x % kWarp == 0) partials[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = partials[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = combine(value, partials[warp]);
  return value;
}

__device__ inline float block_sum(float value, float* partials) {
  return reduce_block(value, partials, [](float a, float b) { return a + b; });
}

__device__ inline float block_max(float value, float* partials) {
  return reduce_block(value, partials, [](float a, float b) { return fmaxf(a, b); });
}

}  // namespace mner::cuda
