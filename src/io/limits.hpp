// What a file may ask for. Each is far above what real files need; docs/files.md lists them.
#pragma once

#include <cstdint>

namespace treadle::detail::io {

inline constexpr std::uint64_t npy_header_limit = 1 << 20;
/// For a .safetensors header, and the directory of an archive. It can be parsed within a second.
inline constexpr std::uint64_t listing_limit = 50'000'000;
inline constexpr int nesting_limit = 16;
/// Metadata and unknown fields, where a short header could hold many more than there are tensors.
inline constexpr std::uint64_t skipped_value_limit = 1'000'000;
inline constexpr std::uint64_t tensor_count_limit = 250'000;
/// The most that deflate can make of one byte.
inline constexpr std::uint64_t deflate_ratio_limit = 1032;

}  // namespace treadle::detail::io
