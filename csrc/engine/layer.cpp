#include "engine/layer.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "core/dispatch.h"
#include "layer_norm/problem.h"

namespace mner::engine {

int64_t Weights::size(const char* name, size_t rank, size_t axis) const {
  if (shape.size() != rank || values.empty()) {
    throw std::invalid_argument(std::string(name) + " must have " + std::to_string(rank) +
                                " dimensions, and not be empty");
  }
  return shape[axis];
}

void Weights::check_shape(const char* name, const std::vector<int64_t>& wanted) const {
  if (shape != wanted) throw std::invalid_argument(std::string(name) + " has the wrong shape");
}

void check_width(const char* name, int64_t width, int64_t wanted) {
  if (width != wanted) {
    throw std::invalid_argument(std::string(name) + " must be " + std::to_string(wanted) +
                                " wide, not " + std::to_string(width));
  }
}

void Rows::check(Kind wanted_kind, int64_t wanted_width) const {
  if (kind != wanted_kind) throw std::invalid_argument("the layers are out of order");
  check_width("a layer's input", width, wanted_width);
}

float* project(const Linear& linear, const float* input, int64_t rows, Buffer<float>& output,
               const Chunk& chunk) {
  linear->run(input, rows, output.reserve(rows * linear->outputs()), chunk.threads);
  return output.data();
}

LayerNorm::LayerNorm(Weights gains, Weights shifts, float epsilon)
    : gains_(std::move(gains)), shifts_(std::move(shifts)), epsilon_(epsilon) {
  shifts_.check_shape("a norm's bias", {gains_.size("a norm's weight", 1, 0)});
}

void LayerNorm::run(float* values, const float* addend, int64_t rows, const Chunk& chunk) const {
  dispatch_to_cpu(
      layer_norm::Forward{rows, width(), values, addend, gains_.row(0), shifts_.row(0), epsilon_},
      chunk.launch());
}

}  // namespace mner::engine
