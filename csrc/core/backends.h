// What a back end implements: one function for each kind of problem.
#pragma once

#include "core/types.h"

namespace mner {

// Spelt as the namespaces that CMakeLists.txt gives to each compilation of the CPU kernels.
enum class Isa { avx512, avx2, baseline };

template <Isa isa, typename Problem>
void run_on_cpu(const Problem& problem, int threads);

// Out of line, so that the kernels' objects hold none of the standard library's inline code.
[[noreturn]] void throw_out_of_memory();

}  // namespace mner
