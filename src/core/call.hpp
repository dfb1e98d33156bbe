// The primitives, and the one structure that carries any of them to a back end.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>

#include "core/block_format.hpp"
#include "core/expr.hpp"
#include "core/shapes.hpp"
#include "core/unhandled.hpp"
#include "treadle/precision.hpp"
#include "treadle/tensor.hpp"

namespace treadle::detail {

/// No inputs of its own: the epilogue is the whole computation.
struct Map {
  bool operator==(const Map&) const = default;
};

/// Combines `source`, evaluated over `shape`, along `axes`. The output has `shape` with those axes
/// either all removed or all 1. The result has the source's compute type, which is never bool; for
/// the arg kinds it is int64, the first such position counted row-major through `axes`. NaN wins
/// in the extremes. Sums are taken in a tree or in blocks, so that their error stays small.
struct Reduce {
  enum class Kind : std::uint8_t { sum, max, min, argmax, argmin, product };

  Kind kind = Kind::sum;
  AxisMask axes = 0;
  Shape shape{};
  /// Reads the call's first `source_inputs` inputs, which broadcast to `shape`.
  Expr source{};
  std::size_t source_inputs = 0;

  bool operator==(const Reduce&) const = default;
};

/// Whether the result is a position along the axes, and not a value.
constexpr bool finds_position(Reduce::Kind kind) {
  switch (kind) {
    case Reduce::Kind::sum:
    case Reduce::Kind::product:
    case Reduce::Kind::max:
    case Reduce::Kind::min: return false;
    case Reduce::Kind::argmax:
    case Reduce::Kind::argmin: return true;
  }
  unhandled();
}

/// One float input, of the output's shape, normalised over `axes`.
struct Normalize {
  enum class Kind : std::uint8_t { softmax, log_softmax, layer_norm, rms_norm };

  Kind kind = Kind::softmax;
  AxisMask axes = 0;
  /// Added to the variance in layer_norm, and to the mean square in rms_norm.
  double eps = 0;

  bool operator==(const Normalize&) const = default;
};

/// Inputs (batch..., m, k) and (batch..., k, n) of one type, not bool. Their batch axes broadcast
/// to the output's, which is (batch..., m, n).
struct Matmul {
  Precision precision = Precision::full;
  /// On the CPU: the second input is from `narrow::pack_weights`, so its strides mean nothing.
  bool has_packed_weights = false;

  bool operator==(const Matmul&) const = default;
};

/// A window that slides over the spatial axes. Output position p reads input positions
/// p * stride - padding + tap * dilation. What lies beyond the far end follows from the output's
/// shape, and is padding too.
struct Window {
  Dims stride{};
  Dims padding{};
  Dims dilation{};

  bool operator==(const Window&) const = default;
};

/// Inputs (batch, channels, space...) and (output channels, channels / groups, kernel...) of one
/// float type, with 1 to 3 spatial axes. The output is (batch, output channels, space...).
struct Conv {
  Window window{};
  std::int64_t groups = 1;
  Precision precision = Precision::full;

  bool operator==(const Conv&) const = default;
};

/// Conv the other way round, with inputs and an output of the same forms. Input position p adds to
/// output positions p * stride - padding + tap * dilation, where the output has them.
struct ConvTranspose {
  Conv conv{};

  bool operator==(const ConvTranspose&) const = default;
};

/// Resamples one float input (batch, channels, space...), with 1 to 3 spatial axes, to the output's
/// sizes. Along each axis, an output is a weighted sum of a run of inputs: see resize_taps.hpp.
struct Resize {
  enum class Filter : std::uint8_t {
    /// Takes the input at the floor of the position.
    nearest,
    linear,
    cubic,
  };

  /// Output p lies at input position (p * scale + offset) / divisor. With whole numbers for all
  /// three, a position that should be whole is exactly so. The scale is not negative.
  struct Axis {
    Filter filter = Filter::nearest;
    double scale = 1;
    double offset = 0;
    double divisor = 1;
    /// How much the filter is widened, which antialiases a smaller output. It is at least 1.
    double stretch = 1;

    bool operator==(const Axis&) const = default;
  };

