// Chooses the back end that runs a checked problem.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "core/backends.h"

namespace mner {

// The instruction sets that this build and this CPU share, fastest first.
std::vector<std::string> supported_isas();
void select_isa(const std::string& name);
std::string selected_isa_name();
Isa selected_isa();
bool is_intel();

#ifdef MNER_CUDA
constexpr bool kHasCuda = true;
#else
constexpr bool kHasCuda = false;
#endif

template <typename Problem>
void dispatch_to_cpu(const Problem& problem, const Launch& launch) {
  if (launch.device != kCpu) throw std::invalid_argument("this kernel runs only on a CPU");
  if (launch.threads < 1) throw std::invalid_argument("threads must be at least 1");
#ifdef MNER_X86
  if (selected_isa() == Isa::avx512) return run_on_cpu<Isa::avx512>(problem, launch.threads);
  if (selected_isa() == Isa::avx2) return run_on_cpu<Isa::avx2>(problem, launch.threads);
#endif
  run_on_cpu<Isa::baseline>(problem, launch.threads);
}

template <typename Problem>
void dispatch(const Problem& problem, const Launch& launch) {
  if (launch.device == kCpu) return dispatch_to_cpu(problem, launch);
#ifdef MNER_CUDA
  use_cuda_device(launch.device);
  run_on_cuda(problem, launch.stream);
#else
  throw std::invalid_argument("this build of mner has no CUDA kernels");
#endif
}

}  // namespace mner
