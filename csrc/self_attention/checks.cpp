#include "self_attention/checks.h"

#include "core/dispatch.h"
#include "self_attention/problem.h"

namespace mner::self_attention {

void forward(const Tensor& projected, const Tensor& offsets, const Tensor& output,
             const Launch& launch) {
  const Shape& shape = projected.shape("projected", 4);
  const int64_t rows = shape[0], heads = shape[2], width = shape[3];
  if (width < 1) throw std::invalid_argument("a head must be at least 1 wide");
  dispatch_to_cpu(Forward{check_packing("offsets", offsets, rows), heads, width,
                          projected.floats("projected", {rows, kParts, heads, width}),
                          output.floats("output", {rows, heads, width})},
                  launch);
}

}  // namespace mner::self_attention
