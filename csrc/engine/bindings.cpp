// The engine's classes in Python. They take NumPy arrays, and copy the weights.
#include "engine/bindings.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <chrono>

#include "core/gil.h"
#include "engine/biasru.h"
#include "engine/encoder.h"
#include "engine/engine.h"
#include "linear/kernels.h"

namespace py = pybind11;
using namespace pybind11::literals;

namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

}  // namespace

template <>
struct py::detail::type_caster<mner::engine::Weights> {
  PYBIND11_TYPE_CASTER(mner::engine::Weights, const_name("numpy.ndarray"));

  bool load(handle source, bool) {
    const auto array = Array<float>::ensure(source);
    if (!array) return false;
    value.shape.assign(array.shape(), array.shape() + array.ndim());
    value.values.assign(array.data(), array.data() + array.size());
    return true;
  }
};

namespace mner::engine {
namespace {

using linear::Activation;
template <typename T, typename... Bases>
using SharedClass = py::class_<T, Bases..., std::shared_ptr<T>>;

// A checkpoint waits for the interpreter's lock, which may take milliseconds.
constexpr std::chrono::milliseconds kBetweenCheckpoints(100);

Linear make_linear(const Array<float>& weight, const std::optional<Array<float>>& bias,
                   const std::string& kernel, Activation activation) {
  if (weight.ndim() != 2 || (bias && (bias->ndim() != 1 || bias->size() != weight.shape(0)))) {
    throw std::invalid_argument("weight must be [outputs, inputs], and bias [outputs]");
  }
  const WithoutGil without_gil;
  return std::make_shared<linear::Linear>(weight.data(), bias ? bias->data() : nullptr,
                                          weight.shape(0), weight.shape(1), kernel, activation);
}

Array<float> run_linear(const linear::Linear& linear, const Array<float>& input, int threads) {
  if (input.ndim() != 2 || threads < 1) {
    throw std::invalid_argument("input must have 2 dimensions, and threads be at least 1");
  }
  check_width("input", input.shape(1), linear.inputs());
  Array<float> output({input.shape(0), py::ssize_t(linear.outputs())});
  const WithoutGil without_gil;
  linear.run(input.data(), input.shape(0), output.mutable_data(), threads);
  return output;
}

// Returns each head's spans: their [spans, 3] begins, ends and labels, and their probabilities.
py::list tag(const Engine& engine, const py::object& features, const Array<int64_t>& text_offsets,
             int threads, const py::function& checkpoint) {
  std::vector<Array<int64_t>> borrowed;
  const auto indices = [&](const py::object& owner, const char* name) {
    const auto& array = borrowed.emplace_back(owner.attr(name).cast<Array<int64_t>>());
    return Indices{array.data(), array.size()};
  };
  const py::object pieces = features.attr("pieces"), words = features.attr("words");
  const Features native{indices(features, "offsets"),
                        indices(features, "gaps"),
                        indices(features, "core_rows"),
                        indices(pieces, "offsets"),
                        indices(pieces, "ids"),
                        indices(pieces, "counts"),
                        indices(words, "offsets"),
                        indices(words, "ids"),
                        indices(words, "starts"),
                        indices(words, "lengths"),
                        {text_offsets.data(), text_offsets.size()}};

  std::vector<std::vector<ScoredSpan>> found;
  {
    using Clock = std::chrono::steady_clock;
    WithoutGil without_gil;
    found = engine.tag(native, threads, [&, last = Clock::now()]() mutable {
      if (Clock::now() - last < kBetweenCheckpoints) return;
      without_gil.call_with_gil([&] { checkpoint(); });  // Ctrl-C is raised here too
      last = Clock::now();
    });
  }

  py::list by_head;
  for (const std::vector<ScoredSpan>& spans : found) {
    Array<int64_t> places({py::ssize_t(spans.size()), py::ssize_t(3)});
    Array<float> probabilities(spans.size());
    int64_t* place = places.mutable_data();
    float* probability = probabilities.mutable_data();
    for (const ScoredSpan& span : spans) {
      for (int64_t number : {span.begin, span.end, span.label}) *place++ = number;
      *probability++ = span.probability;
    }
    by_head.append(py::make_tuple(places, probabilities));
  }
  return by_head;
}

py::arg required(const char* name) { return py::arg(name).none(false); }

void add_linear(py::module_& module) {
  module.def("int8_kernels", linear::int8_kernel_names);
  py::enum_<Activation>(module, "Activation")
      .value("NONE", Activation::kNone)
      .value("GELU", Activation::kGelu)
      .value("TANH_GELU", Activation::kTanhGelu)
      .value("RELU", Activation::kRelu)
      .value("SILU", Activation::kSilu)
      .value("TANH", Activation::kTanh);
  SharedClass<linear::Linear>(module, "Linear")
      .def(py::init(&make_linear), "weight"_a, "bias"_a, "kernel"_a,
           "activation"_a = Activation::kNone)
      .def("__call__", run_linear, "input"_a, "threads"_a = 1);
}

void add_layers(py::module_& module) {
  py::class_<LayerNorm>(module, "LayerNorm")
      .def(py::init<Weights, Weights, float>(), "gains"_a, "shifts"_a, "epsilon"_a);
  SharedClass<Layer>(module, "Layer");
  SharedClass<Embeddings, Layer>(module, "Embeddings")
      .def(py::init<Weights, Weights, LayerNorm, Linear>(), "pieces"_a, "positions"_a, "norm"_a,
           "widen"_a);
  SharedClass<EncoderLayer, Layer>(module, "EncoderLayer")
      .def(py::init<int64_t, Linear, Linear, LayerNorm, Linear, Linear, LayerNorm>(), "heads"_a,
           required("query_key_value"), required("attention_output"), "attention_norm"_a,
           required("expand"), required("contract"), "output_norm"_a);
  SharedClass<TokenPooling, Layer>(module, "TokenPooling")
      .def(py::init<Weights, bool>(), "gaps"_a, "takes_first"_a);
  SharedClass<WordAttention>(module, "WordAttention")
      .def(py::init<Weights, Linear, Linear, Linear, Weights, Weights>(), "vectors"_a,
           required("keys"), required("values"), required("key_bias"), "table"_a,
           "null_relation"_a);
  SharedClass<WordMixing, Layer>(module, "WordMixing")
      .def(py::init<Linear, std::shared_ptr<WordAttention>, LayerNorm>(), required("queries"),
           "attention"_a, "norm"_a);
  SharedClass<BiSru, Layer>(module, "BiSru")
      .def(py::init<Linear, Linear, Weights>(), required("project"), "skip"_a, "gates"_a);
  SharedClass<SoftAttention, Layer>(module, "SoftAttention")
      .def(py::init<Linear, Linear>(), required("project"), required("score"));
}

}  // namespace

void add_to_module(py::module_& module) {
  add_linear(module);
  add_layers(module);
  py::class_<Head>(module, "Head").def(py::init<Weights>(), "transitions"_a);
  py::class_<Engine>(module, "Engine")
      .def(py::init<std::vector<std::shared_ptr<Layer>>, Linear, std::vector<Head>>(), "layers"_a,
           required("emit"), "heads"_a)
      .def("tag", tag, "features"_a, "text_offsets"_a, "threads"_a, "checkpoint"_a);
}

}  // namespace mner::engine
