// A borrowed view of a Python tensor, and the checks that stand between it and a kernel.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/types.h"

namespace mner {

// Python sees TypeError. It sees std::invalid_argument as ValueError, out_of_range as IndexError.
struct WrongType : std::logic_error {
  using std::logic_error::logic_error;
};

using Shape = std::vector<int64_t>;

class Tensor {
 public:
  Tensor() = default;
  // `dl_tensor` points at a DLPack DLTensor that outlives this view.
  explicit Tensor(const void* dl_tensor);

  // Indices on a GPU come with the CPU tensor that they were copied from. The checks read that one,
  // and so never wait for the device.
  void set_host_original(const Tensor& original);
  void check_device(int device) const;

  // An optional output that the caller does not want has no elements.
  bool is_empty() const;
  const Shape& shape(const char* name, size_t rank) const;
  // The type of activations: float32 or bfloat16.
  DType activation_type(const char* name) const;

  // The data of a contiguous tensor that has exactly this type and shape.
  void* checked(const char* name, DType dtype, const Shape& shape) const;
  float* floats(const char* name, const Shape& shape) const;
  int64_t* integers(const char* name, const Shape& shape) const;
  const int64_t* host_integers(const char* name, const Shape& shape) const;

 private:
  void* data_ = nullptr;
  DType dtype_ = DType::kOther;
  Shape shape_;
  size_t element_size_ = 1;
  bool is_contiguous_ = true;
  std::optional<int> device_;  // empty for a kind that has no kernels
  const void* host_data_ = nullptr;
};

// Checks that `offsets` rise from 0 to `rows`.
Packing check_packing(const char* name, const Tensor& offsets, int64_t rows);

}  // namespace mner
