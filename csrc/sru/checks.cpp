#include "sru/checks.h"

#include "core/dispatch.h"
#include "sru/problem.h"

namespace mner::sru {
namespace {

Inputs check_inputs(const Tensor& projections, const Tensor& skip, const Tensor& parameters,
                    const std::optional<Tensor>& dropout, const Tensor& offsets) {
  const Shape& shape = projections.shape("projections", 4);
  const int64_t rows = shape[0], width = shape[3];
  const DType dtype = projections.activation_type("projections");
  const Packing packing = check_packing("offsets", offsets, rows);
  return {packing,
          width,
          dtype,
          projections.checked("projections", dtype, {rows, 2, kProjections, width}),
          skip.checked("skip", dtype, {rows, 2, width}),
          parameters.floats("parameters", {2, kParameters, width}),
          dropout ? dropout->floats("dropout", {packing.sequences, 2, width}) : nullptr};
}

}  // namespace

void forward(const Tensor& projections, const Tensor& skip, const Tensor& parameters,
             const std::optional<Tensor>& dropout, const Tensor& offsets, const Tensor& output,
             const Tensor& states, const Launch& launch) {
  const Inputs in = check_inputs(projections, skip, parameters, dropout, offsets);
  const Shape steps{in.packing.rows, 2, in.width};
  dispatch(Forward{in, output.checked("output", in.dtype, steps),
                   states.is_empty() ? nullptr : states.floats("states", steps)},
           launch);
}

void backward(const Tensor& projections, const Tensor& skip, const Tensor& parameters,
              const std::optional<Tensor>& dropout, const Tensor& offsets, const Tensor& states,
              const Tensor& output_grad, const Tensor& projections_grad, const Tensor& skip_grad,
              const Tensor& parameters_grad, const Launch& launch) {
  const Inputs in = check_inputs(projections, skip, parameters, dropout, offsets);
  const int64_t rows = in.packing.rows, sequences = in.packing.sequences;
  const Shape steps{rows, 2, in.width};
  dispatch(
      Backward{
          in, states.floats("states", steps), output_grad.checked("output_grad", in.dtype, steps),
          projections_grad.checked("projections_grad", in.dtype, {rows, 2, kProjections, in.width}),
          skip_grad.checked("skip_grad", in.dtype, steps),
          parameters_grad.floats("parameters_grad", {sequences, 2, kParameters, in.width})},
      launch);
}

}  // namespace mner::sru
