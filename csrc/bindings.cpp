// The Python module. Tensors arrive as DLPack capsules, so nothing here links against torch.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/dispatch.h"
#include "crf/checks.h"
#include "inter_attention/checks.h"
#include "sru/checks.h"

namespace py = pybind11;

// The capsule is borrowed, never consumed: it keeps its tensor alive for the length of the call.
template <>
struct py::detail::type_caster<mner::Tensor> {
  PYBIND11_TYPE_CASTER(mner::Tensor, const_name("DLPack capsule"));

  bool load(handle source, bool /*convert*/) {
    if (!PyCapsule_IsValid(source.ptr(), "dltensor")) return false;
    value = mner::Tensor(PyCapsule_GetPointer(source.ptr(), "dltensor"));
    return true;
  }
};

PYBIND11_MODULE(_native, module) {
  py::register_local_exception<mner::WrongType>(module, "WrongType", PyExc_TypeError);
  py::class_<mner::Launch>(module, "Launch").def(py::init<int>(), py::arg("threads"));

  module.def("supported_isas", mner::supported_isas);
  module.def("selected_isa", mner::selected_isa_name);
  module.def("select_isa", mner::select_isa);

  const py::call_guard<py::gil_scoped_release> without_gil;
  module.def("sru_forward", mner::sru::forward, without_gil);
  module.def("sru_backward", mner::sru::backward, without_gil);
  module.def("inter_attention_forward", mner::inter_attention::forward, without_gil);
  module.def("inter_attention_backward", mner::inter_attention::backward, without_gil);
  module.def("crf_viterbi", mner::crf::viterbi, without_gil);
  module.def("crf_forward", mner::crf::forward, without_gil);
  module.def("crf_backward", mner::crf::backward, without_gil);
  module.def("crf_span_probabilities", mner::crf::span_probabilities, without_gil);
}
