// What the engine's layers are made of. A layer's shapes are checked once, and it never changes
// afterwards, so any number of threads may run it.
#pragma once

#include <memory>
#include <vector>

#include "core/buffer.h"
#include "engine/features.h"
#include "linear/linear.h"

namespace mner::engine {

using Linear = std::shared_ptr<linear::Linear>;

// An array of floats and its shape.
struct Weights {
  std::vector<int64_t> shape;
  std::vector<float> values;

  // Throws unless the array has `rank` dimensions, none of them empty.
  int64_t size(const char* name, size_t rank, size_t axis) const;
  void check_shape(const char* name, const std::vector<int64_t>& wanted) const;
  const float* row(int64_t index) const { return values.data() + index * shape.back(); }
};

void check_width(const char* name, int64_t width, int64_t wanted);

// One thread's memory. A layer reads `states`, and leaves its output there.
struct Workspace {
  Buffer<float> states, scratch[4];
};

// Runs `linear` on `rows` rows of `input`, and returns the result, which is in `output`.
float* project(const Linear& linear, const float* input, int64_t rows, Buffer<float>& output,
               const Chunk& chunk);

class LayerNorm {
 public:
  LayerNorm(Weights gains, Weights shifts, float epsilon);

  int64_t width() const { return gains_.shape[0]; }
  // Replaces `values` with the norm of `values + addend`. `addend` may be null.
  void run(float* values, const float* addend, int64_t rows, const Chunk& chunk) const;

 private:
  Weights gains_, shifts_;
  float epsilon_;
};

// What lies between two layers: a row of `width` for each piece or for each token.
struct Rows {
  enum Kind { kNothing, kPieces, kTokens } kind;
  int64_t width;

  void check(Kind wanted_kind, int64_t wanted_width) const;
};

class Layer {
 public:
  virtual ~Layer() = default;

  // Describes the output, or throws if the layer cannot read `input` or its own parts disagree.
  virtual Rows connect(Rows input) const = 0;
  // Adds what the layer needs of the features.
  virtual void limit(FeatureLimits&) const {}
  virtual void run(const Chunk& chunk, Workspace& workspace) const = 0;
};

}  // namespace mner::engine
