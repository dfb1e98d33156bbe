// Sampling as a Gather for each tap, whose epilogue adds the weighted value to the sum so far.
#include <vector>

#include "ops/common.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"
#include "treadle/resampling.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::string_view grid_sample_op = "grid_sample";

enum class GridPadding : std::uint8_t { zeros, border, reflection };

GridPadding grid_padding(const std::string& name) {
  if (name == "zeros") return GridPadding::zeros;
  if (name == "border") return GridPadding::border;
  if (name == "reflection") return GridPadding::reflection;
  fail<ArgumentError>("grid_sample: padding_mode must be zeros, border or reflection, got \"{}\"",
                      name);
}

/// Along each axis.
std::int64_t grid_taps(const std::string& mode) {
  if (mode == "nearest") return 1;
  if (mode == "bilinear") return 2;
  if (mode == "bicubic") return 4;
  fail<ArgumentError>("grid_sample: mode must be bilinear, nearest or bicubic, got \"{}\"", mode);
}

/// The taps of all points along one axis. Each tensor is (taps, batch, 1, points).
class GridAxisTaps {
 public:
  /// `coordinates` is (batch, 1, points).
  GridAxisTaps(const Tensor& coordinates, std::int64_t size, DType dtype, DType index_type,
               const GridSampleOptions& options)
      : coordinates_(coordinates),
        size_(size),
        dtype_(dtype),
        taps_(grid_taps(options.mode)),
        padding_(grid_padding(options.padding_mode)),
        aligns_corners_(options.align_corners) {
    const std::int64_t lowest = taps_ == 4 ? -1 : 0;
    offsets_ =
        reshape(arange(lowest, lowest + taps_, {dtype, coordinates.device()}), {-1, 1, 1, 1});
    places = for_each_tap(index_type, [&](Formula& formula, Term position, Term offset) {
      return place_of(formula, position, offset, index_type);
    });
    if (taps_ == 1) return;
    weights = for_each_tap(
        dtype, [&](Formula&, Term position, Term offset) { return weight_of(position, offset); });
  }

  /// Positions in the image, or -1 where a tap reads zero.
  Tensor places;
  /// Undefined for the nearest input.
  Tensor weights;

 private:
  template <class Definition>
  Tensor for_each_tap(DType dtype, Definition define) const {
    Call call(grid_sample_op);
    Formula formula(call);
    const Term from_edge = formula.input(coordinates_).cast(dtype_) + 1;
    Term position = from_edge * formula.param(span() / 2, dtype_);
    if (!aligns_corners_) position = position + -0.5;
    // The cubic filter pads each tap instead.
    if (taps_ < 4) position = padded(formula, position);
    define(formula, position, formula.input(offsets_)).finish();
    Shape shape = coordinates_.shape();
    shape.insert(0, taps_);
    return dispatch(call, shape, dtype, {});
  }

  /// The distance that -1 to 1 stands for.
  double span() const { return static_cast<double>(aligns_corners_ ? size_ - 1 : size_); }

  Term padded(Formula& formula, Term position) const {
    if (padding_ == GridPadding::zeros) return position;
    if (padding_ == GridPadding::reflection && span() > 0) {
      const double margin = aligns_corners_ ? 0 : 0.5;
      const Term period = formula.param(2 * span(), dtype_);
      const Term shifted = position + margin;
      const Term rest = select(shifted < 0, -shifted, shifted) % period;
      const Term mirrored = period - rest;
      position = select(rest < mirrored, rest, mirrored) + -margin;
    }
    // At the very border there is no gradient.
    const Term zero = position.constant(0);
    const Term last = formula.param(size_ - 1, dtype_);
    const Term below_last = select(last <= position, last, position);
    return select(position <= zero, zero, below_last);
  }

  Term place_of(Formula& formula, Term position, Term offset, DType index_type) const {
    Term place = unary(taps_ == 1 ? Op::round : Op::floor, position) + offset;
    if (taps_ == 4) place = padded(formula, place);
    const Term index = place.cast(index_type);
    const Term last = formula.param(size_ - 1, index_type);
    // The second tap of a point on the far border lies outside, with a weight of 0.
    const Term is_not_before = place.constant(0) <= place;
    const Term is_inside = is_not_before & (index <= last);
    return select(is_inside, index, index.constant(-1));
  }

  Term weight_of(Term position, Term offset) const {
    // Unlike `abs`, this has the slope of the cell to the right at a whole position.
    const Term past = position - rounded_down(position) - offset;
    const Term is_ahead = offset > 0;
    const Term distance = select(is_ahead, -past, past);
    if (taps_ == 2) return 1 - distance;
    // Keys' kernel, with a slope of -0.75.
    const Term from_one = distance - 1;
    const Term from_two = distance - 2;
    const Term inner = ((distance * 1.25 - 1) * distance - 1) * from_one;
    const Term outer = from_two * from_two * from_one * -0.75;
    return select(magnitude(offset - 0.5) < 1, inner, outer);
  }

