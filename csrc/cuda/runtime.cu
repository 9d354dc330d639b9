#include <string>

#include "cuda/runtime.cuh"

namespace mner {

void cuda::check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA failed: ") + cudaGetErrorString(status));
  }
}

void use_cuda_device(int device) { cuda::check(cudaSetDevice(device)); }

}  // namespace mner
