#pragma once

#include "core/tensor.h"

namespace mner::int8_linear {

// The size of weight that this CPU multiplies exactly, or zero if it has no int8 kernel.
int largest_weight();

template <bool applies_gelu>
void forward(const Tensor& input, const Tensor& weights, const Tensor& terms,
             const std::optional<Tensor>& residual, const std::optional<Tensor>& norm,
             const Tensor& output, const Launch& launch);

}  // namespace mner::int8_linear
