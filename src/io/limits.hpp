// What a file may ask for. Each is far above what real files need; docs/guide/files.md lists them.
#pragma once

#include <cstdint>

#include "io/source.hpp"

namespace treadle::detail::io {

inline constexpr std::uint64_t npy_header_limit = 1 << 20;
/// For a .safetensors or .gguf header, an index of shards, the directory of an archive, and the
/// headers of its members together. It can be parsed within a second.
inline constexpr std::uint64_t listing_limit = 50'000'000;
inline constexpr int nesting_limit = 16;
/// Metadata and unknown fields, where a short header could hold many more than there are tensors.
inline constexpr std::uint64_t skipped_value_limit = 1'000'000;
inline constexpr std::uint64_t tensor_count_limit = 250'000;
/// A .gguf file's metadata holds its tokenizer, which may have a million values in a few arrays.
inline constexpr std::uint64_t gguf_value_limit = 4'000'000;
inline constexpr std::uint64_t gguf_key_limit = 250'000;
inline constexpr std::int64_t gguf_quantized_size_limit = std::int64_t{1} << 48;
/// The most that deflate can make of one byte.
inline constexpr std::uint64_t deflate_ratio_limit = 1032;

inline void require_tensor_count(const Source& source, std::uint64_t so_far) {
  if (so_far > tensor_count_limit) {
    source.refuse("a file has at most {} tensors, got more", tensor_count_limit);
  }
}

inline void require_value_count(const Source& source, std::uint64_t so_far) {
  if (so_far > skipped_value_limit) {
    source.refuse("metadata and unknown fields have at most {} values", skipped_value_limit);
  }
}

}  // namespace treadle::detail::io
