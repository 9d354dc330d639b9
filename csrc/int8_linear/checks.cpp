#include "int8_linear/checks.h"

#include "core/dispatch.h"
#include "int8_linear/problem.h"

namespace mner::int8_linear {

int largest_weight() {
#ifdef MNER_X86
  if (selected_isa() == Isa::avx512) return __builtin_cpu_supports("avx512vnni") ? 127 : 63;
#endif
  return 0;
}

template <bool applies_gelu>
void forward(const Tensor& input, const Tensor& weights, const Tensor& terms,
             const std::optional<Tensor>& residual, const std::optional<Tensor>& norm,
             const Tensor& output, const Launch& launch) {
  if (!largest_weight() || launch.device != kCpu || launch.threads < 1) {
    throw std::invalid_argument("int8 needs a CPU with AVX-512, and at least one thread");
  }
  const int64_t rows = input.shape("input", 2)[0], inputs = input.shape("input", 2)[1];
  const int64_t outputs = output.shape("output", 2)[1];
  if (inputs < 1 || inputs > kMostInputs) {
    throw std::invalid_argument("input must have from 1 to 65,536 columns");
  }
  if (residual.has_value() != norm.has_value()) {
    throw std::invalid_argument("residual and norm go together");
  }
  const int64_t panels = (outputs + kPanel - 1) / kPanel, groups = (inputs + kGroup - 1) / kGroup;
  const void* packed = weights.checked("weights", DType::kInt8, {panels, groups, kPanel, kGroup});
  [[maybe_unused]] const Forward problem{
      rows,
      inputs,
      outputs,
      input.floats("input", {rows, inputs}),
      static_cast<const int8_t*>(packed),
      terms.floats("terms", {panels, kTerms, kPanel}),
      applies_gelu,
      residual ? residual->floats("residual", {rows, outputs}) : nullptr,
      norm ? norm->floats("norm", {2 * outputs + 1}) : nullptr,
      output.floats("output", {rows, outputs})};
#ifdef MNER_X86
  (largest_weight() == 127 ? run_with_vnni : run_without_vnni)(problem, launch.threads);
#endif
}

template void forward<false>(const Tensor&, const Tensor&, const Tensor&,
                             const std::optional<Tensor>&, const std::optional<Tensor>&,
                             const Tensor&, const Launch&);
template void forward<true>(const Tensor&, const Tensor&, const Tensor&,
                            const std::optional<Tensor>&, const std::optional<Tensor>&,
                            const Tensor&, const Launch&);

}  // namespace mner::int8_linear
