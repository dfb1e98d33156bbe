// A convolution's two gradients, as convolutions and matrix products over views.
#include <numeric>

#include "autograd/primitive_rules.hpp"
#include "ops/common.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail {
namespace {

Dims space_of(const Shape& shape) { return slice_dims(shape, 2, shape.size()); }

Dims joined(std::initializer_list<Dims> parts) {
  Dims all;
  for (const Dims& part : parts) all.append(part);
  return all;
}

/// Along one axis, the input positions that lie a stride apart meet the same taps. Their gradient
/// is a convolution of stride 1 with those taps in reverse.
struct Phase {
  Slice positions;
  Slice taps;
  /// Of the output's gradient.
  Slice sources;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
};

/// Leaves out the phases that no window reads.
std::vector<Phase> phases_of(const Window& window, std::size_t axis, std::int64_t inputs,
                             std::int64_t taps, std::int64_t outputs) {
  const std::int64_t stride = window.stride[axis];
  const std::int64_t dilation = window.dilation[axis];
  const std::int64_t common = std::gcd(stride, dilation);
  std::vector<Phase> phases;
  for (std::int64_t tap = taps - 1; tap >= std::max<std::int64_t>(taps - stride / common, 0);
       --tap) {
    const std::int64_t reach = tap * dilation - window.padding[axis];
    const std::int64_t first = (reach % stride + stride) % stride;
    const std::int64_t lead = (reach - first) / stride;
    if (first >= inputs || -lead >= outputs) continue;
    phases.push_back({{first, {}, stride},
                      {tap, {}, -stride / common},
                      {std::max<std::int64_t>(-lead, 0)},
                      std::max<std::int64_t>(lead, 0),
                      dilation / common});
  }
  return phases;
}

/// (channels, filters / groups, kernel...)
Tensor with_roles_swapped(const Tensor& weight, std::int64_t groups) {
  const Shape& shape = weight.shape();
  const Tensor grouped = reshape(weight, joined({{groups, -1, shape[1]}, space_of(shape)}));
  return reshape(swapaxes(grouped, 1, 2), joined({{groups * shape[1], -1}, space_of(shape)}));
}

Tensor channels_last(const Tensor& image) {
  Shape shape = image.shape();
  Strides strides = image.strides();
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  return view_of(image, shape, strides);
}

/// A row-major (batch, sizes..., channels) with `image` at `corner` and zeros round it. Its memory
/// goes on for `tail` more positions of zeros.
Tensor padded(const Tensor& image, const Dims& corner, const Dims& sizes, std::int64_t tail = 0) {
  const Shape shape = joined({image.shape()[0], sizes, image.shape()[1]});
  check_shape("backward", shape);
  const Tensor memory =
      allocate(element_count(shape) + tail * shape.back(), image.dtype(), image.device());
  Tensor whole = view_of(memory.assign(0), shape, row_major_strides(shape));
  std::vector<Index> interior{Slice{}};
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    interior.emplace_back(Slice{corner[i], corner[i] + image.shape()[i + 2]});
  }
  whole(interior).assign(channels_last(image));
  return whole;
}

/// Each way gives the gradient as (groups, filters in a group, kernel..., channels in a group).
class WeightGradient {
 public:
  WeightGradient(const Conv& conv, const Tensor& gradient, const Tensor& image, const Shape& weight)
      : conv_(conv),
        gradient_(gradient),
        image_(image),
        kernel_(space_of(weight)),
        outputs_(space_of(gradient.shape())),
        filters_(weight[0] / conv.groups),
        channels_(weight[1]),
        shape_(joined({{conv.groups, filters_}, kernel_, channels_})) {}

  Tensor compute() const {
    if (is_mostly_padding()) return by_taps();
    if (filters_ * channels_ <= 4) return by_reduction();
    const bool can_shift = element_count(conv_.window.stride) == 1 && element_count(kernel_) > 1;
    // Shifting spends products on the padding, and unfolding spends memory traffic.
    const bool wastes_little = 5 * element_count(padded_sizes(true)) <= 6 * element_count(outputs_);
    return can_shift && wastes_little ? by_shifting() : by_unfolding();
  }

 private:
  /// With `overlaps`, one row's padding at the front also serves as the last row's at the back.
  Dims padded_sizes(bool overlaps) const {
    Dims sizes;
    for (std::size_t i = 0; i < kernel_.size(); ++i) {
      const std::int64_t padding = conv_.window.padding[i];
      const std::int64_t reach = (outputs_[i] - 1) * conv_.window.stride[i] +
                                 (kernel_[i] - 1) * conv_.window.dilation[i] + 1;
      sizes.push_back(std::max(
          {image_.shape()[i + 2] + padding, reach - (overlaps ? padding : 0), outputs_[i]}));
    }
    return sizes;
  }

