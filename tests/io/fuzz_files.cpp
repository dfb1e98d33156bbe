// The libFuzzer target for each file format: `fuzz_files --format=npz CORPUS`. fuzz.py runs it.
// Besides what the sanitizers catch, any error but a refusal of the contents is a finding.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "io/formats.hpp"
#include "treadle/creation.hpp"

namespace td = treadle;
namespace io = treadle::detail::io;

/// The readers get this one in place of the library's, whose rounded blocks would hide an overrun.
td::Tensor td::empty(const Shape& shape, const CreateOptions& options) {
  std::size_t bytes = itemsize(*options.dtype);
  for (const std::int64_t size : shape) bytes *= size;
  return from_blob(std::malloc(bytes), shape, {.dtype = *options.dtype, .deleter = std::free});
}

namespace {

std::string_view chosen_format;

void require(bool holds) {
  if (!holds) std::abort();
}

/// Past the check of a file's first bytes, which would send most inputs to another reader.
td::NamedTensors load_as_chosen(const std::string& path) {
  if (chosen_format == "npy") return {{"", td::load(path, "cpu")}};
  io::InputFile file("load_all", path);
  return chosen_format == "npz" ? io::read_npz(file, "cpu") : io::read_safetensors(file, "cpu");
}

void check_loaded(const std::string& name, const td::Tensor& tensor) {
  require(io::is_utf8(name) && tensor.defined());
  if (tensor.dtype() != td::bool_) return;
  const std::string_view bytes(static_cast<const char*>(tensor.data_ptr()), tensor.size());
  require(bytes.find_first_not_of({"\0\1", 2}) == std::string_view::npos);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  constexpr std::string_view flag = "--format=";
  for (int i = 1; i < *argc; ++i) {
    const std::string_view argument = (*argv)[i];
    if (argument.starts_with(flag)) chosen_format = argument.substr(flag.size());
  }
  if (chosen_format == "npy" || chosen_format == "npz" || chosen_format == "safetensors") return 0;
  std::fputs("fuzz_files needs --format=npy, --format=npz or --format=safetensors\n", stderr);
  std::exit(EXIT_FAILURE);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("input", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == static_cast<ssize_t>(size));
  try {
    for (const auto& [name, tensor] : load_as_chosen(path)) check_loaded(name, tensor);
  } catch (const td::FormatError& refusal) {
    // Python must be able to decode it.
    require(io::is_utf8(refusal.what()));
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
