#pragma once

#include <optional>

#include "core/tensor.h"

namespace mner::sru {

void forward(const Tensor& projections, const Tensor& skip, const Tensor& parameters,
             const std::optional<Tensor>& dropout, const Tensor& offsets, const Tensor& output,
             const Tensor& states, const Launch& launch);

void backward(const Tensor& projections, const Tensor& skip, const Tensor& parameters,
              const std::optional<Tensor>& dropout, const Tensor& offsets, const Tensor& states,
              const Tensor& output_grad, const Tensor& projections_grad, const Tensor& skip_grad,
              const Tensor& parameters_grad, const Launch& launch);

}  // namespace mner::sru
