#include "treadle/type_queries.hpp"

#include "core/fail.hpp"
#include "core/types.hpp"

namespace treadle {

using namespace detail;

FloatInfo finfo(DType dtype) {
  if (!is_float(dtype)) fail<DTypeError>("finfo: the type must be a float type, got {}", dtype);
  const TypeInfo& info = info_of(dtype);
  const double eps = power_of_two(1 - info.digits);
  const double largest = (2 - eps) * power_of_two(info.max_exponent);
  return {8 * info.bytes, eps, largest, -largest, power_of_two(1 - info.max_exponent), dtype};
}

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype)) {
    fail<DTypeError>("iinfo: the type must be an integer type, got {}", dtype);
  }
  const TypeInfo& info = info_of(dtype);
  return {8 * info.bytes, info.highest(), info.lowest(), dtype};
}

bool can_cast(DType from, DType to) { return holds_all_of(to, from); }

DType result_type(DType a, DType b) { return promote(a, b); }

bool isdtype(DType dtype, std::string_view kind) {
  if (kind == "bool") return dtype == bool_;
  if (kind == "signed integer") return is_integer(dtype) && !is_unsigned(dtype);
  if (kind == "unsigned integer") return is_unsigned(dtype);
  if (kind == "integral") return is_integer(dtype);
  if (kind == "real floating") return is_float(dtype);
  if (kind == "complex floating") return false;
  if (kind == "numeric") return dtype != bool_;
  fail<ArgumentError>(
      "isdtype: a kind is \"bool\", \"signed integer\", \"unsigned integer\", \"integral\", "
      "\"real floating\", \"complex floating\" or \"numeric\", got \"{}\"",
      kind);
}

}  // namespace treadle
