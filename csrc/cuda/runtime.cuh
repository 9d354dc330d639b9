// Checked launches. Nothing here waits for the device.
#pragma once

#include <cuda_runtime.h>

#include <climits>
#include <stdexcept>

#include "core/backends.h"

namespace mner::cuda {

constexpr int kWarp = 32;

void check(cudaError_t status);

inline int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

struct Grid {
  int64_t blocks;
  int64_t threads;
  int64_t shared_floats = 0;
};

template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), Grid grid, cudaStream_t stream, Arguments... arguments) {
  if (grid.blocks == 0) return;
  if (grid.blocks > INT_MAX) throw std::invalid_argument("the batch is too large for one launch");
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(grid.blocks);
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_floats * sizeof(float);
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

inline void clear(float* data, int64_t count, cudaStream_t stream) {
  if (count > 0) check(cudaMemsetAsync(data, 0, count * sizeof(float), stream));
}

}  // namespace mner::cuda

// Makes `run(problem, stream)` the one that `dispatch` finds.
#define MNER_EXPORT_CUDA_KERNEL(Problem)                                   \
  template <>                                                              \
  void mner::run_on_cuda(const mner::Problem& problem, uintptr_t stream) { \
    cuda::run(problem, reinterpret_cast<cudaStream_t>(stream));            \
  }
