// Contracts two operands at a time. Each pair is a batched matrix product where it can be.
#include "ops/arrays/contraction.hpp"

#include <array>

#include "ops/matmul.hpp"
#include "treadle/layout.hpp"
#include "treadle/products.hpp"

namespace treadle {
namespace detail {
namespace {

LabelSet label_set(const Dims& labels) {
  LabelSet set;
  for (const std::int64_t label : labels) set.set(label);
  return set;
}

/// Those of `labels` that are `wanted`, in their order.
Dims labels_among(const Dims& labels, const LabelSet& wanted) {
  Dims found;
  for (const std::int64_t label : labels) {
    if (wanted[label]) found.push_back(label);
  }
  return found;
}

Dims chained_dims(Dims first, const Dims& second, const Dims& third = {}) {
  first.append(second);
  first.append(third);
  return first;
}

/// A view with an axis for each of `labels`. Axes that share a label give their diagonal, and a
/// label that `x` lacks has size 1. Any other axis of `x` has size 1, and goes.
Tensor arranged(const Labelled& x, const Dims& labels) {
  Shape shape = filled_dims(labels.size(), 1);
  Strides strides = filled_dims(labels.size(), 0);
  for (std::size_t axis = 0; axis < x.labels.size(); ++axis) {
    if (x.tensor.shape()[axis] == 1) continue;
    const std::ptrdiff_t place = std::ranges::find(labels, x.labels[axis]) - labels.begin();
    shape[place] = x.tensor.shape()[axis];
    strides[place] += x.tensor.strides()[axis];
  }
  return view_of(x.tensor, shape, strides);
}

/// Without repeated labels or axes of size 1, which leaves nothing to broadcast.
Labelled simplified(const Labelled& x) {
  Dims labels;
  for (std::size_t axis = 0; axis < x.labels.size(); ++axis) {
    const bool is_new = !label_set(labels)[x.labels[axis]];
    if (is_new && x.tensor.shape()[axis] != 1) labels.push_back(x.labels[axis]);
  }
  return {arranged(x, labels), labels};
}

class Contraction {
 public:
  Contraction(std::string_view op, std::vector<Labelled> operands, const Dims& output,
              const MatmulOptions& options)
      : op_(op), operands_(std::move(operands)), output_(output), options_(options) {
    std::vector<Tensor> tensors;
    for (const Labelled& operand : operands_) tensors.push_back(operand.tensor);
    const Device device = choose_device(options.out, tensors);
    dtype_ = tensors.front().dtype();
    sizes_.fill(1);
    for (Labelled& operand : operands_) {
      dtype_ = promote(dtype_, operand.tensor.dtype(), op);
      operand = simplified({moved_implicitly(op, operand.tensor, device), operand.labels});
      for (std::size_t axis = 0; axis < operand.labels.size(); ++axis) {
        sizes_[operand.labels[axis]] = operand.tensor.shape()[axis];
      }
    }
  }

  Tensor run() {
    if (options_.out.defined()) check_out(op_, options_.out, shape_of(output_), dtype_);
    // A lone operand goes this way even with nothing to sum, so that the result is no view of it.
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const LabelSet kept = needed_besides(i, i);
      if (operands_.size() > 1 && (label_set(operands_[i].labels) & ~kept).none()) continue;
      operands_[i] = sum_of_products({operands_[i]}, kept, step_type(operands_.size() == 1));
    }
    while (operands_.size() > 1) {
      const auto [i, j] = best_pair();
      operands_[i] = multiply_pair(operands_[i], operands_[j], needed_besides(i, j),
                                   step_type(operands_.size() == 2));
      operands_.erase(operands_.begin() + static_cast<std::ptrdiff_t>(j));
    }
    return deliver(op_, arranged(operands_.front(), output_), dtype_, options_.out);
  }

 private:
  /// A 16-bit float is rounded only once.
  DType step_type(bool is_last) const {
    return is_last || !is_float(dtype_) ? dtype_ : compute_type(dtype_);
  }

