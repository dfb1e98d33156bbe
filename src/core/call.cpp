#include "core/call.hpp"

#include "core/formula.hpp"

namespace treadle::detail {

std::string_view Call::primitive_name() const {
  static constexpr std::array names{"map",  "reduce", "normalize", "matmul",  "conv",
                                    "pool", "gather", "attention", "scatter", "unpool"};
  static_assert(names.size() == std::variant_size_v<Primitive>);
  return names[primitive.index()];
}

Call copy_call(std::string_view name, const Tensor& source, const Tensor& out) {
  Call call(name);
  Formula(call).input(source);
  call.out = out;
  return call;
}

}  // namespace treadle::detail
