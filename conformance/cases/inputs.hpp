// Seeded values, and their place in device memory.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "reference/array.hpp"
#include "treadle/tensor.hpp"

namespace treadle::cases {

using reference::Array;

enum class Layout : std::uint8_t {
  packed,
  /// The last two axes are swapped in memory.
  transposed,
  column_major,
  channels_last,
  /// Every second element of the last axis.
  stepped,
  /// Every stride is negative.
  reversed,
  /// Packed, but one element past an aligned address.
  offset,
  /// A gap follows each row.
  padded,
  /// The first axis has stride 0.
  broadcast,
};
inline constexpr int layout_count = 9;

/// Uniform between two bounds, unless one of the other fields says otherwise.
struct Values {
  double low = -6;
  double high = 6;
  /// These in turn, each `hold` times.
  std::vector<double> cycle{};
  std::int64_t hold = 1;
  /// One of these takes the place of about one element in `rarity`.
  std::vector<double> sprinkle{};
  std::int64_t rarity = 50;
  /// Integers take any value of their type.
  bool all_bits = false;
};

struct Input {
  Shape shape{};
  DType dtype = float32;
  Layout layout = Layout::packed;
  Values values{};
};

/// "f32_3x5_transposed" and so on.
std::string describe(const Input& input);
Array draw(const Input& input, std::mt19937_64& random);

/// A tensor in the middle of a buffer whose other bytes are guards: NaN, for floats.
class GuardedTensor {
 public:
  GuardedTensor(const Array& values, Layout layout, Device device);
  /// For an output: the tensor starts as guard bytes too.
  GuardedTensor(const Shape& shape, DType dtype, Layout layout, Device device);

  const Tensor& tensor() const { return view_; }
  bool is_unchanged() const;
  bool guards_are_intact() const;
  Array values() const;

 private:
  GuardedTensor(const Shape& shape, DType dtype, Layout layout, Device device, const Array* values);
  std::vector<std::uint8_t> current_bytes() const;

  std::vector<std::uint8_t> initial_bytes_;
  /// Where each element lies in the buffer, in bytes.
  std::vector<std::int64_t> places_;
  Tensor buffer_;
  Tensor view_;
};

/// A tensor's elements, decoded from its bytes without the library's conversions.
Array read_back(const Tensor& tensor);

}  // namespace treadle::cases
