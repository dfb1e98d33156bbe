#include "reference/quantized.hpp"

#include <algorithm>
#include <cmath>

namespace treadle::reference {
namespace {

/// One block's two parts.
struct GgufBlock {
  double scale(std::int64_t number) const { return scales[number].real; }
  std::int64_t field(std::int64_t byte, std::int64_t shift, std::int64_t width) const {
    return (bytes[byte].whole >> shift) % (std::int64_t{1} << width);
  }
  std::int64_t signed_byte(std::int64_t byte) const {
    return field(byte, 0, 7) - 128 * field(byte, 7, 1);
  }

  const Value* scales;
  const Value* bytes;
};

double k_weight_with_minimum(const GgufBlock& block, std::int64_t i, bool has_fifth_bit) {
  const std::int64_t group = i / 32;
  const std::int64_t factor =
      group < 4 ? block.field(group, 0, 6)
                : block.field(group + 4, 0, 4) + 16 * block.field(group - 4, 6, 2);
  const std::int64_t minimum = group < 4
                                   ? block.field(group + 4, 0, 6)
                                   : block.field(group + 4, 4, 4) + 16 * block.field(group, 6, 2);
  const std::int64_t nibbles = has_fifth_bit ? 44 : 12;
  std::int64_t code = block.field(nibbles + i / 64 * 32 + i % 32, group % 2 * 4, 4);
  if (has_fifth_bit) code += 16 * block.field(12 + i % 32, group, 1);
  return block.scale(0) * static_cast<double>(factor * code) -
         block.scale(1) * static_cast<double>(minimum);
}

double gguf_weight(std::string_view type, const GgufBlock& block, std::int64_t i) {
  if (type == "Q4_K" || type == "Q5_K") return k_weight_with_minimum(block, i, type == "Q5_K");
  std::int64_t steps = 0;
  const bool has_minimum = type == "Q4_1" || type == "Q5_1";
  if (type == "Q4_0" || type == "Q4_1") {
    steps = block.field(i % 16, i / 16 * 4, 4) - (has_minimum ? 0 : 8);
  } else if (type == "Q5_0" || type == "Q5_1") {
    steps = block.field(4 + i % 16, i / 16 * 4, 4) + 16 * block.field(i / 8, i % 8, 1) -
            (has_minimum ? 0 : 16);
  } else if (type == "Q8_0") {
    steps = block.signed_byte(i);
  } else {
    const std::int64_t low = block.field(i / 128 * 64 + i % 64, i % 128 / 64 * 4, 4);
    const std::int64_t high = block.field(128 + i / 128 * 32 + i % 32, i % 128 / 32 * 2, 2);
    steps = block.signed_byte(192 + i / 16) * (low + 16 * high - 32);
  }
  return block.scale(0) * static_cast<double>(steps) + (has_minimum ? block.scale(1) : 0);
}

}  // namespace

Array decode_gguf(const GgufType& type, const Array& scales, const Array& bytes) {
  const std::int64_t blocks = bytes.shape[1];
  return generate({bytes.shape[0], blocks * type.depth}, float32, [&](const Position& at) {
    const std::int64_t number = at[0] * blocks + at[1] / type.depth;
    const GgufBlock block{&scales.values[number * type.scales], &bytes.values[number * type.bytes]};
    return real(round_to(float32, gguf_weight(type.name, block, at[1] % type.depth)));
  });
}

Array decode_groups(const Array& codes, const Array& scales, const Array& zero_points,
                    std::int64_t group_size) {
  return generate(codes.shape, float32, [&](const Position& at) {
    const Position group{at[0], at[1] / group_size};
    const double steps = codes.at(at).real - zero_points.at(group).real;
    return real(round_to(float32, scales.at(group).real * steps));
  });
}

Array with_group_peaks(const Array& weight, std::int64_t group_size) {
  return generate(weight.shape, float32, [&](const Position& at) {
    const std::int64_t first = at.back() / group_size * group_size;
    double peak = 0;
    Position other = at;
    for (std::int64_t k = first; k < std::min(first + group_size, weight.length(-1)); ++k) {
      other.back() = k;
      peak = std::max(peak, std::abs(weight.at(other).real));
    }
    return real(weight.at(at).real, peak);
  });
}

}  // namespace treadle::reference