  Tensor coordinates_;
  std::int64_t size_;
  DType dtype_;
  std::int64_t taps_;
  GridPadding padding_;
  bool aligns_corners_;
  Tensor offsets_;
};

/// The row-major position in the image of one tap of each point, or -1.
Tensor flat_places(const std::vector<Tensor>& places, const Dims& space) {
  Call call(grid_sample_op);
  Formula formula(call);
  Term flat = formula.input(places[0]);
  Term least = flat;
  for (std::size_t axis = 1; axis < places.size(); ++axis) {
    const Term place = formula.input(places[axis]);
    flat = flat * formula.param(space[axis], flat.type()) + place;
    least = smaller(least, place);
  }
  const Term is_outside = least < 0;
  select(is_outside, flat.constant(-1), flat).finish();
  return dispatch(call, places[0].shape(), places[0].dtype(), {});
}

void check_grid(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  require_float(grid_sample_op, "the input", x);
  require_float(grid_sample_op, "grid", grid);
  if ((x.ndim() != 4 && x.ndim() != 5) ||
      element_count(slice_dims(x.shape(), 2, x.shape().size())) == 0) {
    fail<ShapeError>(
        "grid_sample: the input must be (batch, channels, space...), with 2 or 3 spatial axes that "
        "are not empty, got shape {}",
        x.shape());
  }
  if (grid.ndim() != x.ndim() || grid.shape()[0] != x.shape()[0] ||
      grid.shape().back() != x.ndim() - 2) {
    fail<ShapeError>(
        "grid_sample: grid must be (batch, space..., {}) with {} axes, got shape {} for {}",
        x.ndim() - 2, x.ndim(), grid.shape(), x.shape());
  }
  if (options.mode == "bicubic" && x.ndim() != 4) {
    fail<ShapeError>("grid_sample: mode bicubic needs an input with 4 axes, got shape {}",
                     x.shape());
  }
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  constexpr std::string_view op = grid_sample_op;
  check_grid(x, grid, options);
  const Dims space = slice_dims(x.shape(), 2, x.shape().size());
  const Dims samples = slice_dims(grid.shape(), 1, grid.shape().size() - 1);
  const Shape flat{x.shape()[0], x.shape()[1], element_count(samples)};
  Shape shape = slice_dims(flat, 0, 2);
  shape.append(samples);
  if (options.out.defined()) check_out(op, options.out, shape, x.dtype());
  Tensor image = x;
  Tensor points = grid;
  bring_together(op, options.out, image, points);
  image = reshape(image, {flat[0], flat[1], 1, element_count(space)});
  points = reshape(points, {flat[0], 1, flat[2], std::ssize(space)});

  const DType wide = compute_type(promote(x.dtype(), grid.dtype()));
  const DType index_type = element_count(space) >> 30 == 0 ? int32 : int64;
  std::vector<GridAxisTaps> axes;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    // A point lists its coordinates from the last axis to the first.
    const std::int64_t column = std::ssize(space) - 1 - static_cast<std::int64_t>(axis);
    axes.emplace_back(points(Slice{}, Slice{}, Slice{}, column), space[axis], wide, index_type,
                      options);
  }

  const std::int64_t taps = grid_taps(options.mode);
  const std::int64_t corners = element_count(filled_dims(space.size(), taps));
  Tensor total;
  for (std::int64_t corner = 0; corner < corners; ++corner) {
    std::vector<Tensor> places;
    std::vector<Tensor> weights;
    std::int64_t rest = corner;
    for (const GridAxisTaps& axis : axes) {
      places.push_back(axis.places(rest % taps));
      if (axis.weights.defined()) weights.push_back(axis.weights(rest % taps));
      rest /= taps;
    }
    // An index of -1 reads the last element, which is then dropped.
    Call call(op, Gather{.wraps_negative = true});
    call.inputs = {image, flat_places(places, space)};
    Formula formula(call);
    const Term is_outside = formula.input(Tensor(call.inputs[1])) < 0;
    const Term picked = formula.result(x.dtype()).cast(wide);
    const Term zero = picked.constant(0);
    // Either may be infinite or NaN, and must reach neither the result nor the other's gradient.
    Term value = select(is_outside, zero, picked);
    for (const Tensor& weight : weights) {
      value = value * select(is_outside, zero, formula.input(weight));
    }
    if (total.defined()) value = value + formula.input(total);
    value.finish();
    total = dispatch(call, flat, corner + 1 < corners ? wide : x.dtype(), {});
  }
  return deliver(op, reshape(total, shape), x.dtype(), options.out);
}

}  // namespace treadle
