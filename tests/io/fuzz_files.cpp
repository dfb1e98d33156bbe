// The libFuzzer target for each file format: `fuzz_files --format=npz CORPUS`. fuzz.py runs it.
// Besides what the sanitizers catch, any error but a refusal of the contents is a finding.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "io/formats.hpp"
#include "io/formats/shard_index.hpp"
#include "treadle/creation.hpp"
#include "treadle/model.hpp"

namespace td = treadle;
namespace io = treadle::detail::io;

/// The readers get this one in place of the library's, whose rounded blocks would hide an overrun.
td::Tensor td::empty(const Shape& shape, const CreateOptions& options) {
  const DType dtype = options.dtype.value_or(float32);
  std::size_t bytes = itemsize(dtype);
  for (const std::int64_t size : shape) bytes *= size;
  return from_blob(std::malloc(bytes), shape, {.dtype = dtype, .deleter = std::free});
}

namespace {

std::string_view chosen_format;

void require(bool holds) {
  if (!holds) std::abort();
}

void check_loaded(const std::string& name, const td::Tensor& tensor) {
  require(io::is_utf8(name) && tensor.defined());
  if (tensor.dtype() != td::bool_) return;
  const std::string_view bytes(static_cast<const char*>(tensor.data_ptr()), tensor.size());
  require(bytes.find_first_not_of({"\0\1", 2}) == std::string_view::npos);
}

void check_metadata(const td::Metadata& metadata) {
  for (const auto& [name, value] : metadata) require(io::is_utf8(name) && io::is_utf8(value));
}

/// The shards that it names are not opened.
void check_index(const io::ShardIndex& index) {
  for (const auto& listed : index.tensors) require(listed.shard < index.shards.size());
  for (const std::string& shard : index.shards) {
    require((std::filesystem::path("in") / shard).lexically_normal().string().starts_with("in/"));
  }
  check_metadata(index.metadata);
}

void check_gguf(const td::GgufFile& file) {
  for (const auto& [name, weight] : file.tensors) {
    const auto* floats = std::get_if<td::Tensor>(&weight);
    require(io::is_utf8(name) && (floats == nullptr || floats->defined()));
  }
  for (const auto& entry : file.metadata) require(io::is_utf8(entry.first));
}

/// Past the check of a file's first bytes, which would send most inputs to another reader.
void load_as_chosen(const std::string& path) {
  if (chosen_format == "npy") return check_loaded("", td::load(path, "cpu"));
  if (chosen_format == "onnx") return require(io::is_utf8(td::load_model(path, "cpu").plan()));
  io::InputFile file("load_all", path);
  if (chosen_format == "gguf") return check_gguf(io::read_gguf(file, "cpu"));
  if (chosen_format == "index") return check_index(io::read_shard_index(file));
  const auto opened = chosen_format == "npz" ? io::open_npz(file) : io::open_safetensors(file);
  for (const auto& [name, tensor] : opened->load("cpu", {})) check_loaded(name, tensor);
  check_metadata(opened->read_metadata());
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  constexpr std::string_view flag = "--format=";
  for (int i = 1; i < *argc; ++i) {
    const std::string_view argument = (*argv)[i];
    if (argument.starts_with(flag)) chosen_format = argument.substr(flag.size());
  }
  for (const std::string_view format : {"npy", "npz", "safetensors", "index", "onnx", "gguf"}) {
    if (chosen_format == format) return 0;
  }
  std::fputs("fuzz_files needs --format= with npy, npz, safetensors, index, onnx or gguf\n",
             stderr);
  std::exit(EXIT_FAILURE);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("input", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == static_cast<ssize_t>(size));
  try {
    load_as_chosen(path);
  } catch (const td::FormatError& refusal) {
    // Python must be able to decode it.
    require(io::is_utf8(refusal.what()));
  } catch (const td::FileError&) {
    // Only a model names other files, and only their data may be larger than the input.
    require(chosen_format == "onnx");
  } catch (const td::OutOfMemory&) {
    require(chosen_format == "onnx");
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
