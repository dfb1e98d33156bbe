// GGUF files, as llama.cpp writes them. See docs/guide/quantized.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "treadle/detail/ordered_map.hpp"
#include "treadle/quantized.hpp"

namespace treadle {

/// Both maps are in the file's order, and have the members of `NamedTensors`.
struct GgufFile {
  using Weight = std::variant<Tensor, Quantized>;
  using Value = std::variant<Scalar, std::string, std::vector<Scalar>, std::vector<std::string>>;

  /// Their axes are in NumPy's order, which is the reverse of the file's.
  detail::OrderedMap<Weight> tensors;
  detail::OrderedMap<Value> metadata;
};

/// Reads F32, F16 and BF16 as tensors, and Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K and Q6_K as
/// `Quantized`.
TREADLE_API GgufFile load_gguf(const std::filesystem::path& path,
                               std::optional<Device> device = {});

}  // namespace treadle
