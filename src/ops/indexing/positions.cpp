// Operations that turn masks and counts into positions, and positions into masks.
#include "ops/indexing/steps.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/indexing.hpp"
#include "treadle/layout.hpp"
#include "treadle/sorting.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::string_view repeat_op = "repeat";

Tensor repeat_evenly(const Tensor& x, std::size_t axis, std::int64_t times, const Tensor& out) {
  Shape stretched = x.shape();
  stretched.insert(axis + 1, times);
  check_shape(repeat_op, stretched);
  Shape shape = x.shape();
  shape[axis] *= times;
  if (out.defined()) check_out(repeat_op, out, shape, x.dtype());
  Tensor result = out.defined() ? out : allocate(shape, x.dtype(), x.device());
  // An axis can always be split in a view.
  deliver(repeat_op, broadcast_to(expand_dims(x, static_cast<std::int64_t>(axis + 1)), stretched),
          x.dtype(), reshape(result, stretched));
  return result;
}

/// Which slice each place of the result shows. `counts` has one for each slice.
Tensor repeated_positions(const Tensor& counts, std::optional<std::int64_t> size) {
  if (counts.size() == 0) return zeros(size.value_or(0), {int64, counts.device()});
  const Tensor ends = cumulative_sum(counts);
  if (size) {
    require_all("repeat: counts must not be negative", counts >= 0);
  } else {
    const Tensor highest = max(counts);
    check_length(repeat_op, "a count", read_size(repeat_op, min(counts)));
    // The total cannot have overflowed then.
    check_shape(repeat_op, {counts.size(), read_size(repeat_op, highest)});
    size = read_size(repeat_op, ends(-1));
  }
  // The position rises by one wherever a slice ends.
  const Tensor inner_ends = ends(Slice{.stop = -1});
  const Scatter rule{.kind = Scatter::Kind::add, .wraps_negative = false, .checks_indices = false};
  const Tensor rises = broadcast_to(ones({}, {int64, counts.device()}), inner_ends.shape());
  return cumulative_sum(scatter_onto(repeat_op, rule, rises, inner_ends, *size, 0));
}

}  // namespace
}  // namespace detail

using namespace detail;

std::vector<Tensor> nonzero(const Tensor& x, const SizeOptions& options) {
  constexpr std::string_view op = "nonzero";
  if (x.ndim() == 0) fail<ShapeError>("{}: the tensor needs at least one axis, got shape ()", op);
  const Tensor mask = as_type(x, bool_);
  const Tensor positions = compress(op, mask, count_selected(op, mask, options.size));
  if (x.ndim() == 1) return {positions};
  const Strides steps = row_major_strides(x.shape());
  std::vector<Tensor> coordinates;
  for (std::size_t axis = 0; axis < steps.size(); ++axis) {
    coordinates.push_back(map_unary(op, positions, int64, {}, [&](Formula& formula, Term position) {
      if (axis + 1 < steps.size()) {
        position = floored_quotient(position, formula.param(steps[axis], int64));
      }
      return axis == 0 ? position : position % formula.param(x.shape()[axis], int64);
    }));
  }
  return coordinates;
}

Tensor repeat(const Tensor& x, const Operand& repeats, const RepeatOptions& options) {
  const Tensor source = options.axis ? x : flatten(x);
  const std::size_t axis =
      normalize_axis(repeat_op, options.axis.value_or(0), source.shape().size());
  const DType type = repeats.is_scalar() ? repeats.scalar().dtype() : repeats.tensor().dtype();
  if (!is_integer(type)) fail<DTypeError>("repeat: counts must be integers, got {}", type);
  if (options.size) check_length(repeat_op, "size", *options.size);
  if (repeats.is_scalar()) {
    const auto times = fitted(repeat_op, repeats.scalar(), int64).as<std::int64_t>();
    check_length(repeat_op, "a count", times);
    if (!options.size) return repeat_evenly(source, axis, times, options.out);
  } else if (!broadcasts_to(repeats.tensor().shape(), source.shape()[axis])) {
    fail<ShapeError>("repeat: needs one count, or one for each of {} slices, got shape {}",
                     source.shape()[axis], repeats.tensor().shape());
  }
  const Device device = choose_device(options.out, {{x, repeats.tensor()}});
  const Tensor counts = repeats.is_scalar() ? values_on(repeat_op, repeats, int64, device)
                                            : indices_on(repeat_op, repeats.tensor(), device);
  const Tensor positions =
      repeated_positions(broadcast_to(counts, source.shape()[axis]), options.size);
  return gather_slices(repeat_op, source, positions, axis, {}, options.out);
}

Tensor one_hot(const Tensor& indices, const OneHotOptions& options) {
  constexpr std::string_view op = "one_hot";
  const Device device = choose_device(options.out, {&indices, 1});
  const Tensor classes = indices_on(op, indices, device);
  std::int64_t count = options.num_classes;
  if (count == -1) {
    if (indices.size() == 0) fail<ArgumentError>("{}: an empty tensor needs num_classes", op);
    count = std::clamp<std::int64_t>(read_size(op, max(classes)), 0, max_elements) + 1;
  }
  check_length(op, "num_classes", count);
  Call check = index_check(op, classes, count, {.wraps_negative = false});
  const Tensor checked = run_bare(check, classes.shape(), classes.dtype());

  Shape shape = indices.shape();
  shape.push_back(count);
  Call call(op);
  Formula formula(call);
  const Term wanted = formula.input(expand_dims(checked, -1)).cast(int64);
  (wanted == formula.input(arange(count, {.device = device}))).finish();
  return dispatch(call, shape, options.dtype.value_or(int64), options.out);
}

}  // namespace treadle
