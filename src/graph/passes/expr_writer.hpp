// Builds a call's expression from pieces of others.
#pragma once

#include <functional>
#include <optional>

#include "core/call.hpp"

namespace treadle::detail {

using NodeId = std::uint8_t;

/// Bit for bit, so that 0 and -0 differ and NaN equals itself.
bool is_same_scalar(Scalar a, Scalar b);

/// Whether a call can hold `host` and `copies` of `guest`, even if they have nothing in common.
bool has_room(const Call& host, const Call& guest, std::size_t copies);

/// Equal nodes, inputs and params are written once. It shares no input or param with the call's
/// other expression, as the back ends expect.
class ExprWriter {
 public:
  ExprWriter(Call& call, Expr& expr) : call_(call), expr_(expr), first_input_(call.inputs.size()) {}

  NodeId add(const Node& node);
  NodeId input(const Tensor& tensor);
  /// The value as a tensor of `dtype` would hold it.
  NodeId stored_as(NodeId value, DType dtype);

  /// Gives a node's replacement, or nothing to keep it. The node's arguments are already new ids.
  using Substitute = std::function<std::optional<NodeId>(const Node&)>;
  /// Copies the part of `expr`, one of `from`'s, that its value depends on.
  NodeId copy(const Call& from, const Expr& expr, const Substitute& substitute = {});

  /// Makes `value` the expression's.
  void finish(NodeId value) { expr_.resize(value + 1U); }

 private:
  NodeId param(Scalar value, DType dtype);

  Call& call_;
  Expr& expr_;
  std::size_t first_input_;
};

/// `call` with only its primitive's own inputs and source, ready for a new epilogue.
Call without_epilogue(const Call& call);

}  // namespace treadle::detail
