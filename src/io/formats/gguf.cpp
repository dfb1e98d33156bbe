// A .gguf file is a header of counts, typed metadata, a list of tensors, and their aligned data.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "core/types.hpp"
#include "io/formats.hpp"
#include "io/formats/gguf_blocks.hpp"
#include "io/limits.hpp"

namespace treadle::detail::io {
namespace {

/// By their numbers in a file. Those that are empty were withdrawn.
constexpr std::array<std::string_view, 40> gguf_tensor_types{
    "F32",     "F16",    "Q4_0",    "Q4_1",  "",       "",      "Q5_0",  "Q5_1",
    "Q8_0",    "Q8_1",   "Q2_K",    "Q3_K",  "Q4_K",   "Q5_K",  "Q6_K",  "Q8_K",
    "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS",
    "I8",      "I16",    "I32",     "I64",   "F64",    "IQ1_M", "BF16",  "",
    "",        "",       "TQ1_0",   "TQ2_0", "",       "",      "",      "MXFP4"};

/// By their numbers too. The two without a type are text and arrays.
constexpr std::array<std::optional<DType>, 13> gguf_value_types{
    uint8, int8, uint16, int16, uint32, int32, float32, bool_, {}, {}, uint64, int64, float64};
constexpr std::uint64_t gguf_text = 8;
constexpr std::uint64_t gguf_array = 9;

struct GgufTensor {
  std::int64_t bytes() const {
    if (block_type == nullptr) return stored.bytes();
    return element_count(stored.shape) / block_type->depth() * block_type->bytes;
  }

  std::string name;
  StoredTensor stored;
  /// Null for floats.
  const GgufBlockType* block_type = nullptr;
  /// From the start of the data.
  std::uint64_t offset = 0;
};

class GgufReader {
 public:
  explicit GgufReader(InputFile& file) : file_(file) {}

  GgufFile read(Device device) {
    read_signature();
    const std::uint64_t tensor_count = integer(8);
    require_tensor_count(file_, tensor_count);
    const std::uint64_t entry_count = integer(8);
    if (entry_count > gguf_key_limit) {
      file_.refuse("metadata has at most {} names, got {}", gguf_key_limit, entry_count);
    }
    for (std::uint64_t i = 0; i < entry_count; ++i) read_entry();
    for (std::uint64_t i = 0; i < tensor_count; ++i) read_listing();
    if (!unsupported_.empty()) {
      file_.refuse(
          "it has tensors of type {}; only F32, F16, BF16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, "
          "Q4_K, Q5_K and Q6_K can be loaded",
          fmt::join(unsupported_, ", "));
    }
    const std::int64_t start = round_up(position(), alignment());
    std::ranges::stable_sort(listed_, {}, &GgufTensor::offset);
    require_room(file_, checked_bytes(std::max<std::int64_t>(file_.size() - start, 0)), device);
    for (const GgufTensor& tensor : listed_) {
      file_.seek(start + tensor.offset);
      contents_.tensors.at(tensor.name) = read_weight(tensor, device);
    }
    return std::move(contents_);
  }

 private:
  std::int64_t position() const { return file_.size() - file_.remaining(); }

  void require_header(std::uint64_t more_bytes) const {
    if (more_bytes > listing_limit || position() + more_bytes > listing_limit) {
      file_.refuse("a header has at most {} bytes, got more", listing_limit);
    }
  }

  std::uint64_t integer(int bytes) {
    require_header(bytes);
    return file_.read_integer(bytes, "the header");
  }

  std::string text() {
    const std::uint64_t length = integer(8);
    require_header(length);
    return file_.read_text(static_cast<std::int64_t>(length), "the header");
  }

  std::string unique_name(const auto& known) {
    std::string name = text();
    if (!is_utf8(name)) file_.refuse("a name must be UTF-8, got {}", quote(name));
    if (known.contains(name)) file_.refuse("the name {} is used twice", quote(name));
    return name;
  }

  void read_signature() {
    if (file_.read_text(4, "the header") != gguf_magic) file_.refuse("it is not a .gguf file");
    const std::uint64_t version = integer(4);
    if (version != 0 && version % (1 << 24) == 0) {
      file_.refuse("it is big-endian; only little-endian .gguf files can be loaded");
    }
    if (version != 2 && version != 3) file_.refuse("the version must be 2 or 3, got {}", version);
  }

