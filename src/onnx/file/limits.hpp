// What a model's file may ask for. Each is far above what real files need; docs/guide/models.md
// lists them.
#pragma once

#include <cstdint>

namespace treadle::detail::onnx {

/// Protocol Buffers' own limit. Larger models keep their weights in external data.
inline constexpr std::int64_t file_bytes_limit = INT32_MAX;
/// Of graphs inside nodes and calls of functions, together.
inline constexpr int graph_nesting_limit = 32;
// These two hold for the file, and again once its functions are expanded.
inline constexpr std::int64_t node_limit = 250'000;
/// Nodes, attributes, tensors and uses of names, together.
inline constexpr std::int64_t entry_limit = 4'000'000;

}  // namespace treadle::detail::onnx
