#pragma once

#include "core/tensor.h"

namespace mner::crf {

void viterbi(const Tensor& emissions, const Tensor& transitions, const Tensor& offsets,
             const Tensor& path, const Tensor& workspace, const Launch& launch);

void forward(const Tensor& emissions, const Tensor& transitions, const Tensor& offsets,
             const Tensor& log_partition, const Tensor& arrivals, const Launch& launch);

void backward(const Tensor& emissions, const Tensor& transitions, const Tensor& offsets,
              const Tensor& arrivals, const Tensor& scales, const Tensor& marginals,
              const Tensor& transitions_grad, const Launch& launch);

void span_probabilities(const Tensor& emissions, const Tensor& transitions, const Tensor& offsets,
                        const Tensor& arrivals, const Tensor& marginals, const Tensor& spans,
                        const Tensor& probabilities, const Launch& launch);

}  // namespace mner::crf
