#include "linear/kernels.h"

#include "core/dispatch.h"

#ifdef MNER_X86
#include <cpuid.h>
#elif defined(MNER_NEON_DOT) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace mner {

// CMakeLists.txt compiles cpu/float32.cpp and cpu/int8.cpp into these namespaces.
#define MNER_DECLARE_KERNELS(isa)                          \
  namespace isa {                                          \
  extern const linear::Kernel kFloat32Linear, kInt8Linear; \
  }
MNER_DECLARE_KERNELS(avx512_vnni)
MNER_DECLARE_KERNELS(avx512)
MNER_DECLARE_KERNELS(avx_vnni)
MNER_DECLARE_KERNELS(avx2)
MNER_DECLARE_KERNELS(neon_dot)
MNER_DECLARE_KERNELS(baseline)

namespace linear {
namespace {

std::vector<const Kernel*> int8_kernels() {
  std::vector<const Kernel*> found;
#ifdef MNER_X86
  if (selected_isa() == Isa::avx512) {
    if (__builtin_cpu_supports("avx512vnni")) found.push_back(&avx512_vnni::kInt8Linear);
    found.push_back(&avx512::kInt8Linear);
  }
  if (selected_isa() != Isa::baseline) {
#ifdef MNER_AVX_VNNI
    unsigned eax, ebx, ecx, edx;
    if (__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax & 1 << 4) {
      found.push_back(&avx_vnni::kInt8Linear);
    }
#endif
    found.push_back(&avx2::kInt8Linear);
  }
#elif defined(MNER_NEON_DOT) && defined(__linux__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) found.push_back(&neon_dot::kInt8Linear);
#elif defined(MNER_NEON_DOT) && defined(__APPLE__)
  found.push_back(&neon_dot::kInt8Linear);
#endif
  return found;
}

const Kernel& float32_kernel() {
#ifdef MNER_X86
  if (selected_isa() == Isa::avx512) return avx512::kFloat32Linear;
  if (selected_isa() == Isa::avx2) return avx2::kFloat32Linear;
#endif
  return baseline::kFloat32Linear;
}

}  // namespace

std::vector<std::string> int8_kernel_names() {
  std::vector<std::string> names;
  for (const Kernel* kernel : int8_kernels()) names.emplace_back(kernel->name);
  return names;
}

const Kernel& find_kernel(const std::string& name) {
  if (name == float32_kernel().name) return float32_kernel();
  for (const Kernel* kernel : int8_kernels()) {
    if (name == kernel->name) return *kernel;
  }
  throw std::invalid_argument("this CPU has no linear kernel '" + name + "'");
}

}  // namespace linear
}  // namespace mner
