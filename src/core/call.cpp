#include "core/call.hpp"

#include "core/formula.hpp"

namespace treadle::detail {

Call copy_call(std::string_view name, const Tensor& source, const Tensor& out) {
  Call call(name);
  Formula(call).input(source);
  call.out = out;
  return call;
}

void replace_primitive_with_zero(Call& call) {
  const std::size_t own = call.own_inputs();
  for (std::size_t i = 0; i < own; ++i) call.inputs.erase(0);
  for (Node& node : call.epilogue) {
    if (node.op == Op::input) node.args[0] = static_cast<std::uint8_t>(node.args[0] - own);
    if (node.op == Op::result) {
      node.op = Op::param;
      node.args[0] = static_cast<std::uint8_t>(call.params.size());
    }
  }
  // Given a constant, some GPU compilers would take the mean's 0 / 0 for 0.
  call.params.push_back(0);
  call.primitive = Map{};
}

}  // namespace treadle::detail
