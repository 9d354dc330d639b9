#include "core/dispatch.h"

#include <atomic>
#include <new>

namespace mner {
namespace {

constexpr const char* kIsaNames[] = {"avx512", "avx2", "baseline"};

std::vector<Isa> detect() {
  std::vector<Isa> found;
#ifdef MNER_X86
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    found.push_back(Isa::avx512);
  }
  if (has_avx2) found.push_back(Isa::avx2);
#endif
  found.push_back(Isa::baseline);
  return found;
}

const std::vector<Isa> kSupported = detect();
std::atomic<Isa> selected = kSupported.front();

const char* name_of(Isa isa) { return kIsaNames[static_cast<int>(isa)]; }

}  // namespace

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
  for (Isa isa : kSupported) names.emplace_back(name_of(isa));
  return names;
}

void select_isa(const std::string& name) {
  std::string choices;
  for (Isa isa : kSupported) {
    if (name == name_of(isa)) {
      selected = isa;
      return;
    }
    choices += (choices.empty() ? "" : ", ") + std::string(name_of(isa));
  }
  throw std::invalid_argument("this CPU runs " + choices + ", not '" + name + "'");
}

std::string selected_isa_name() { return name_of(selected); }

Isa selected_isa() { return selected; }

bool is_intel() {
#ifdef MNER_X86
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

void throw_out_of_memory() { throw std::bad_alloc(); }

}  // namespace mner
