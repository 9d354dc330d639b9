// A linear layer whose weights are laid out once for one kernel.
#pragma once

#include <string>

#include "core/buffer.h"
#include "linear/problem.h"

namespace mner::linear {

class Linear {
 public:
  // `weight` is [outputs, inputs], and `bias` is [outputs] or null. `kernel` is for `find_kernel`.
  Linear(const float* weight, const float* bias, int64_t outputs, int64_t inputs,
         const std::string& kernel, Activation activation);

  int64_t inputs() const { return inputs_; }
  int64_t outputs() const { return outputs_; }

  // Maps [rows, inputs] to [rows, outputs].
  void run(const float* input, int64_t rows, float* output, int threads) const;

 private:
  float& term(int64_t output, Term which);
  void pack_floats(const float* weight);
  void pack_bytes(const float* weight);

  int64_t outputs_, inputs_;
  const Kernel& kernel_;
  Activation activation_;
  int64_t panels_;
  Buffer<char> weights_;
  Buffer<float> terms_;
};

}  // namespace mner::linear
