#pragma once

#include "core/tensor.h"

namespace mner::inter_attention {

void forward(const Tensor& queries, const Tensor& keys, const Tensor& values,
             const Tensor& key_bias, const Tensor& table, const Tensor& offsets,
             const Tensor& word_offsets, const Tensor& word_starts, const Tensor& word_lengths,
             const Tensor& output, const Launch& launch);

void backward(const Tensor& queries, const Tensor& keys, const Tensor& values,
              const Tensor& key_bias, const Tensor& table, const Tensor& offsets,
              const Tensor& word_offsets, const Tensor& word_starts, const Tensor& word_lengths,
              const Tensor& output_grad, const Tensor& queries_grad, const Tensor& keys_grad,
              const Tensor& values_grad, const Tensor& key_bias_grad, const Tensor& table_grad,
              const Tensor& workspace, const Launch& launch);

}  // namespace mner::inter_attention
