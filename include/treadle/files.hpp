// A save replaces the old file only once the new one is whole. See docs/guide/files.md.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "treadle/named_tensors.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

/// Text by name, with the members of `NamedTensors`.
using Metadata = detail::OrderedMap<std::string>;

/// A list of names. The default stands for all that there are, and an empty vector for none.
struct Names {
  Names() = default;
  Names(std::initializer_list<std::string> names) : list(names) {}
  Names(std::vector<std::string> names) : list(std::move(names)) {}

  std::optional<std::vector<std::string>> list;
};

struct LoadOptions {
  /// Only these are read, and they come in this order.
  Names names{};
  /// A float type for the float tensors. Integers and booleans keep theirs.
  std::optional<DType> dtype{};
};

struct SaveOptions {
  Metadata metadata{};
};

/// Reads a .npy file, by default onto `default_device()`.
TREADLE_API Tensor load(const std::filesystem::path& path, std::optional<Device> device = {});
TREADLE_API void save(const std::filesystem::path& path, const Tensor& tensor);

/// Reads a .safetensors or .npz file, or the shards that a .safetensors.index.json lists.
TREADLE_API NamedTensors load_all(const std::filesystem::path& path,
                                  std::optional<Device> device = {},
                                  const LoadOptions& options = {});
/// Takes the files that `load_all` does, and reads no tensor.
TREADLE_API Metadata load_metadata(const std::filesystem::path& path);
/// The path's extension, .safetensors or .npz, picks the format.
TREADLE_API void save_all(const std::filesystem::path& path, const NamedTensors& tensors,
                          const SaveOptions& options = {});

}  // namespace treadle