  /// One for each spatial axis, from the first.
  std::array<Axis, 3> axes{};
  /// The cubic filter's slope at a distance of 1.
  double cubic_slope = -0.75;
  /// Whether taps beyond the ends are left out and the rest scaled up, or read the nearest end.
  bool drops_outside = false;
  /// For the gradient: the input and the output change places, and each weight is used backwards.
  bool is_transposed = false;

  bool operator==(const Resize&) const = default;
};

/// One input (batch, channels, height, width): any type but bool for `max`, else a float type.
struct Pool {
  enum class Kind : std::uint8_t {
    /// NaN wins. Padding never does, and a window that is all padding gives the lowest value.
    max,
    /// Padding adds nothing.
    sum,
    /// Divides by the taps that lie in the input.
    mean,
    /// Divides by the taps that lie in the input with `padding` on both sides.
    padded_mean,
    /// The mean of [floor(p * in / out), ceil((p + 1) * in / out)) on each axis. It has no window.
    adaptive_mean,
  };

  Kind kind = Kind::max;
  Dims kernel{};
  Window window{};

  bool operator==(const Pool&) const = default;
};

/// Inputs: a source (leading..., choices) of any type, and int32 or int64 indices. The leading axes
/// and the indices both broadcast to the output, each of whose elements is
/// source[position..., indices[position...]]. An index out of range reads nothing, and is a
/// ShapeError, at once or at the next wait.
struct Gather {
  /// Whether -1 is the last choice, or out of range.
  bool wraps_negative = true;

  bool operator==(const Gather&) const = default;
};

/// softmax(scale * query key' + mask) value, without storing the scores. Inputs: a query
/// (batch..., L, E), a key (batch..., S, E) and a value (batch..., S, V) of one float type, then a
/// mask and key lengths if it has them. Their batch axes broadcast to the output's, which is
/// (batch..., L, V). A query whose scores are all -inf gives zeros.
struct Attention {
  double scale = 1;
  /// Whether query i sees only keys 0 to i, or with key lengths, 0 to i + length - L.
  bool is_causal = false;
  /// The mask broadcasts to (batch..., L, S). A float is added to a score, and false hides one.
  bool has_mask = false;
  /// They are int32 or int64 (batch..., 1, 1), and are clamped to [0, S]. Later keys are not read.
  bool has_key_lengths = false;
  /// The chance that a weight is dropped. Above 0, the last input is an int64 random key. Only the
  /// tape sees such a call, and no back end.
  double dropout = 0;

  constexpr std::size_t key_lengths_slot() const { return has_mask ? 4 : 3; }

  bool operator==(const Attention&) const = default;
};

/// Writes or adds values at indices along `axis`. Inputs: values and int32 or int64 indices, which
/// broadcast to the output's shape but for a length of their own along `axis`, then a base, which
/// broadcasts to the output. The values, the base and the output have one type. The output is the
/// base, changed at each [before..., indices[before..., i, after...], after...]. If the base is the
/// output itself, only those elements are touched. An index out of range writes nothing.
struct Scatter {
  enum class Kind : std::uint8_t {
    /// Of repeated indices, the last along the axis wins.
    replace,
    /// The type is a compute type, and not bool.
    add,
  };

  Kind kind = Kind::add;
  std::size_t axis = 0;
  /// As in Gather.
  bool wraps_negative = true;
  /// Whether an index out of range is also a ShapeError, as in Gather.
  bool checks_indices = true;

  bool operator==(const Scatter&) const = default;
};

/// Sorts one input of any type, (batch..., n), along its last axis. The output is (batch..., k),
/// the first k in order, and a small k selects them without sorting the rest. Equal values keep
/// their order in both directions. The two zeros are equal, and NaN is larger than everything.
struct Sort {
  bool descending = false;
  /// Whether the output is int64 positions along the axis, and not values of the input's type.
  bool gives_positions = false;

  bool operator==(const Sort&) const = default;
};

/// The running sum or product of one input along `axis`, each element included. The input has the
/// output's shape and any type. It is accumulated in the compute type of the output, which is not
/// bool. Sums are taken in blocks, so that their error stays small.
struct Scan {
  enum class Kind : std::uint8_t { sum, product };

  Kind kind = Kind::sum;
  std::size_t axis = 0;

