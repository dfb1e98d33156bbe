// Sampling images, and choosing among boxes.
#include "onnx/operators/common.hpp"
#include "treadle/resampling.hpp"
#include "treadle/sorting.hpp"

namespace treadle::detail::onnx {
namespace {

Tensor grid_sampled(In in) {
  const Tensor x = in[0];
  std::string mode = in.text("mode", "linear");
  if (mode == "linear" || mode == "cubic") mode.insert(0, "bi");
  if (!is_float(x.dtype())) refuse_form(fmt::format("an image of {}", x.dtype()));
  if (x.ndim() != 4 && (x.ndim() != 5 || mode == "bicubic")) {
    refuse_form(fmt::format("mode {} on an image of shape {}", mode, x.shape()));
  }
  return converted(
      grid_sample(x, in[1], {mode, in.text("padding_mode", "zeros"), in.flag("align_corners")}),
      x.dtype());
}

Tensor affine_grid(In in) {
  const Tensor theta = widened(in[0]);
  require_rank("theta", theta, 3, 3);
  const Shape size = in.integers("size");
  check_shape("size", size);
  const std::int64_t axes = theta.shape()[1];
  require_length("size", size.size(), axes + 2);
  // (batch, 1..., axes, axes + 1), so that a column broadcasts over the grid.
  const Tensor columns = expand_dims(theta, axes_from(1, axes + 1));
  Tensor grid = columns(Ellipsis{}, axes);
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    const std::int64_t count = size[axis + 2];
    const Tensor steps = arange(count, in.made_as(theta.dtype())) * 2;
    const Tensor line = in.flag("align_corners") ? steps / std::max<std::int64_t>(count - 1, 1) - 1
                                                 : (steps + 1) / count - 1;
    grid = grid + placed_along(line, axis + 1, axes + 2) * columns(Ellipsis{}, axes - 1 - axis);
  }
  return converted(grid, in.layout(0).dtype());
}

/// Opposite corners in order, each (..., 2).
struct Boxes {
  Tensor low;
  Tensor high;

  Tensor area() const { return prod(relu(high - low), -1); }
};

Boxes boxes_of(const Tensor& numbers, bool are_centres_and_sizes) {
  const Tensor a = numbers(Ellipsis{}, Slice{0, 2});
  const Tensor b = numbers(Ellipsis{}, Slice{2, 4});
  if (are_centres_and_sizes) return {a - b / 2, a + b / 2};
  return {minimum(a, b), maximum(a, b)};
}

/// Each turn keeps the best box that is left of every class, and drops those that overlap it.
Tensor suppress_non_maxima(In in) {
  const Tensor scores = in[1];
  require_rank("scores", scores, 3, 3);
  const Shape& size = scores.shape();
  if (in.layout(0).shape() != Shape{size[0], size[2], 4}) {
    fail<ShapeError>("boxes must be (batch, boxes, 4) for scores {}, got {}", size,
                     in.layout(0).shape());
  }
  const Tensor is_candidate = in.given("score_threshold") ? scores > in.real("score_threshold")
                                                          : logical_not(isnan(scores));
  const auto most = scores.size() > 0 ? max(sum(is_candidate, 2)).item<std::int64_t>() : 0;
  const std::int64_t turns = std::min(most, in.integer("max_output_boxes_per_class", 0));
  if (turns <= 0) return empty({0, 3}, in.made_as(int64));

  // All of these are (batch, classes, the best candidates in order).
  const Tensor order = topk(where(isnan(scores), -infinity, scores), most).indices;
  Tensor is_left = take_along_axis(is_candidate, order);
  const Boxes boxes = boxes_of(take_along_axis(expand_dims(in[0], 1), expand_dims(order, 3), {2}),
                               in.flag("center_point_box"));
  const Tensor areas = boxes.area();
  const Tensor positions = positions_along(order, 2);
  Tensor is_kept = zeros_like(is_left);
  constexpr std::int64_t turns_between_waits = 8;
  for (std::int64_t turn = 1; turn <= turns; ++turn) {
    const Tensor best = argmax(is_left, {.axis = 2, .keepdims = true});
    const auto of_best = [&](const Tensor& x) {
      return take_along_axis(x, expand_dims(best, 3), {2});
    };
    const Tensor shared =
        Boxes{maximum(boxes.low, of_best(boxes.low)), minimum(boxes.high, of_best(boxes.high))}
            .area();
    const Tensor overlaps =
        shared / (areas + take_along_axis(areas, best) - shared) > in.real("iou_threshold", 0);
    const Tensor is_best = positions == best;
    is_kept = is_kept | (is_left & is_best);
    is_left = is_left & ~(overlaps | is_best);
    if (turn % turns_between_waits == 0 && !any(is_left).item<bool>()) break;
  }
  const Tensors kept = nonzero(is_kept);
  return stack({kept[0], kept[1], order(kept[0], kept[1], kept[2])}, {1});
}

}  // namespace

Operators image_operators() {
  return {
      {"GridSample(X, grid) align_corners mode=linear|bilinear|nearest|cubic|bicubic "
       "padding_mode=zeros|border|reflection",
       grid_sampled},
      {"AffineGrid(theta, #size) align_corners", affine_grid, Trait::grows},
      {"NonMaxSuppression(boxes, scores, #max_output_boxes_per_class?, #iou_threshold?, "
       "#score_threshold?) center_point_box=0|1",
       suppress_non_maxima, Trait::waits},
  };
}

}  // namespace treadle::detail::onnx