  /// Whether a padded image would dwarf both the image and all that the windows read.
  bool is_mostly_padding() const {
    const auto volume = [](const Dims& sizes) {
      return std::accumulate(sizes.begin(), sizes.end(), 1.0, [](double all, std::int64_t size) {
        return all * static_cast<double>(size);
      });
    };
    return volume(padded_sizes(false)) >
           4 * (volume(space_of(image_.shape())) + volume(outputs_) * volume(kernel_));
  }

  /// How far `counts` positions lead along each spatial axis of a channels-last image.
  static Strides steps_of(const Tensor& image, const Dims& counts) {
    Strides steps = counts;
    for (std::size_t i = 0; i < steps.size(); ++i) steps[i] *= image.strides()[i + 1];
    return steps;
  }

  /// A view (groups, batch, outputs..., kernel..., channels in a group) of what each window reads.
  Tensor windows() const {
    const Dims sizes = padded_sizes(false);
    const Tensor source = sizes == space_of(image_.shape())
                              ? channels_last(image_)
                              : padded(image_, conv_.window.padding, sizes);
    const std::int64_t step = source.strides().back();
    return view_of(source,
                   joined({{conv_.groups, image_.shape()[0]}, outputs_, kernel_, channels_}),
                   joined({{channels_ * step, source.strides()[0]},
                           steps_of(source, conv_.window.stride),
                           steps_of(source, conv_.window.dilation),
                           step}));
  }

  /// (groups, filters in a group, positions), from a channels-last gradient.
  Tensor as_rows(const Tensor& gradient) const {
    return transpose(reshape(gradient, {-1, conv_.groups, filters_}), {1, 2, 0});
  }

  /// Each tap is a pointwise convolution between the outputs for which it lies in the image, and
  /// the positions that it reads there. So no padding is stored.
  Tensor by_taps() const {
    Tensor result = allocate(shape_, compute_type(image_.dtype()), image_.device());
    fill_taps(0, gradient_, image_, result.assign(0));
    return result;
  }

  /// The three tensors are cut down to one tap along each axis before `axis`.
  void fill_taps(std::size_t axis, const Tensor& gradient, const Tensor& image,
                 const Tensor& result) const {
    if (axis == kernel_.size()) {
      const Dims ones = filled_dims(axis, 1);
      const Conv pointwise{{ones, filled_dims(axis, 0), ones}, conv_.groups, conv_.precision};
      const Shape weight = joined({{conv_.groups * filters_, channels_}, ones});
      result.assign(
          reshape(WeightGradient(pointwise, gradient, image, weight).compute(), result.shape()));
      return;
    }
    const std::int64_t stride = conv_.window.stride[axis];
    for (std::int64_t tap = 0; tap < kernel_[axis]; ++tap) {
      const std::int64_t start = tap * conv_.window.dilation[axis] - conv_.window.padding[axis];
      const auto outputs_before = [&](std::int64_t end) {
        return std::min(ceil_div(std::max<std::int64_t>(end - start, 0), stride), outputs_[axis]);
      };
      const std::int64_t first = outputs_before(0);
      const std::int64_t end = outputs_before(image.shape()[axis + 2]);
      if (first == end) continue;
      const Slice positions{start + first * stride, start + (end - 1) * stride + 1, stride};
      fill_taps(axis + 1, slice_axis(gradient, axis + 2, {first, end}),
                slice_axis(image, axis + 2, positions),
                slice_axis(result, axis + 2, {tap, tap + 1}));
    }
  }

  /// For groups too small to be matrices, as in a depthwise convolution.
  Tensor by_reduction() const {
    const Dims batch = image_.shape()[0];
    const Tensor grouped = reshape(gradient_, joined({batch, {conv_.groups, filters_}, outputs_}));
    const Tensor factors = reshape(
        swapaxes(swapaxes(grouped, 0, 1), 1, 2),
        joined({{conv_.groups, filters_}, batch, outputs_, filled_dims(kernel_.size() + 1, 1)}));
    const AxisMask positions = ((AxisMask{2} << outputs_.size()) - 1) << 2;
    return sum_of_products(factors, expand_dims(windows(), 1), positions);
  }

