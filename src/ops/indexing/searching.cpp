// Binary search. All values take each step together, as one Gather whose epilogue compares.
#include "ops/elementwise/lost_numbers.hpp"
#include "ops/indexing/steps.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"
#include "treadle/sorting.hpp"

namespace treadle {
namespace detail {
namespace {

/// Whether `a` comes before `b` in Sort's order.
Term sorts_before(Term a, Term b) {
  if (!is_float(a.type())) return a < b;
  return (a == a) & !(b <= a);
}

/// Whether the element of a sorted row lies before the place where `value` would go.
Term lies_before_place(Term element, Term value, bool is_right) {
  // No type holds both uint64 and a signed integer, but a negative one is below every uint64.
  if (element.type() == uint64 && value.type() != uint64 && is_integer(value.type())) {
    return (value.cast(int64) > -1) & lies_before_place(element, value.cast(uint64), is_right);
  }
  if (value.type() == uint64 && element.type() != uint64 && is_integer(element.type())) {
    return (element.cast(int64) < 0) | lies_before_place(element.cast(uint64), value, is_right);
  }
  const DType type = number_type(promote(element.type(), value.type()));
  const Term left = element.cast(type);
  const Term right = value.cast(type);
  return is_right ? !sorts_before(right, left) : sorts_before(left, right);
}

/// An operand as a tensor that compares with `other` as it would in `==`.
Tensor comparand(std::string_view op, const Operand& operand, const Operand& other, Device device) {
  if (!operand.is_scalar()) {
    Tensor given = moved_implicitly(op, operand.tensor(), device);
    const bool is_narrowed = given.ndim() == 0 && !other.is_scalar() && other.tensor().ndim() > 0 &&
                             is_float(other.tensor().dtype()) &&
                             given.dtype() != other.tensor().dtype();
    if (!is_narrowed) return given;
    // It is rounded to the other's type, unless that would turn it into zero or infinity.
    const Tensor rounded = given.astype(other.tensor().dtype());
    return where(logical_or(rounded == 0, isinf(rounded)), given, rounded);
  }
  const Scalar number = operand.scalar();
  DType dtype = natural_type(number);
  if (!other.is_scalar() && is_float(other.tensor().dtype())) {
    dtype = other.tensor().dtype();
    if (is_lost_in(number, dtype)) dtype = device.supports(float64) ? float64 : float32;
  }
  return values_on(op, number, dtype, device);
}

}  // namespace

Tensor search_rows(std::string_view op, const Tensor& rows, const Tensor& values, bool is_right,
                   const Tensor& out) {
  const std::int64_t size = rows.shape().back();
  const DType narrow = size <= INT32_MAX ? int32 : int64;
  // The place lies from `lowest` to `lowest + length`.
  Tensor lowest = broadcast_to(zeros({}, {narrow, values.device()}), values.shape());
  if (size == 0) return deliver(op, lowest, int64, out);
  for (std::int64_t length = size;; length -= length / 2) {
    const std::int64_t step = std::max<std::int64_t>(length / 2, 1);
    Call call(op, Gather{.wraps_negative = false});
    call.inputs = {rows(Ellipsis{}, Slice{step - 1}), lowest};
    Formula formula(call);
    const Term element = formula.result(rows.dtype());
    const Term is_further = lies_before_place(element, formula.input(values), is_right);
    const Term place = formula.input(lowest);
    select(is_further, place + formula.param(step, narrow), place);
    if (length == 1) return dispatch(call, values.shape(), int64, out);
    lowest = dispatch(call, values.shape(), narrow, {});
  }
}

}  // namespace detail

using namespace detail;

Tensor searchsorted(const Tensor& sorted, const Operand& values,
                    const SearchSortedOptions& options) {
  constexpr std::string_view op = "searchsorted";
  if (sorted.ndim() != 1) {
    fail<ShapeError>("{}: the sorted tensor must have one axis, got {}", op, sorted.shape());
  }
  if (options.side != "left" && options.side != "right") {
    fail<ArgumentError>("{}: side must be left or right, got \"{}\"", op, options.side);
  }
  const Tensor& sorter = options.sorter;
  if (sorter.defined() && sorter.shape() != sorted.shape()) {
    fail<ShapeError>("{}: sorter must have the tensor's shape {}, got {}", op, sorted.shape(),
                     sorter.shape());
  }
  const Device device = choose_device(options.out, {{sorted, values.tensor(), sorter}});
  Tensor row = moved_implicitly(op, sorted, device);
  if (sorter.defined()) row = gather_slices(op, row, sorter, 0, {}, {});
  return search_rows(op, row, comparand(op, values, sorted, device), options.side == "right",
                     options.out);
}

Tensor isin(const Operand& elements, const Operand& members, const IsInOptions& options) {
  constexpr std::string_view op = "isin";
  const Device device = choose_device(options.out, {{elements.tensor(), members.tensor()}});
  const Tensor wanted = comparand(op, elements, members, device);
  const Tensor listed = flatten(comparand(op, members, elements, device));
  if (listed.size() == 0) {
    return deliver(op, full(wanted.shape(), options.invert, {bool_, device}), bool_, options.out);
  }
  const Tensor row = sort_rows(op, {}, listed, listed.size());
  // Without the last member, the search cannot end past it.
  const Tensor places = search_rows(op, row(Slice{.stop = -1}), wanted, false);
  const Tensor nearest = gather_slices(op, row, places, 0, {}, {});
  if (options.out.defined()) check_out(op, options.out, wanted.shape(), bool_);
  return binary(options.invert ? BinaryOp::not_equal : BinaryOp::equal, nearest, wanted,
                {options.out});
}

}  // namespace treadle
