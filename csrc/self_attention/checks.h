#pragma once

#include "core/tensor.h"

namespace mner::self_attention {

void forward(const Tensor& projected, const Tensor& offsets, const Tensor& output,
             const Launch& launch);

}  // namespace mner::self_attention
