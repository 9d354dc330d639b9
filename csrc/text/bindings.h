#pragma once

#include <pybind11/pybind11.h>

namespace mner::text {

void add_to_module(pybind11::module_& module);

}  // namespace mner::text
