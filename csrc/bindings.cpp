// The Python module. Tensors arrive as DLPack capsules, so nothing here links against torch.
#include "engine/bindings.h"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/dispatch.h"
#include "core/gil.h"
#include "crf/checks.h"
#include "inter_attention/checks.h"
#include "self_attention/checks.h"
#include "sru/checks.h"
#include "text/bindings.h"

namespace py = pybind11;

// The capsule is borrowed, never consumed: it keeps its tensor alive for the length of the call.
// Indices for a GPU are a pair of capsules: the copy on the device, then the original on the CPU.
template <>
struct py::detail::type_caster<mner::Tensor> {
  PYBIND11_TYPE_CASTER(mner::Tensor, const_name("DLPack capsule"));

  bool load(handle source, bool convert) {
    if (PyTuple_Check(source.ptr()) && PyTuple_GET_SIZE(source.ptr()) == 2) {
      if (!load(PyTuple_GET_ITEM(source.ptr(), 1), convert)) return false;
      const mner::Tensor original = value;
      if (!load(PyTuple_GET_ITEM(source.ptr(), 0), convert)) return false;
      value.set_host_original(original);
      return true;
    }
    if (!PyCapsule_IsValid(source.ptr(), "dltensor")) return false;
    value = mner::Tensor(PyCapsule_GetPointer(source.ptr(), "dltensor"));
    return true;
  }
};

namespace {

void check_device(const std::optional<mner::Tensor>& tensor, int device) {
  if (tensor) tensor->check_device(device);
}
void check_device(const mner::Launch&, int) {}

// A kernel's last argument is its Launch.
template <typename... Arguments>
auto on_one_device(void (*kernel)(Arguments...)) {
  return [kernel](Arguments... arguments) {
    const mner::Launch& launch = std::get<sizeof...(Arguments) - 1>(std::tie(arguments...));
    (check_device(arguments, launch.device), ...);
    kernel(arguments...);
  };
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::register_local_exception<mner::WrongType>(module, "WrongType", PyExc_TypeError);
  py::class_<mner::Launch>(module, "Launch")
      .def(py::init<int, int, uintptr_t>(), py::arg("threads") = 1, py::arg("device") = mner::kCpu,
           py::arg("stream") = 0);
  module.attr("has_cuda") = mner::kHasCuda;

  module.def("supported_isas", mner::supported_isas);
  module.def("selected_isa", mner::selected_isa_name);
  module.def("select_isa", mner::select_isa);
  module.def("is_intel", mner::is_intel);
  mner::engine::add_to_module(module);
  mner::text::add_to_module(module);

  const py::call_guard<mner::WithoutGil> without_gil;
  module.def("sru_forward", on_one_device(mner::sru::forward), without_gil);
  module.def("sru_backward", on_one_device(mner::sru::backward), without_gil);
  module.def("inter_attention_forward", on_one_device(mner::inter_attention::forward), without_gil);
  module.def("inter_attention_backward", on_one_device(mner::inter_attention::backward),
             without_gil);
  module.def("crf_viterbi", on_one_device(mner::crf::viterbi), without_gil);
  module.def("crf_forward", on_one_device(mner::crf::forward), without_gil);
  module.def("crf_backward", on_one_device(mner::crf::backward), without_gil);
  module.def("crf_span_probabilities", on_one_device(mner::crf::span_probabilities), without_gil);
  module.def("self_attention", on_one_device(mner::self_attention::forward), without_gil);
}
