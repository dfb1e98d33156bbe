#include "core/call.hpp"

#include "core/formula.hpp"

namespace treadle::detail {

Call copy_call(std::string_view name, const Tensor& source, const Tensor& out) {
  Call call(name);
  Formula(call).input(source);
  call.out = out;
  return call;
}

}  // namespace treadle::detail
