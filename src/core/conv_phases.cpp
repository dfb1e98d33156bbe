#include "core/conv_phases.hpp"

#include <numeric>
#include <vector>

#include "core/tensor_impl.hpp"

namespace treadle::detail {
namespace {

/// A phase along one axis.
struct AxisPhase {
  Progression outputs;
  Progression taps;
  Progression inputs;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
};

/// Leaves out the phases that no input reaches.
std::vector<AxisPhase> phases_along(const Call& call, const Window& window, std::size_t axis) {
  const std::int64_t inputs = call.inputs[0].shape()[axis + 2];
  const std::int64_t taps = call.inputs[1].shape()[axis + 2];
  const std::int64_t outputs = call.out.shape()[axis + 2];
  const std::int64_t stride = window.stride[axis];
  const std::int64_t dilation = window.dilation[axis];
  const std::int64_t common = std::gcd(stride, dilation);
  const std::int64_t period = stride / common;
  std::vector<AxisPhase> phases;
  for (std::int64_t tap = taps - 1; tap >= std::max<std::int64_t>(taps - period, 0); --tap) {
    const std::int64_t reach = tap * dilation - window.padding[axis];
    const std::int64_t first = (reach % stride + stride) % stride;
    const std::int64_t lead = (reach - first) / stride;
    if (first >= outputs || -lead >= inputs) continue;
    const std::int64_t skipped = std::max<std::int64_t>(-lead, 0);
    phases.push_back({{first, ceil_div(outputs - first, stride), stride},
                      {tap, tap / period + 1, -period},
                      {skipped, inputs - skipped},
                      std::max<std::int64_t>(lead, 0),
                      dilation / common});
  }
  return phases;
}

}  // namespace

Tensor view_along(const Tensor& tensor, std::size_t axis, const Progression& positions) {
  Shape shape = tensor.shape();
  Strides strides = tensor.strides();
  const std::int64_t shift = positions.first * strides[axis];
  shape[axis] = positions.count;
  if (positions.count > 1) strides[axis] *= positions.step;
  return view_of(tensor, shape, strides, shift);
}

void restrict_output(Call& call, std::size_t axis, const Progression& positions) {
  const std::size_t from_end = call.out.shape().size() - axis;
  for (std::size_t slot = call.own_inputs(); slot < call.inputs.size(); ++slot) {
    Tensor& input = call.inputs[slot];
    const std::size_t rank = input.shape().size();
    if (rank >= from_end && input.shape()[rank - from_end] > 1) {
      input = view_along(input, rank - from_end, positions);
    }
  }
  call.out = view_along(call.out, axis, positions);
}

void for_each_phase(const Call& call, const std::function<void(const Call&)>& visit) {
  const Conv& conv = std::get<ConvTranspose>(call.primitive).conv;
  std::vector<std::vector<AxisPhase>> phases;
  std::size_t count = 1;
  bool has_gaps = false;
  for (std::size_t axis = 0; axis < conv.window.stride.size(); ++axis) {
    phases.push_back(phases_along(call, conv.window, axis));
    count *= phases.back().size();
    const std::int64_t all = std::min(conv.window.stride[axis], call.out.shape()[axis + 2]);
    has_gaps = has_gaps || std::ssize(phases.back()) < all;
  }
  if (has_gaps) {
    Call fill = call;
    replace_primitive_with_zero(fill);
    visit(fill);
  }

  for (std::size_t number = 0; number < count; ++number) {
    Call part = call;
    Window window;
    std::size_t rest = number;
    for (std::size_t axis = 0; axis < phases.size(); rest /= phases[axis++].size()) {
      const AxisPhase& phase = phases[axis][rest % phases[axis].size()];
      part.inputs[0] = view_along(part.inputs[0], axis + 2, phase.inputs);
      part.inputs[1] = view_along(part.inputs[1], axis + 2, phase.taps);
      restrict_output(part, axis + 2, phase.outputs);
      window.stride.push_back(1);
      window.padding.push_back(phase.padding);
      window.dilation.push_back(phase.dilation);
    }
    part.primitive = Conv{window, conv.groups, conv.precision};
    visit(part);
  }
}

}  // namespace treadle::detail
