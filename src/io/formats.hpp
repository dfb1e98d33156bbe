// The readers and writers of each file format. The caller has told the formats apart already.
#pragma once

#include <string>
#include <string_view>

#include "io/disk.hpp"
#include "io/stored_tensor.hpp"
#include "treadle/files.hpp"

namespace treadle::detail::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Leaves the source at the elements, having checked that it is long enough for them.
StoredTensor read_npy_header(Source& source);
/// All of a .npy file that comes before the packed elements. `label` opens any message.
std::string npy_header(const Tensor& tensor, std::string_view label);

NamedTensors read_npz(InputFile& file, Device device);
void write_npz(OutputFile& file, const NamedTensors& tensors);

NamedTensors read_safetensors(Source& source, Device device);
void write_safetensors(OutputFile& file, const NamedTensors& tensors);

}  // namespace treadle::detail::io