  /// Copies each window into a row of a matrix, for a few images at a time.
  Tensor by_unfolding() const {
    const std::int64_t most_elements = image_.device().state().is_cpu() ? 4 << 20 : 64 << 20;
    const Tensor all = windows();
    const std::int64_t images = image_.shape()[0];
    const std::int64_t each = ceil_div(images, ceil_div(all.size(), most_elements));
    Tensor total;
    for (std::int64_t first = 0; first < images; first += each) {
      const Slice some{first, first + each};
      const Tensor columns =
          reshape(slice_axis(all, 1, some), {conv_.groups, -1, element_count(kernel_) * channels_});
      const Tensor part = product_as(as_rows(channels_last(gradient_(some))), columns,
                                     conv_.precision, compute_type(image_.dtype()));
      total = total.defined() ? total + part : part;
    }
    return total;
  }

  /// With the image and the gradient padded to one size, and all their positions in one line, a tap
  /// only shifts the image along that line. So each tap is a product with a view.
  Tensor by_shifting() const {
    const Dims sizes = padded_sizes(true);
    const Strides line = row_major_strides(sizes);
    std::int64_t tail = 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      tail += (kernel_[i] - 1) * conv_.window.dilation[i] * line[i];
    }
    const Tensor source = padded(image_, conv_.window.padding, sizes, tail);
    const Tensor rows = as_rows(padded(gradient_, filled_dims(sizes.size(), 0), sizes));

    // The last axis's taps are one wide matrix where they follow each other in memory.
    const bool joins_taps = conv_.groups == 1 && conv_.window.dilation.back() == 1;
    const std::size_t batch_axes = kernel_.size() - (joins_taps ? 1 : 0);
    const Dims taps = slice_dims(kernel_, 0, batch_axes);
    const std::int64_t width = channels_ * (joins_taps ? kernel_.back() : 1);
    const Tensor columns =
        view_of(source, joined({taps, {conv_.groups, rows.shape().back(), width}}),
                joined({slice_dims(steps_of(source, conv_.window.dilation), 0, batch_axes),
                        {channels_, source.shape().back(), 1}}));
    Tensor result = allocate(shape_, compute_type(image_.dtype()), image_.device());
    const Strides& steps = result.strides();
    product_as(rows, columns, conv_.precision, result.dtype(),
               view_of(result, joined({taps, {conv_.groups, filters_, width}}),
                       joined({slice_dims(steps, 2, 2 + batch_axes), {steps[0], steps[1], 1}})));
    return result;
  }

  const Conv& conv_;
  const Tensor& gradient_;
  const Tensor& image_;
  Dims kernel_;
  Dims outputs_;
  std::int64_t filters_;
  std::int64_t channels_;
  Shape shape_;
};

}  // namespace

void conv_input_gradient(const Conv& conv, const Tensor& gradient, const Tensor& weight,
                         const Tensor& out) {
  std::vector<std::vector<Phase>> phases;
  std::int64_t count = 1;
  bool has_gaps = false;
  for (std::size_t axis = 0; axis < conv.window.stride.size(); ++axis) {
    const std::int64_t inputs = out.shape()[axis + 2];
    phases.push_back(
        phases_of(conv.window, axis, inputs, weight.shape()[axis + 2], gradient.shape()[axis + 2]));
    count *= std::ssize(phases.back());
    has_gaps = has_gaps || std::ssize(phases.back()) < std::min(conv.window.stride[axis], inputs);
  }
  if (has_gaps) out.assign(0);

  const Tensor swapped = with_roles_swapped(weight, conv.groups);
  for (std::int64_t number = 0; number < count; ++number) {
    Call call("backward", Conv{{}, conv.groups, conv.precision});
    Window& window = std::get<Conv>(call.primitive).window;
    call.inputs = {gradient, swapped};
    call.out = out;
    auto rest = static_cast<std::size_t>(number);
    for (std::size_t axis = 0; axis < phases.size(); rest /= phases[axis++].size()) {
      const Phase& phase = phases[axis][rest % phases[axis].size()];
      call.inputs[0] = slice_axis(call.inputs[0], axis + 2, phase.sources);
      call.inputs[1] = slice_axis(call.inputs[1], axis + 2, phase.taps);
      call.out = slice_axis(call.out, axis + 2, phase.positions);
      window.stride.push_back(1);
      window.padding.push_back(phase.padding);
      window.dilation.push_back(phase.dilation);
    }
    Formula(call).result(out.dtype());
    dispatch(call);
  }
}

Tensor conv_weight_gradient(const Conv& conv, const Tensor& gradient, const Tensor& image,
                            const Shape& weight_shape) {
  const Tensor result = reshape(WeightGradient(conv, gradient, image, weight_shape).compute(),
                                joined({weight_shape[0], space_of(weight_shape), weight_shape[1]}));
  Dims order{0, result.ndim() - 1};
  for (int axis = 1; axis + 1 < result.ndim(); ++axis) order.push_back(axis);
  return transpose(result, order);
}

}  // namespace treadle::detail
