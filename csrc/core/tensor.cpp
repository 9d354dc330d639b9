#include "core/tensor.h"

#include <algorithm>

namespace mner {
namespace {

// The memory layout that the DLPack standard fixes for its DLTensor.
struct DLTensor {
  char* data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  uint8_t type_code;
  uint8_t type_bits;
  uint16_t type_lanes;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
};

constexpr int32_t kDLCpu = 1, kDLCuda = 2, kDLPinnedCpu = 3;
constexpr uint8_t kDLInt = 0, kDLFloat = 2, kDLBFloat = 4;

DType dtype_of(const DLTensor& tensor) {
  const auto is = [&](uint8_t code, uint8_t bits) {
    return tensor.type_code == code && tensor.type_bits == bits && tensor.type_lanes == 1;
  };
  if (is(kDLFloat, 32)) return DType::kFloat32;
  if (is(kDLBFloat, 16)) return DType::kBFloat16;
  if (is(kDLFloat, 64)) return DType::kFloat64;
  if (is(kDLInt, 64)) return DType::kInt64;
  return DType::kOther;
}

bool is_contiguous(const DLTensor& tensor) {
  const int64_t* shape_end = tensor.shape + tensor.ndim;
  if (!tensor.strides || std::find(tensor.shape, shape_end, 0) != shape_end) return true;
  uint64_t stride = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] > 1 && uint64_t(tensor.strides[axis]) != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

std::string describe(DType dtype) {
  constexpr const char* kNames[] = {"float32", "bfloat16", "float64", "int64", "another type"};
  return kNames[static_cast<int>(dtype)];
}

std::string describe(const Shape& shape) {
  std::string sizes;
  for (int64_t size : shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return "[" + sizes + "]";
}

std::string must(const char* name, const std::string& wanted, const std::string& found) {
  return std::string(name) + " must " + wanted + ", not " + found;
}

}  // namespace

Tensor::Tensor(const void* dl_tensor) {
  const auto& tensor = *static_cast<const DLTensor*>(dl_tensor);
  data_ = tensor.data ? tensor.data + tensor.byte_offset : nullptr;
  dtype_ = dtype_of(tensor);
  shape_.assign(tensor.shape, tensor.shape + tensor.ndim);
  element_size_ = std::max(tensor.type_bits / 8, 1);
  is_contiguous_ = is_contiguous(tensor);
  if (tensor.device_type == kDLCuda) device_ = tensor.device_id;
  if (tensor.device_type == kDLCpu || tensor.device_type == kDLPinnedCpu) {
    device_ = kCpu;
    host_data_ = data_;
  }
}

void Tensor::set_host_original(const Tensor& original) {
  original.check_device(kCpu);
  host_data_ = original.checked("the CPU copy of indices", dtype_, shape_);
}

void Tensor::check_device(int device) const {
  if (device_ != device)
    throw std::invalid_argument("all tensors must be on one CPU or CUDA device");
}

bool Tensor::is_empty() const { return std::count(shape_.begin(), shape_.end(), 0) > 0; }

const Shape& Tensor::shape(const char* name, size_t rank) const {
  if (shape_.size() != rank) {
    throw std::invalid_argument(
        must(name, "have " + std::to_string(rank) + " dimensions", "shape " + describe(shape_)));
  }
  return shape_;
}

DType Tensor::activation_type(const char* name) const {
  if (dtype_ != DType::kFloat32 && dtype_ != DType::kBFloat16) {
    throw WrongType(must(name, "be float32 or bfloat16", describe(dtype_)));
  }
  return dtype_;
}

void* Tensor::checked(const char* name, DType dtype, const Shape& shape) const {
  if (dtype_ != dtype) throw WrongType(must(name, "be " + describe(dtype), describe(dtype_)));
  if (shape_ != shape) {
    throw std::invalid_argument(must(name, "have shape " + describe(shape), describe(shape_)));
  }
  if (!is_contiguous_ || reinterpret_cast<uintptr_t>(data_) % element_size_ != 0) {
    throw std::invalid_argument(std::string(name) + " must be contiguous and aligned");
  }
  return data_;
}

float* Tensor::floats(const char* name, const Shape& shape) const {
  return static_cast<float*>(checked(name, DType::kFloat32, shape));
}

int64_t* Tensor::integers(const char* name, const Shape& shape) const {
  return static_cast<int64_t*>(checked(name, DType::kInt64, shape));
}

const int64_t* Tensor::host_integers(const char* name, const Shape& shape) const {
  if (integers(name, shape) && !host_data_ && !is_empty()) {
    throw std::invalid_argument(std::string(name) + " must be on the CPU, even for a CUDA kernel");
  }
  return static_cast<const int64_t*>(host_data_);
}

Packing check_packing(const char* name, const Tensor& offsets, int64_t rows) {
  const int64_t count = offsets.shape(name, 1)[0];
  const int64_t* values = offsets.host_integers(name, {count});
  if (count == 0 || values[0] != 0 || values[count - 1] != rows ||
      !std::is_sorted(values, values + count)) {
    throw std::out_of_range(std::string(name) + " must rise from 0 to " + std::to_string(rows));
  }
  Packing packing{offsets.integers(name, {count}), values, count - 1, rows, 0};
  for (int64_t s = 0; s < packing.sequences; ++s) {
    packing.longest = std::max(packing.longest, values[s + 1] - values[s]);
  }
  return packing;
}

}  // namespace mner
