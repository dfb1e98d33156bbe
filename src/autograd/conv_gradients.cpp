// The gradient of a convolution's weights, as matrix products over views.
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

Tensor channels_last(const Tensor& image) {
  Shape shape = image.shape();
  Strides strides = image.strides();
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  return view_of(image, shape, strides);
}

/// A row-major (batch, sizes..., channels) with `image` at `corner` and zeros round it.
Tensor padded(const Tensor& image, const Dims& corner, const Dims& sizes) {
  const Shape shape = joined({image.shape()[0], sizes, image.shape()[1]});
  check_shape("backward", shape);
  Tensor whole = allocate(shape, image.dtype(), image.device()).assign(0);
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
    return by_unfolding();
  }

 private:
  Dims padded_sizes() const {
    Dims sizes;
    for (std::size_t i = 0; i < kernel_.size(); ++i) {
      const std::int64_t padding = conv_.window.padding[i];
      const std::int64_t reach = (outputs_[i] - 1) * conv_.window.stride[i] +
                                 (kernel_[i] - 1) * conv_.window.dilation[i] + 1;
      sizes.push_back(std::max(image_.shape()[i + 2] + padding, reach));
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
    return volume(padded_sizes()) >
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
    const Dims sizes = padded_sizes();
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

  /// Copies the windows into the rows of a matrix, for a few images at a time.
  Tensor by_unfolding() const {
    const std::int64_t most_elements = image_.device().state().is_cpu() ? 4 << 20 : 64 << 20;
    const Tensor all = windows();
    const std::int64_t images = image_.shape()[0];
    const bool shifts = conv_.window.stride[0] == 1 && 2 * slabs() <= kernel_[0] * outputs_[0];
    const std::int64_t copied = shifts ? all.size() / kernel_[0] : all.size();
    const std::int64_t each = ceil_div(images, ceil_div(copied, most_elements));
    Tensor total;
    for (std::int64_t first = 0; first < images; first += each) {
      const Slice some{first, first + each};
      const Tensor read = slice_axis(all, 1, some);
      const Tensor gradient = channels_last(gradient_(some));
      const Tensor part =
          shifts ? shifted_product(read, gradient) : unfolded_product(read, gradient);
      total = total.defined() ? total + part : part;
    }
    return total;
  }

  Tensor unfolded_product(const Tensor& windows, const Tensor& gradient) const {
    const Tensor columns = reshape(windows, {conv_.groups, -1, element_count(kernel_) * channels_});
    return product_as(as_rows(gradient), columns, conv_.precision, compute_type(image_.dtype()));
  }

  /// The positions along the first spatial axis that the windows read, at a stride of 1.
  std::int64_t slabs() const { return outputs_[0] + (kernel_[0] - 1) * conv_.window.dilation[0]; }

  /// With the first spatial axis outermost, its taps only shift the matrix by whole slabs of rows,
  /// so they need no copies. No input meets an output whose window misses it, where an infinity
  /// would give NaN.
  Tensor shifted_product(const Tensor& windows, const Tensor& gradient) const {
    // A large image is a product of its own. Adding those up costs less than moving its gradient.
    const bool is_large = element_count(outputs_) >= 2 * element_count(kernel_) * channels_;
    const std::int64_t parts = is_large ? gradient.shape()[0] : 1;
    Shape shape = windows.shape();
    Strides strides = windows.strides();
    shape[2] = slabs();
    shape.erase(2 + outputs_.size());
    strides.erase(2 + outputs_.size());
    const Tensor unshifted = view_of(windows, shape, strides);
    const Tensor matrix = contiguous(is_large ? unshifted : swapaxes(unshifted, 1, 2));
    const std::int64_t width = element_count(kernel_) / kernel_[0] * channels_;
    const std::int64_t part = matrix.size() / conv_.groups / parts;
    const std::int64_t slab = part / slabs();
    const Tensor columns =
        view_of(matrix, {parts, kernel_[0], conv_.groups, outputs_[0] * slab / width, width},
                {part, conv_.window.dilation[0] * slab, parts * part, width, 1});
    const Tensor rows = reshape(is_large ? gradient : swapaxes(gradient, 0, 1),
                                {parts, 1, -1, conv_.groups, filters_});
    const Tensor sums = allocate({parts, conv_.groups, filters_, kernel_[0], width},
                                 compute_type(image_.dtype()), image_.device());
    product_as(transpose(rows, {0, 1, 3, 4, 2}), columns, conv_.precision, sums.dtype(),
               transpose(sums, {0, 3, 1, 2, 4}));
    return parts > 1 ? sum(sums, {.axis = 0}) : sums(0);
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

Tensor conv_weight_gradient(const Conv& conv, const Tensor& gradient, const Tensor& image,
                            const Shape& weight_shape) {
  const Tensor result = reshape(WeightGradient(conv, gradient, image, weight_shape).compute(),
                                joined({weight_shape[0], space_of(weight_shape), weight_shape[1]}));
  Dims order{0, result.ndim() - 1};
  for (int axis = 1; axis + 1 < result.ndim(); ++axis) order.push_back(axis);
  return transpose(result, order);
}

}  // namespace treadle::detail
