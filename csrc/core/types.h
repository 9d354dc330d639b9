// Plain data shared by the checks and the kernels. Kernels are compiled once per instruction set,
// so nothing here may have an inline function: the linker would keep just one of the copies.
#pragma once

#include <cstdint>

namespace mner {

enum class DType { kFloat32, kBFloat16, kFloat64, kInt64, kOther };

// The upper half of a float.
struct BFloat16 {
  uint16_t bits;
};

// Sequences laid end to end: sequence `s` is rows `offsets[s]` up to `offsets[s + 1]`.
struct Packing {
  const int64_t* offsets;       // where the kernel runs
  const int64_t* host_offsets;  // the same numbers, where the checks run
  int64_t sequences;
  int64_t rows;
  int64_t longest;
};

constexpr int kCpu = -1;

// Where and how a kernel runs.
struct Launch {
  int threads;       // of the CPU
  int device;        // kCpu, or the number of the current CUDA device
  uintptr_t stream;  // a cudaStream_t
};

}  // namespace mner