  Scalar number(DType dtype) {
    const int bytes = static_cast<int>(itemsize(dtype));
    const std::uint64_t bits = integer(bytes);
    if (dtype == float32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    if (dtype == float64) return std::bit_cast<double>(bits);
    if (dtype == bool_) return bits != 0;
    if (info_of(dtype).lowest() == 0) return bits;
    const int spare = 64 - 8 * bytes;
    return static_cast<std::int64_t>(bits << spare) >> spare;
  }

  void read_entry() {
    const std::string name = unique_name(contents_.metadata);
    std::uint64_t type = integer(4);
    const bool is_array = type == gguf_array;
    if (is_array) type = integer(4);
    if (type == gguf_array) file_.refuse("metadata {} is an array of arrays", quote(name));
    if (type >= gguf_value_types.size()) {
      file_.refuse("metadata {} has the unknown type {}", quote(name), type);
    }
    const std::uint64_t count = is_array ? integer(8) : 1;
    if (count > gguf_value_limit - values_) {
      file_.refuse("metadata has at most {} values, got more at {}", gguf_value_limit, quote(name));
    }
    values_ += count;
    const auto one_or_all = [&](auto read_one) -> GgufFile::Value {
      if (!is_array) return read_one();
      std::vector<decltype(read_one())> all;
      while (all.size() < count) all.push_back(read_one());
      return all;
    };
    const DType dtype = gguf_value_types[type].value_or(uint8);
    contents_.metadata[name] = type == gguf_text ? one_or_all([&] { return text(); })
                                                 : one_or_all([&] { return number(dtype); });
  }

  void read_listing() {
    GgufTensor tensor{unique_name(contents_.tensors), {}};
    contents_.tensors.try_emplace(tensor.name);
    Shape& shape = tensor.stored.shape;
    for (std::uint64_t axes = integer(4); axes > 0; --axes)
      tensor.stored.add_axis(integer(8), file_);
    std::reverse(shape.begin(), shape.end());
    const std::uint64_t number = integer(4);
    tensor.offset = integer(8);
    const std::string_view type =
        number < gguf_tensor_types.size() ? gguf_tensor_types[number] : "";
    tensor.block_type = find_block_type(type);
    if (tensor.block_type != nullptr) {
      if (shape.empty() || shape.back() % tensor.block_type->depth() != 0) {
        file_.refuse("tensor {} is {}, whose last axis must be a multiple of {}, got shape {}",
                     quote(tensor.name), type, tensor.block_type->depth(), shape);
      }
      // Even an empty one has strides, which padding makes longer.
      std::int64_t span = 1;
      for (const std::int64_t size : shape) span *= std::max<std::int64_t>(size, 1);
      if (span > gguf_quantized_size_limit) {
        file_.refuse("tensor {} has more than 2^48 elements, or would if it were not empty: {}",
                     quote(tensor.name), shape);
      }
    } else if (type == "F32" || type == "F16" || type == "BF16") {
      tensor.stored.type = find_safetensors_type(type);
    } else if (unsupported_.size() < gguf_tensor_types.size()) {
      unsupported_.insert(type.empty() ? fmt::format("number {}", number) : std::string(type));
    }
    listed_.push_back(std::move(tensor));
  }

  std::int64_t alignment() const {
    const auto found = contents_.metadata.find("general.alignment");
    if (found == contents_.metadata.end()) return 32;
    const auto* number = std::get_if<Scalar>(&found->second);
    if (number == nullptr || number->dtype() != int64 ||
        !std::has_single_bit(number->as<std::uint64_t>()) ||
        number->as<std::uint64_t>() > UINT32_MAX) {
      file_.refuse("general.alignment must be a power of two below 2^32");
    }
    return number->as<std::int64_t>();
  }

  /// The memory that the tensors need, each of which must have its own part of the data.
  std::int64_t checked_bytes(std::int64_t data_bytes) const {
    std::int64_t total = 0;
    std::uint64_t end = 0;
    for (const GgufTensor& tensor : listed_) {
      if (std::cmp_greater(tensor.offset, data_bytes) ||
          std::cmp_greater(tensor.offset + tensor.bytes(), data_bytes)) {
        file_.refuse(
            "the file is cut off: tensor {} takes {} bytes from {} on, but the data has {}",
            quote(tensor.name), tensor.bytes(), tensor.offset, data_bytes);
      }
      if (tensor.bytes() == 0) continue;
      if (tensor.offset < end) file_.refuse("tensor {} overlaps another", quote(tensor.name));
      end = tensor.offset + tensor.bytes();
      if (tensor.block_type == nullptr) {
        total += tensor.bytes();
      } else {
        const std::int64_t rows = tensor.block_type->parts_for(tensor.stored.shape).rows();
        total += tensor.bytes() / rows * round_up(rows, BlockFormat::tile_rows);
      }
    }
    return total;
  }

  GgufFile::Weight read_weight(const GgufTensor& tensor, Device device) {
    if (tensor.block_type == nullptr) return read_tensor(file_, tensor.stored).to(device);
    const auto read = [&](char* destination, std::int64_t bytes) {
      file_.read(destination, bytes, "the data");
    };
    return read_blocks(*tensor.block_type, tensor.stored.shape, read).to(device);
  }

  InputFile& file_;
  GgufFile contents_;
  std::vector<GgufTensor> listed_;
  std::set<std::string> unsupported_;
  std::uint64_t values_ = 0;
};

}  // namespace

GgufFile read_gguf(InputFile& file, Device device) { return GgufReader(file).read(device); }

}  // namespace treadle::detail::io