  Shape shape_of(const Dims& labels) const {
    Shape shape;
    for (const std::int64_t label : labels) shape.push_back(sizes_[label]);
    return shape;
  }

  double volume(const LabelSet& labels) const {
    double count = 1;
    for (std::size_t label = 0; label < label_count; ++label) {
      if (labels[label]) count *= static_cast<double>(sizes_[label]);
    }
    return count;
  }

  /// The labels of the output, and of every operand but these two.
  LabelSet needed_besides(std::size_t i, std::size_t j) const {
    LabelSet needed = label_set(output_);
    for (std::size_t other = 0; other < operands_.size(); ++other) {
      if (other != i && other != j) needed |= label_set(operands_[other].labels);
    }
    return needed;
  }

  /// The greedy order: the pair whose result frees the most memory, and then the cheaper one.
  std::pair<std::size_t, std::size_t> best_pair() const {
    std::pair<std::size_t, std::size_t> best{0, 1};
    std::optional<std::pair<double, double>> least;
    for (std::size_t j = 1; j < operands_.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const LabelSet a = label_set(operands_[i].labels);
        const LabelSet b = label_set(operands_[j].labels);
        const double growth = volume((a | b) & needed_besides(i, j)) - volume(a) - volume(b);
        const std::pair cost(growth, volume(a | b));
        if (least && *least <= cost) continue;
        least = cost;
        best = {i, j};
      }
    }
    return best;
  }

  /// The labels of `factors`, each once.
  Dims labels_of(const std::vector<Labelled>& factors, LabelSet wanted) const {
    Dims labels;
    for (const Labelled& factor : factors) {
      const Dims added = labels_among(factor.labels, wanted);
      if (labels.size() + added.size() > max_rank) {
        fail<ShapeError>("{}: a partial product has at most {} axes, got {}", op_, max_rank,
                         labels.size() + added.size());
      }
      labels.append(added);
      wanted &= ~label_set(added);
    }
    return labels;
  }

  /// One pass over the factors: a Reduce, or with nothing to sum, a Map.
  Labelled sum_of_products(const std::vector<Labelled>& factors, const LabelSet& kept,
                           DType dtype) const {
    const Dims labels = labels_of(factors, LabelSet().set());
    Reduce reduce{.shape = shape_of(labels), .source_inputs = factors.size()};
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      if (!kept[labels[axis]]) reduce.axes |= AxisMask{1} << axis;
    }
    const bool sums = reduce.axes != 0;
    Call call(op_);
    Formula formula(call, sums ? reduce.source : call.epilogue);
    std::optional<Term> product;
    for (const Labelled& factor : factors) {
      const Term value = formula.input(arranged(factor, labels)).cast(number_type(dtype));
      product = product ? *product * value : value;
    }
    if (sums) {
      call.primitive = reduce;
      Formula(call).result(number_type(dtype));
    }
    const Dims remaining = labels_among(labels, kept);
    return {dispatch(call, shape_of(remaining), dtype, {}), remaining};
  }

  Labelled multiply_pair(const Labelled& a, const Labelled& b, const LabelSet& kept,
                         DType dtype) const {
    const LabelSet shared = label_set(a.labels) & label_set(b.labels);
    const Dims batch = labels_among(a.labels, shared & kept);
    const Dims inner = labels_among(a.labels, shared & ~kept);
    const Dims rows = labels_among(a.labels, ~shared);
    const Dims columns = labels_among(b.labels, ~shared);
    // Elementwise products and dot products gain nothing from a matrix product's tiles.
    if (inner.empty() || (rows.empty() && columns.empty())) {
      return sum_of_products({a, b}, kept, dtype);
    }
    labels_of({a, b}, kept);
    const auto as_matrices = [&](const Labelled& x, const Dims& down, const Dims& across) {
      const Shape sides{element_count(shape_of(down)), element_count(shape_of(across))};
      const bool is_wide_enough = x.tensor.dtype() == dtype || x.tensor.dtype() == dtype_;
      const Labelled typed{is_wide_enough ? x.tensor : x.tensor.astype(step_type(false)), x.labels};
      return reshape(arranged(typed, chained_dims(batch, down, across)),
                     chained_dims(shape_of(batch), sides));
    };
    Product product(op_, as_matrices(a, rows, inner), as_matrices(b, inner, columns),
                    options_.precision.value_or(scoped_precision()));
    const Dims labels = chained_dims(batch, rows, columns);
    return {reshape(product.run(product.result(), dtype, {}), shape_of(labels)), labels};
  }

