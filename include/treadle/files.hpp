// A save replaces the old file only once the new one is whole.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "treadle/tensor.hpp"

namespace treadle {

using NamedTensors = std::map<std::string, Tensor>;

/// Reads a .npy file, by default onto `default_device()`.
TREADLE_API Tensor load(const std::filesystem::path& path, std::optional<Device> device = {});
TREADLE_API void save(const std::filesystem::path& path, const Tensor& tensor);

/// Reads a .safetensors or .npz file.
TREADLE_API NamedTensors load_all(const std::filesystem::path& path,
                                  std::optional<Device> device = {});
/// The path's extension, .safetensors or .npz, picks the format.
TREADLE_API void save_all(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace treadle
