// Telling the file formats apart, and the reader and writer of each.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "io/disk.hpp"
#include "io/stored_tensor.hpp"
#include "io/tensor_file.hpp"
#include "treadle/files.hpp"
#include "treadle/gguf.hpp"

namespace treadle::detail::io {

enum class Format : std::uint8_t { npy, npz, safetensors, shard_index, onnx, gguf };

/// Goes by the contents, not the name, and knows what often arrives in place of a model.
/// `expected` is for the message about a file of no known format.
Format detect_format(
    const InputFile& file,
    std::string_view expected = "a .npy, .npz or .safetensors file, or an index of shards");
void refuse_lfs_pointer(const InputFile& file);

inline constexpr std::string_view npy_magic = "\x93NUMPY";
inline constexpr std::string_view gguf_magic = "GGUF";

/// Leaves the source at the elements, having checked that it is long enough for them.
StoredTensor read_npy_header(Source& source);
/// All of a .npy file that comes before the packed elements. `label` opens any message.
std::string npy_header(const Tensor& tensor, std::string_view label);

std::unique_ptr<TensorFile> open_npz(InputFile& file);
void write_npz(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata);

std::unique_ptr<TensorFile> open_safetensors(InputFile& file);
void write_safetensors(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata);

GgufFile read_gguf(InputFile& file, Device device);

/// The shards that `index` names are looked for in `folder`.
std::unique_ptr<TensorFile> open_shards(InputFile& index, std::filesystem::path folder);

}  // namespace treadle::detail::io
