// Which linear kernels this CPU can run.
#pragma once

#include <string>
#include <vector>

#include "linear/problem.h"

namespace mner::linear {

// The int8 kernels within the selected instruction set, fastest first. There may be none.
std::vector<std::string> int8_kernel_names();

// Returns one of those, or for "fp32" the float kernel of the selected instruction set.
const Kernel& find_kernel(const std::string& name);

}  // namespace mner::linear
