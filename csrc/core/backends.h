// What a back end implements: one function for each kind of problem.
#pragma once

#include "core/types.h"

namespace mner {

// Spelt as the namespaces that CMakeLists.txt gives to each compilation of the CPU kernels.
enum class Isa { avx512, avx2, baseline };

template <Isa isa, typename Problem>
void run_on_cpu(const Problem& problem, int threads);

// Only queues work on the stream.
template <typename Problem>
void run_on_cuda(const Problem& problem, uintptr_t stream);

// Makes a device current for the runtime linked into this module, which is not torch's.
void use_cuda_device(int device);

// Out of line, so that the kernels' objects hold none of the standard library's inline code.
[[noreturn]] void throw_out_of_memory();

}  // namespace mner