  bool operator==(const Scan&) const = default;
};

/// Keeps what a mask selects, in order. Inputs: a bool mask (n), then values (n) of the output's
/// type if it has them. Without values, it keeps the int64 positions. The output is (k): what is
/// selected beyond k is dropped, and what is left of the output is zeros.
struct Compress {
  bool has_values = false;

  bool operator==(const Compress&) const = default;
};

/// Pool's gradient. Inputs: a value for each window, then for `max` the image. The output has the
/// image's shape. A maximum's value goes to its window's last NaN, or else its first largest
/// element. The values and the output are all float32 or all float64.
struct Unpool {
  Pool pool{};

  bool operator==(const Unpool&) const = default;
};

/// The slots of a quantised matrix's tensors, which follow a primitive's first input. They are
/// row-major and aligned, with the shapes that block_format.hpp gives.
inline constexpr std::size_t codes_slot = 1;
inline constexpr std::size_t scales_slot = 2;
inline constexpr std::size_t factors_slot = 3;

/// Inputs: (m, k) of a float type that is computed as float32, and a quantised matrix (n, k). The
/// output is (m, n), the first times the transpose of the second.
struct QuantizedMatmul {
  BlockFormat format{};
  Precision precision = Precision::full;

  bool operator==(const QuantizedMatmul&) const = default;
};

/// Inputs: packed int32 or int64 positions (m), all in range, and a quantised matrix (n, k). The
/// output is (m, k), the matrix's rows at those positions. The result is float32.
struct Dequantize {
  BlockFormat format{};

  bool operator==(const Dequantize&) const = default;
};

using Primitive =
    std::variant<Map, Reduce, Normalize, Matmul, Conv, Pool, Gather, Attention, Scatter, Unpool,
                 Sort, Scan, Compress, ConvTranspose, Resize, QuantizedMatmul, Dequantize>;

/// The order in memory of a result that the caller gave no `out` for.
enum class ResultOrder : std::uint8_t {
  row_major,
  /// That of the first input with the result's shape.
  like_inputs,
  /// Channels last if the first input has them so.
  like_image,
};

/// What dispatch, the compiler and the tape must know of every primitive.
struct PrimitiveInfo {
  std::string_view name;
  /// How many of a call's inputs are the primitive's own.
  std::size_t own_inputs;
  ResultOrder order;
  /// If not, the epilogue is a lone `result`, and the primitive says what type `out` has.
  bool takes_epilogue;
};

constexpr PrimitiveInfo primitive_row(const Map& /*map*/) {
  return {"map", 0, ResultOrder::like_inputs, true};
}
constexpr PrimitiveInfo primitive_row(const Reduce& reduce) {
  return {"reduce", reduce.source_inputs, ResultOrder::row_major, true};
}
constexpr PrimitiveInfo primitive_row(const Normalize& /*normalize*/) {
  return {"normalize", 1, ResultOrder::like_inputs, true};
}
constexpr PrimitiveInfo primitive_row(const Matmul& /*matmul*/) {
  return {"matmul", 2, ResultOrder::row_major, true};
}
constexpr PrimitiveInfo primitive_row(const Conv& /*conv*/) {
  return {"conv", 2, ResultOrder::like_image, true};
}
constexpr PrimitiveInfo primitive_row(const ConvTranspose& /*transposed*/) {
  return {"conv_transpose", 2, ResultOrder::like_image, true};
}
constexpr PrimitiveInfo primitive_row(const Resize& /*resize*/) {
  return {"resize", 1, ResultOrder::like_image, true};
}
constexpr PrimitiveInfo primitive_row(const Pool& /*pool*/) {
  return {"pool", 1, ResultOrder::like_image, true};
}
constexpr PrimitiveInfo primitive_row(const Gather& /*gather*/) {
  return {"gather", 2, ResultOrder::row_major, true};
}
constexpr PrimitiveInfo primitive_row(const Attention& attention) {
  const std::size_t last = (attention.has_key_lengths ? 1 : 0) + (attention.dropout > 0 ? 1 : 0);
  return {"attention", attention.key_lengths_slot() + last, ResultOrder::row_major, true};
}
constexpr PrimitiveInfo primitive_row(const Scatter& /*scatter*/) {
  return {"scatter", 3, ResultOrder::row_major, false};
}
constexpr PrimitiveInfo primitive_row(const Unpool& unpool) {
  return {"unpool", unpool.pool.kind == Pool::Kind::max ? 2U : 1U, ResultOrder::row_major, false};
}
constexpr PrimitiveInfo primitive_row(const Sort& /*sort*/) {
  return {"sort", 1, ResultOrder::row_major, false};
}
constexpr PrimitiveInfo primitive_row(const Scan& /*scan*/) {
  return {"scan", 1, ResultOrder::like_inputs, false};
}
constexpr PrimitiveInfo primitive_row(const Compress& compress) {
  return {"compress", compress.has_values ? 2U : 1U, ResultOrder::row_major, false};
}
constexpr PrimitiveInfo primitive_row(const QuantizedMatmul& matmul) {
  return {"quantized_matmul", matmul.format.has_factors ? 4U : 3U, ResultOrder::row_major, true};
}
constexpr PrimitiveInfo primitive_row(const Dequantize& dequantize) {
  return {"dequantize", dequantize.format.has_factors ? 4U : 3U, ResultOrder::row_major, true};
}

/// Which argument of a `maximum` or `minimum` gets the gradient where the two are equal. Smooth
/// functions that are written with them need it shared.
enum class Ties : std::uint8_t { shared, to_left, to_right };

inline constexpr std::size_t max_inputs = 16;
inline constexpr std::size_t max_params = 16;

/// One primitive with its operands. A back end may rely on this much:
/// - Every tensor is on its device, has a type that it supports, and has at least one element.
/// - `out` is no broadcast view. It shares no memory with an input, except that one which
///   `may_be_out` may have exactly its layout.
/// It may rely on nothing else: any tensor can have any strides and offset, and with an epilogue
/// `out` can have any type.
struct Call {
  explicit Call(std::string_view name) : name(name) {}
  template <class Kind>
  Call(std::string_view name, const Kind& primitive) : name(name), primitive(primitive) {}

