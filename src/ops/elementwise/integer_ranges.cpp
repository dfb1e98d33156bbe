#include "ops/elementwise/integer_ranges.hpp"

#include <algorithm>
#include <optional>

namespace treadle::detail {
namespace {

bool is_held_by(DType dtype, const Operand& value) {
  return value.is_scalar() ? fits(value.scalar(), dtype)
                           : holds_all_of(dtype, value.tensor().impl().dtype);
}

std::optional<DType> narrowest_holding(const Operand& a, const Operand& b, DType least) {
  for (const DType dtype : {int32, uint32, int64, uint64}) {
    if (holds_all_of(dtype, least) && is_held_by(dtype, a) && is_held_by(dtype, b)) return dtype;
  }
  return std::nullopt;
}

std::string range_text(const Operand& value) {
  return value.is_scalar() ? number_text(value.scalar()) : to_string(value.tensor().dtype());
}

}  // namespace

DType integer_working_type(std::string_view op, const Operand& a, const Operand& b, DType dtype) {
  if (const std::optional<DType> working = narrowest_holding(a, b, dtype)) return *working;
  if (!a.is_scalar() && !b.is_scalar()) fail_to_promote(op, a.tensor().dtype(), b.tensor().dtype());
  fail<ArgumentError>("{}: no integer type holds both {} and {}", op, range_text(a), range_text(b));
}

Term compare_integers(Formula& formula, Op op, const Operand& a, const Operand& b) {
  if (const std::optional<DType> working = narrowest_holding(a, b, bool_)) {
    const Term left = formula.operand(a, *working);
    return left.apply(op, bool_, formula.operand(b, *working));
  }
  // One may be past int64, and the other negative, which makes it the lower. Else uint64 holds
  // both.
  const bool is_left_signed = is_held_by(int64, a);
  const Term with_sign = formula.operand(is_left_signed ? a : b, int64);
  const Term without = formula.operand(is_left_signed ? b : a, uint64);
  const Term bits = with_sign.cast(uint64);
  const Term usual =
      is_left_signed ? bits.apply(op, bool_, without) : without.apply(op, bool_, bits);
  const Term is_negative = with_sign < 0;
  const bool holds_if_negative = op == Op::not_equal || (op != Op::equal && is_left_signed);
  return holds_if_negative ? is_negative | usual : (!is_negative) & usual;
}

Term saturated(Formula& formula, const Tensor& integers, DType dtype) {
  const TypeInfo& from = info_of(integers.dtype());
  const TypeInfo& to = info_of(dtype);
  const Term value = formula.input(integers);
  const Term raised =
      larger(value, formula.param(std::max(from.lowest(), to.lowest()), value.type()));
  const Term highest = formula.param(std::min(from.highest(), to.highest()), value.type());
  return smaller(raised, highest).cast(compute_type(dtype));
}

}  // namespace treadle::detail
