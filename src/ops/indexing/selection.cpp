// NumPy's advanced indexing. The basic items make a view. Its indexed axes are then seen as one, so
// that a read is one Gather and a write is one Scatter.
#include <numeric>

#include "ops/indexing/steps.hpp"
#include "runtime/history.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/indexing.hpp"
#include "treadle/layout.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::string_view subscript_op = "index";

/// `dims` with `dims[first:first + count]` replaced by `middle`.
Dims spliced(const Dims& dims, std::size_t first, std::size_t count, const Dims& middle) {
  Dims result = slice_dims(dims, 0, first);
  result.append(middle);
  result.append(slice_dims(dims, first + count, dims.size()));
  return result;
}

bool is_mask(const Tensor& picker) { return picker.dtype() == bool_; }

/// A view, and the masks and integer tensors that index a run of its axes. The result has their
/// broadcast shape in place of that run.
struct Subscript {
  Tensor view;
  std::size_t first = 0;
  std::size_t count = 0;
  std::vector<Tensor> pickers{};

  bool is_one_mask() const { return pickers.size() == 1 && is_mask(pickers[0]); }
  Shape result_shape(const Shape& picks) const {
    return spliced(view.shape(), first, count, picks);
  }
};

/// How many of the tensor's axes an item uses up. An ellipsis takes those that are left.
std::int64_t axes_indexed_by(const AdvancedIndex& item) {
  if (const auto* picker = std::get_if<Tensor>(&item)) return is_mask(*picker) ? picker->ndim() : 1;
  return std::holds_alternative<std::int64_t>(item) || std::holds_alternative<Slice>(item) ? 1 : 0;
}

/// The view of the basic items, in which each picker's axes are left whole.
Tensor basic_view(const Tensor& x, const std::vector<AdvancedIndex>& items) {
  std::vector<Index> basic;
  const auto add = [&]<class Item>(const Item& item) {
    if constexpr (!std::is_same_v<Item, Tensor>) {
      basic.emplace_back(item);
    } else if (is_mask(item) && item.ndim() == 0) {
      basic.emplace_back(NewAxis{});
    } else {
      basic.insert(basic.end(), axes_indexed_by(item), Slice{});
    }
  };
  for (const AdvancedIndex& item : items) std::visit(add, item);
  return x(basic);
}

/// Integers count as pickers here. If other items stand between two, their axes go to the front.
bool has_separated_pickers(const std::vector<AdvancedIndex>& items) {
  const auto picks = [](const AdvancedIndex& item) {
    return std::holds_alternative<Tensor>(item) || std::holds_alternative<std::int64_t>(item);
  };
  const auto run_end = std::find_if_not(std::ranges::find_if(items, picks), items.end(), picks);
  return std::any_of(run_end, items.end(), picks);
}

/// `picker` on `device`, for the axes of `shape` from `axis` on.
Tensor checked_picker(const Tensor& picker, const Shape& shape, std::size_t axis, Device device) {
  if (!is_mask(picker)) {
    if (is_integer(picker.dtype())) return indices_on(subscript_op, picker, device);
    fail<DTypeError>("index: a tensor must hold integers or booleans, got {}", picker.dtype());
  }
  const Shape covered = slice_dims(shape, axis, axis + picker.shape().size());
  // As in NumPy and the Array API standard, an empty axis of a mask fits any size.
  const auto fits_axis = [](std::int64_t own, std::int64_t size) {
    return own == size || own == 0;
  };
  if (!std::ranges::equal(picker.shape(), covered, fits_axis)) {
    fail<ShapeError>("index: a mask must have the shape {} of the axes that it indexes, got {}",
                     covered, picker.shape());
  }
  if (covered != picker.shape()) return zeros(covered, {bool_, device});
  return moved_implicitly(subscript_op, picker.ndim() == 0 ? flatten(picker) : picker, device);
}

Subscript parse_subscript(const Tensor& x, const std::vector<AdvancedIndex>& items, Device device) {
  Subscript subscript{basic_view(x, items)};
  std::int64_t spare_axes = x.ndim();
  for (const AdvancedIndex& item : items) spare_axes -= axes_indexed_by(item);

  Dims order;
  std::int64_t axis = 0;
  for (const AdvancedIndex& item : items) {
    if (const auto* picker = std::get_if<Tensor>(&item)) {
      subscript.pickers.push_back(checked_picker(*picker, subscript.view.shape(), axis, device));
      for (std::int64_t i = axes_indexed_by(subscript.pickers.back()); i > 0; --i) {
        order.push_back(axis++);
      }
    } else if (!std::holds_alternative<std::int64_t>(item)) {
      axis += std::holds_alternative<Ellipsis>(item) ? spare_axes : 1;
    }
  }
  subscript.count = order.size();
  if (order.empty()) return subscript;
  if (!has_separated_pickers(items)) {
    subscript.first = order[0];
    return subscript;
  }
  for (std::int64_t other = 0; other < subscript.view.ndim(); ++other) {
    if (std::ranges::count(order, other) == 0) order.push_back(other);
  }
  subscript.view = transpose(subscript.view, order);
  return subscript;
}