  /// The operation that the user called, for messages. It must be a literal.
  std::string_view name;
  Primitive primitive;
  /// First the primitive's own, then the epilogue's, which broadcast to `out`.
  FixedVector<Tensor, max_inputs> inputs;
  FixedVector<Scalar, max_params> params;
  /// Turns the primitive's result, which has its input's compute type, into each element of `out`,
  /// to whose type the value is cast. It is never empty: the plainest is a lone `result` node.
  Expr epilogue;
  Tensor out;
  Ties ties = Ties::shared;
  /// The result is too large to keep, so `compile` neither makes it a constant nor reuses it for an
  /// equal call.
  bool is_transient = false;

  // Inlined, each caller works out only the field that it reads.
  [[gnu::flatten, gnu::always_inline]] PrimitiveInfo info() const {
    return std::visit([](const auto& held) { return primitive_row(held); }, primitive);
  }
  std::size_t own_inputs() const { return info().own_inputs; }
  bool takes_epilogue() const { return info().takes_epilogue; }
  std::string_view primitive_name() const { return info().name; }

  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(primitive);
  }

  /// Whether that input may be `out` itself.
  bool may_be_out(std::size_t slot) const { return is<Map>() || (is<Scatter>() && slot == 2); }
  /// Whether an index out of range is an error.
  bool checks_indices() const {
    const auto* scatter = std::get_if<Scatter>(&primitive);
    return is<Gather>() || (scatter != nullptr && scatter->checks_indices);
  }

  // Plans number the operands in slots: the inputs, then `out`, then the `index` leaf if used.
  std::size_t out_slot() const { return inputs.size(); }
  std::size_t index_slot() const { return inputs.size() + 1; }
  const Tensor& operand(std::size_t slot) const { return slot == out_slot() ? out : inputs[slot]; }
};

/// The Map that copies `source`, broadcast and cast, into `out`.
Call copy_call(std::string_view name, const Tensor& source, const Tensor& out);

/// Leaves a Map of the epilogue alone, with 0 for the primitive's result.
void replace_primitive_with_zero(Call& call);

}  // namespace treadle::detail
