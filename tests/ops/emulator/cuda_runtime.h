// Just enough of CUDA to run mner's kernels on the host. It shows that their logic is right. It
// cannot show that they are fast, nor find faults that need a GPU's memory model or compiler.
#pragma once

#include <math.h>

#include <cstdint>
#include <cstring>
#include <functional>

#define __host__
#define __device__
#define __global__
#define __shared__
#define __launch_bounds__(threads)
#define __expf expf

struct dim3 {
  dim3(unsigned size = 1) : x(size) {}
  unsigned x;
};

extern dim3 threadIdx, blockIdx, blockDim;

enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration, cudaErrorLaunchFailure };
using cudaStream_t = struct Stream*;

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

const char* cudaGetErrorString(cudaError_t status);
cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);
void __syncthreads();
float __shfl_xor_sync(unsigned lanes, float value, int distance);

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  return run_grid(*config, [&] { kernel(arguments...); });
}

inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }

inline cudaError_t cudaMemsetAsync(void* data, int byte, size_t count, cudaStream_t) {
  std::memset(data, byte, count);
  return cudaSuccess;
}

inline void atomicAdd(float* to, float value) { *to += value; }

template <typename T>
T __ldg(const T* from) {
  return *from;
}

inline float __uint_as_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
inline uint32_t __float_as_uint(float value) { return __builtin_bit_cast(uint32_t, value); }