/// Leaves one tensor of integers for each indexed axis, and gives their broadcast shape.
Shape resolve_masks(Subscript& subscript) {
  const Tensor view = subscript.view;
  if (subscript.is_one_mask()) {
    // Where the mask's axes merge, flat positions need not be taken apart and put together again.
    const Shape merged = subscript.result_shape(subscript.pickers[0].size());
    if (const auto strides = reshaped_strides(view.shape(), view.strides(), merged)) {
      subscript.view = view_of(view, merged, *strides);
      subscript.pickers[0] = flatten(subscript.pickers[0]);
      subscript.count = 1;
    }
  }
  std::vector<Tensor> indices;
  for (const Tensor& picker : subscript.pickers) {
    if (is_mask(picker)) {
      std::ranges::copy(nonzero(picker, {count_selected(subscript_op, picker)}),
                        std::back_inserter(indices));
    } else {
      indices.push_back(picker);
    }
  }
  Shape shape;
  for (const Tensor& each : indices) shape = broadcast(subscript_op, shape, each.shape());
  subscript.pickers = std::move(indices);
  return shape;
}

/// The indexed axes as one, which steps through memory from their lowest element to their highest.
/// Unless they merge, that passes over other elements too, but no valid index leads to those.
class MergedAxis {
 public:
  explicit MergedAxis(const Subscript& subscript) : subscript_(subscript) {
    const std::size_t last = subscript.first + subscript.count;
    sizes_ = slice_dims(subscript.view.shape(), subscript.first, last);
    strides_ = slice_dims(subscript.view.strides(), subscript.first, last);
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      if (sizes_[i] <= 1) strides_[i] = 0;
      step_ = std::gcd(step_, strides_[i]);
      lowest_ += std::min<std::int64_t>(strides_[i], 0) * (sizes_[i] - 1);
      span_ += std::abs(strides_[i]) * (sizes_[i] - 1);
    }
    step_ = std::max<std::int64_t>(step_, 1);
  }

  /// Whether it shows each element once and no others. A gradient can pass only through such a
  /// view.
  bool is_exact() const {
    return length() == element_count(sizes_) && !is_broadcast(sizes_, strides_);
  }

  Tensor view() const {
    const Tensor& whole = subscript_.view;
    return view_of(whole, subscript_.result_shape(length()),
                   spliced(whole.strides(), subscript_.first, subscript_.count, step_), lowest_);
  }

  /// Checks each index against its own axis. Where one is bad, the position is `otherwise`.
  Tensor positions(const Shape& picks, int otherwise) const {
    Tensor so_far;
    // As in NumPy, indices that pick nothing are not checked.
    Shape shape = element_count(picks) == 0 ? picks : Shape();
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      shape = broadcast(subscript_op, shape, subscript_.pickers[i].shape());
      const Tensor indices = broadcast_to(subscript_.pickers[i], shape);
      Call call = index_check(subscript_op, indices, sizes_[i], {});
      Formula formula(call);
      const Term size = formula.param(sizes_[i], int64);
      const Term given = formula.input(indices).cast(int64);
      Term is_valid = (-size <= given) & (given < size);
      const Term index = formula.result(indices.dtype()).cast(int64);
      const std::int64_t pace = strides_[i] / step_;
      const Term start = formula.param(pace < 0 ? -pace * (sizes_[i] - 1) : 0, int64);
      Term position = select(index < 0, index + size, index) * formula.param(pace, int64) + start;
      if (so_far.defined()) {
        const Term earlier = formula.input(so_far);
        is_valid = is_valid & (earlier > -1);
        position = position + earlier;
      }
      select(is_valid, position, formula.param(otherwise, int64));
      so_far = dispatch(call, shape, int64, {});
    }
    return so_far;
  }

 private:
  std::int64_t length() const { return element_count(sizes_) == 0 ? 0 : span_ / step_ + 1; }

  const Subscript& subscript_;
  Shape sizes_;
  Strides strides_;
  std::int64_t step_ = 0;
  std::int64_t lowest_ = 0;
  std::int64_t span_ = 0;
};

/// Whether the Gather or Scatter can take the one tensor of indices as it is, and check it. A call
/// with an empty result would not.
bool has_plain_indices(const Subscript& subscript) {
  return subscript.count == 1 && subscript.view.size() > 0;
}

bool is_recorded(const Tensor& x) { return is_recording() && x.requires_grad(); }

