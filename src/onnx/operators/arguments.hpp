// What an operator's function gets.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/fail.hpp"
#include "core/shapes.hpp"
#include "onnx/frame.hpp"
#include "treadle/creation.hpp"

namespace treadle::detail::onnx {

/// One node's inputs and attributes. Tensors go by position. A setting goes by name, and may be an
/// attribute or a `#` input, since later opsets have made inputs of many attributes.
class Arguments {
 public:
  Arguments(const Node& node, Frame& frame) : node_(node), frame_(frame) {}

  const Node& node() const { return node_; }
  Frame& frame() const { return frame_; }
  /// Where the node runs.
  Device device() const { return node_.is_on_host ? Device("cpu") : frame_.program().device; }
  CreateOptions made_as(DType dtype) const { return {dtype, device()}; }
  std::int64_t opset() const { return node_.opset; }
  bool wants(std::size_t output) const {
    return output < node_.outputs.size() && node_.outputs[output] != no_value;
  }

  bool has(std::size_t position) const { return node_.input(position) != no_value; }
  /// Undefined if it is left out.
  Tensor operator[](std::size_t position) const;
  /// The same, but a tensor of rank 0 that the host has comes as a number. Another operand must
  /// then give the result its type.
  Operand operand(std::size_t position) const;
  std::vector<Tensor> tensors_from(std::size_t first) const;
  /// Only its shape and type may be used.
  const Tensor& layout(std::size_t position) const { return frame_.layout(node_.inputs[position]); }

  /// An empty input counts as left out.
  bool given(std::string_view name) const;
  /// Empty if it is left out.
  std::vector<std::int64_t> integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  // Without a fallback, it must be given.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
  DType type(std::string_view name, std::optional<DType> fallback = {}) const;
  /// A `#` input's only element.
  Scalar scalar(std::string_view name) const;

  /// It must be 0 or 1, since runtimes differ on what another number means.
  bool flag(std::string_view name, bool fallback = false) const;
  /// From 1 to below 2^31, so that no product of two overflows.
  std::int64_t count(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  /// The setting "axis" of the first input, counted from the front.
  std::int64_t axis(std::optional<std::int64_t> fallback) const;
  /// The setting "axes" of the first input, counted from the front, or else its first `fallback`.
  Dims axes(std::size_t fallback) const;

 private:
  /// Null if it is no `#` input, or is left out.
  const Tensor* host_input(std::string_view name) const;
  const Attribute* attribute(std::string_view name, Attribute::Kind kind) const;

  const Node& node_;
  Frame& frame_;
};

using In = const Arguments&;

/// For a form that only shows when the node runs.
[[noreturn]] void refuse_form(std::string_view form);

}  // namespace treadle::detail::onnx
