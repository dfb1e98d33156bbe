#include "core/expr.hpp"

namespace treadle::detail {

std::string_view name_of(Op op) {
  static constexpr std::array names{
      "input",    "param",      "constant",    "index",      "result",      "cast",  "negative",
      "abs",      "sqrt",       "rsqrt",       "exp",        "expm1",       "log",   "log1p",
      "sin",      "cos",        "erf",         "tanh",       "logical_not", "add",   "subtract",
      "multiply", "pow",        "maximum",     "minimum",    "divide",      "equal", "not_equal",
      "less",     "less_equal", "logical_and", "logical_or", "uniform",     "select"};
  static_assert(names.size() == static_cast<std::size_t>(Op::select) + 1);
  return names[static_cast<std::size_t>(op)];
}

}  // namespace treadle::detail