  std::string_view op_;
  std::vector<Labelled> operands_;
  Dims output_;
  MatmulOptions options_;
  DType dtype_ = float32;
  std::array<std::int64_t, label_count> sizes_{};
};

/// `count` labels in a row.
Dims label_range(std::int64_t first, std::int64_t count) {
  Dims labels;
  for (std::int64_t i = 0; i < count; ++i) labels.push_back(first + i);
  return labels;
}

}  // namespace

Tensor contract(std::string_view op, std::vector<Labelled> operands, const Dims& output,
                const MatmulOptions& options) {
  return Contraction(op, std::move(operands), output, options).run();
}

}  // namespace detail

using namespace detail;

Tensor vecdot(const Tensor& a, const Tensor& b, const VecdotOptions& options) {
  const auto vectors_last = [&](const Tensor& x) {
    normalize_axis("vecdot", options.axis, x.shape().size());
    return moveaxis(x, options.axis, -1);
  };
  const Tensor left = vectors_last(a);
  const Tensor right = vectors_last(b);
  if (left.shape().back() != right.shape().back() || !try_broadcast(left.shape(), right.shape())) {
    fail<ShapeError>("vecdot: axis {} must have one size, and the others broadcast, got {} and {}",
                     options.axis, a.shape(), b.shape());
  }
  const int rank = std::max(a.ndim(), b.ndim());
  return contract("vecdot",
                  {{left, label_range(rank - a.ndim(), a.ndim())},
                   {right, label_range(rank - b.ndim(), b.ndim())}},
                  label_range(0, rank - 1), {options.out});
}

Tensor tensordot(const Tensor& a, const Tensor& b, std::int64_t axes,
                 const MatmulOptions& options) {
  if (axes < 0 || axes > std::min(a.ndim(), b.ndim())) {
    fail<ShapeError>("tensordot: axes must be from 0 to the lower rank of {} and {}, got {}",
                     a.shape(), b.shape(), axes);
  }
  return tensordot(a, b, label_range(a.ndim() - axes, axes), label_range(0, axes), options);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& a_axes, const Dims& b_axes,
                 const MatmulOptions& options) {
  if (a_axes.size() != b_axes.size()) {
    fail<ShapeError>("tensordot: both lists must have as many axes, got {} and {}", a_axes, b_axes);
  }
  const std::size_t rank = a.shape().size() + b.shape().size() - 2 * a_axes.size();
  axis_mask("tensordot", a_axes, a.shape().size());
  axis_mask("tensordot", b_axes, b.shape().size());
  const Labelled left{a, label_range(0, a.ndim())};
  Labelled right{b, label_range(max_rank, b.ndim())};
  LabelSet free = LabelSet().set();
  for (std::size_t i = 0; i < a_axes.size(); ++i) {
    const std::size_t own = normalize_axis("tensordot", a_axes[i], a.shape().size());
    const std::size_t other = normalize_axis("tensordot", b_axes[i], b.shape().size());
    if (a.shape()[own] != b.shape()[other]) {
      fail<ShapeError>("tensordot: axes {} of {} and {} of {} must have the same sizes", a_axes,
                       a.shape(), b_axes, b.shape());
    }
    right.labels[other] = left.labels[own];
    free.reset(own);
  }
  if (rank > max_rank) {
    fail<ShapeError>("tensordot: a tensor has at most {} axes, got {}", max_rank, rank);
  }
  return contract("tensordot", {left, right},
                  chained_dims(labels_among(left.labels, free), labels_among(right.labels, free)),
                  options);
}

}  // namespace treadle