Tensor read_at_indices(Subscript subscript, const Shape& picks) {
  if (has_plain_indices(subscript)) {
    return gather_slices(subscript_op, subscript.view, subscript.pickers[0], subscript.first, {},
                         {});
  }
  if (is_recorded(subscript.view) && !MergedAxis(subscript).is_exact()) {
    subscript.view = subscript.view.copy();
  }
  const MergedAxis axis(subscript);
  return gather_slices(subscript_op, axis.view(), axis.positions(picks, 0), subscript.first, {},
                       {});
}

/// `values` has the rank of what the indices select, and broadcasts to that.
void write_at_indices(Subscript subscript, const Shape& picks, Tensor values) {
  const std::size_t first = subscript.first;
  const Shape outer = spliced(values.shape(), first, picks.size(), {});
  values = reshape(broadcast_to(values, spliced(outer, first, 0, picks)),
                   spliced(outer, first, 0, element_count(picks)));
  Shape line = filled_dims(outer.size() + 1, 1);
  line[first] = element_count(picks);

  const Tensor target = subscript.view;
  Scatter rule{Scatter::Kind::replace, first};
  if (has_plain_indices(subscript)) {
    return scatter_into(subscript_op, rule, values, reshape(subscript.pickers[0], line), target,
                        target);
  }
  const bool needs_copy =
      (is_recorded(target) || is_recorded(values)) && !MergedAxis(subscript).is_exact();
  if (needs_copy) subscript.view = target.copy();
  const MergedAxis axis(subscript);
  const Tensor merged = axis.view();
  rule.wraps_negative = rule.checks_indices = false;
  scatter_into(subscript_op, rule, values, reshape(axis.positions(picks, -1), line), merged,
               merged);
  if (needs_copy) target.assign(subscript.view);
}

/// Each selected element gets the same values, so nothing needs counting.
void fill_under_mask(const Subscript& subscript, const Operand& values) {
  const Tensor& view = subscript.view;
  const Tensor& mask = subscript.pickers[0];
  Shape mask_shape = mask.shape();
  mask_shape.resize(view.shape().size() - subscript.first, 1);
  Call call(subscript_op);
  Formula formula(call);
  const Term is_selected = formula.input(reshape(mask, mask_shape));
  const Term value = formula.operand(values, view.dtype());
  select(is_selected, value, formula.input(view));
  dispatch(call, view.shape(), view.dtype(), view);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor Selection::copy() const {
  std::vector<Tensor> operands{x_};
  for (const AdvancedIndex& item : items_) {
    if (const auto* picker = std::get_if<Tensor>(&item)) operands.push_back(*picker);
  }
  const Device device = choose_device({}, operands);
  Subscript subscript = parse_subscript(x_, items_, device);
  subscript.view = moved_implicitly(subscript_op, subscript.view, device);
  if (subscript.pickers.empty()) return subscript.view.copy();
  if (subscript.is_one_mask() && subscript.count == subscript.view.shape().size()) {
    const Tensor& mask = subscript.pickers[0];
    return compress(subscript_op, mask, count_selected(subscript_op, mask), subscript.view);
  }
  const Shape picks = resolve_masks(subscript);
  return read_at_indices(subscript, picks);
}

void Selection::assign(const Operand& source) const {
  Subscript subscript = parse_subscript(x_, items_, x_.device());
  const Tensor view = subscript.view;
  if (subscript.pickers.empty()) {
    view.assign(source);
    return;
  }
  check_out(subscript_op, view, view.shape(), view.dtype());
  if (subscript.is_one_mask()) {
    if (source.is_scalar()) {
      return fill_under_mask(subscript, fitted(subscript_op, source.scalar(), view.dtype()));
    }
    const Shape one_pick = subscript.result_shape(1);
    const Tensor values = with_rank(source.tensor(), one_pick.size());
    if (broadcasts_to(values.shape(), one_pick)) {
      const Shape shape =
          spliced(values.shape(), subscript.first, 1, filled_dims(subscript.count, 1));
      return fill_under_mask(subscript, reshape(values, shape));
    }
  }
  const Shape picks = resolve_masks(subscript);
  const Shape shape = subscript.result_shape(picks);
  const Tensor values =
      with_rank(values_on(subscript_op, source, view.dtype(), view.device()), shape.size());
  if (!broadcasts_to(values.shape(), shape)) {
    fail<ShapeError>("index: the source must broadcast to the selected shape {}, got {}", shape,
                     source.tensor().shape());
  }
  write_at_indices(subscript, picks, values);
}

void Selection::operator+=(const Operand& other) const { assign(copy() += other); }
void Selection::operator-=(const Operand& other) const { assign(copy() -= other); }
void Selection::operator*=(const Operand& other) const { assign(copy() *= other); }
void Selection::operator/=(const Operand& other) const { assign(copy() /= other); }

}  // namespace treadle
