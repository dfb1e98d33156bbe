// A .safetensors file is a 64-bit length, a JSON header of that length, and then each tensor's
// elements, with no gaps: {"name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}.
#include <algorithm>
#include <array>
#include <deque>
#include <istream>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>
#include <vector>

#include "core/shapes.hpp"
#include "io/formats.hpp"
#include "io/limits.hpp"
#include "io/stored_tensor.hpp"

namespace treadle::detail::io {
namespace {

constexpr std::string_view metadata_key = "__metadata__";

struct Entry {
  std::string name;
  StoredTensor stored;
  /// The first byte and the one past the last, counted from the end of the header.
  FixedVector<std::uint64_t, 2> offsets;
  /// Its place in the result.
  Tensor* tensor = nullptr;
};

/// A vector would need three times their memory while it grows.
using Entries = std::deque<Entry>;

/// Hands the header to the JSON parser piece by piece, so that it is never in memory whole.
class HeaderBuffer final : public std::streambuf {
 public:
  HeaderBuffer(Source& source, std::int64_t bytes) : source_(source), left_(bytes) {
    source.require(bytes, "the header");
  }

 private:
  int_type underflow() override {
    const std::int64_t bytes = std::min<std::int64_t>(left_, std::ssize(piece_));
    if (bytes == 0) return traits_type::eof();
    source_.read(piece_.data(), bytes, "the header");
    left_ -= bytes;
    // The parser would take it for the end.
    if (std::string_view(piece_.data(), bytes).find('\0') != std::string_view::npos) {
      source_.refuse("the header is not valid JSON: it holds a null byte");
    }
    setg(piece_.data(), piece_.data(), piece_.data() + bytes);
    return traits_type::to_int_type(piece_[0]);
  }

  Source& source_;
  std::int64_t left_;
  std::array<char, 4096> piece_{};
};

/// Takes the header from the JSON parser token by token. With no document tree and no recursion,
/// neither a long header nor a deep one costs more than the entries themselves.
class EntryCollector {
 public:
  explicit EntryCollector(const Source& source) : source_(source) {}

  Entries take() { return std::move(entries_); }

  // The parser calls these. Depth 1 is inside the header, 2 inside an entry, 3 inside a field.
  bool start_object(std::size_t /*size*/) { return enter(depth_ <= 1); }
  bool start_array(std::size_t /*size*/) {
    return enter(depth_ == 2 && (field_ == Field::shape || field_ == Field::offsets));
  }
  bool end_array() {
    --depth_;
    return true;
  }
  bool end_object() {
    if (--depth_ == 1 && field_ != Field::metadata) check_entry();
    return true;
  }

  bool key(std::string& text) {
    if (depth_ == 2 && field_ != Field::metadata) start_field(text);
    if (depth_ == 1) start_entry(std::move(text));
    return true;
  }

  bool string(const std::string& text) {
    if (field_ != Field::dtype) return allow(depth_ == 2 && field_ == Field::metadata);
    entry().stored.type = find_safetensors_type(text);
    if (entry().stored.type == nullptr) refuse("has the unsupported type {}", quote(text));
    return true;
  }

  bool number_unsigned(std::uint64_t value) {
    if (depth_ == 3 && field_ == Field::shape) {
      entry().stored.add_axis(value, source_);
    } else if (depth_ == 3 && field_ == Field::offsets && entry().offsets.size() < 2) {
      entry().offsets.push_back(value);
    } else {
      allow(false);
    }
    return true;
  }

  bool null() { return allow(depth_ == 1 && field_ == Field::metadata); }
  bool boolean(bool /*value*/) { return allow(false); }
  bool number_integer(std::int64_t /*negative*/) { return allow(false); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return allow(false); }
  bool binary(const nlohmann::json::binary_t& /*value*/) { return allow(false); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const std::exception& /*error*/) {
    source_.refuse("the header is not valid JSON in UTF-8, at its byte {}", position);
  }

 private:
  /// `none` is before an entry's first field. The format lets readers skip `unknown` ones.
  enum class Field : std::uint8_t { none, metadata, dtype, shape, offsets, unknown };

  Entry& entry() { return entries_.back(); }

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) {
    source_.refuse("tensor {} {}", quote(entry().name),
                   fmt::format(cause, std::forward<Args>(args)...));
  }

  bool allow(bool is_expected) {
    const bool is_skipped = depth_ > 1 && (field_ == Field::unknown || field_ == Field::metadata);
    if (is_skipped && ++skipped_values_ > skipped_value_limit) {
      source_.refuse("metadata and unknown fields have at most {} values", skipped_value_limit);
    }
    if (is_expected || field_ == Field::unknown) return true;
    if (depth_ == 0) source_.refuse("the header must be a JSON object");
    if (field_ == Field::metadata) source_.refuse("{} must map names to strings", metadata_key);
    refuse_entry();
  }

  [[noreturn]] void refuse_entry() {
    refuse("must have one dtype, one shape of whole numbers and two data_offsets");
  }

  bool enter(bool is_expected) {
    allow(is_expected);
    if (++depth_ > nesting_limit) {
      source_.refuse("the header is nested too deeply: past {} levels", nesting_limit);
    }
    return true;
  }

  void start_entry(std::string name) {
    field_ = name == metadata_key ? Field::metadata : Field::none;
    if (field_ == Field::none) {
      if (entries_.size() == tensor_count_limit) {
        source_.refuse("a file has at most {} tensors, got more", tensor_count_limit);
      }
      entries_.emplace_back().name = std::move(name);
    } else if (std::exchange(has_metadata_, true)) {
      source_.refuse("the name {} is used twice", quote(name));
    }
  }

  void start_field(const std::string& name) {
    bool is_repeated = false;
    field_ = Field::unknown;
    if (name == "dtype") {
      field_ = Field::dtype;
      is_repeated = entry().stored.type != nullptr;
    } else if (name == "shape") {
      field_ = Field::shape;
      is_repeated = std::exchange(has_shape_, true);
    } else if (name == "data_offsets") {
      field_ = Field::offsets;
      is_repeated = std::exchange(has_offsets_, true);
    }
    if (is_repeated) refuse_entry();
  }

  void check_entry() {
    const Entry& last = entry();
    if (last.stored.type == nullptr || !has_shape_ || last.offsets.size() != 2) refuse_entry();
    if (last.offsets[1] < last.offsets[0] ||
        std::cmp_not_equal(last.offsets[1] - last.offsets[0], last.stored.bytes())) {
      refuse("takes {} bytes for its shape {}, but its data_offsets are [{}, {}]",
             last.stored.bytes(), last.stored.shape, last.offsets[0], last.offsets[1]);
    }
    has_shape_ = has_offsets_ = false;
  }

  const Source& source_;
  Entries entries_;
  int depth_ = 0;
  Field field_ = Field::none;
  std::uint64_t skipped_values_ = 0;
  bool has_metadata_ = false;
  // Of the entry being read.
  bool has_shape_ = false;
  bool has_offsets_ = false;
};

Entries read_entries(Source& source) {
  const std::uint64_t length = source.read_integer(8, "the header");
  if (length > listing_limit) {
    source.refuse("a .safetensors header has at most {} bytes, got {}", listing_limit, length);
  }
  HeaderBuffer buffer(source, static_cast<std::int64_t>(length));
  std::istream header(&buffer);
  EntryCollector collector(source);
  nlohmann::json::sax_parse(header, &collector);
  return collector.take();
}

/// Puts the entries in the file's order, and checks that they fill the rest of it exactly.
void sort_and_check_coverage(Entries& entries, const Source& source) {
  const auto is_earlier = [](const Entry& a, const Entry& b) {
    return std::tie(a.offsets[0], a.offsets[1]) < std::tie(b.offsets[0], b.offsets[1]);
  };
  if (!std::is_sorted(entries.begin(), entries.end(), is_earlier)) {
    std::sort(entries.begin(), entries.end(), is_earlier);
  }
  std::uint64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.offsets[0] != end) {
      source.refuse("tensors may leave no gap and not overlap, but {} starts at {} instead of {}",
                    quote(entry.name), entry.offsets[0], end);
    }
    end = entry.offsets[1];
  }
  source.require(static_cast<std::int64_t>(std::min<std::uint64_t>(end, INT64_MAX)), "the data");
  if (std::cmp_less(end, source.remaining())) {
    source.refuse("{} bytes follow the last tensor", source.remaining() - end);
  }
}

std::string describe_entry(const std::string& name, const Tensor& tensor, std::int64_t offset) {
  std::string shape;
  for (const std::int64_t size : tensor.shape()) {
    shape += fmt::format("{}{}", shape.empty() ? "" : ",", size);
  }
  return fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                     nlohmann::json(name).dump(), stored_type(tensor.dtype()).safetensors_name,
                     shape, offset, offset + packed_size(tensor));
}

}  // namespace

NamedTensors read_safetensors(Source& source, Device device) {
  Entries entries = read_entries(source);
  NamedTensors tensors;
  for (Entry& entry : entries) {
    const auto [place, is_new] = tensors.try_emplace(entry.name);
    if (!is_new) source.refuse("the name {} is used twice", quote(entry.name));
    entry.tensor = &place->second;
  }
  sort_and_check_coverage(entries, source);
  std::int64_t loaded = 0;
  for (const Entry& entry : entries) loaded += entry.stored.loaded_bytes();
  require_room(source, loaded, device);
  for (const Entry& entry : entries) *entry.tensor = read_tensor(source, entry.stored).to(device);
  return tensors;
}

void write_safetensors(OutputFile& file, const NamedTensors& tensors) {
  if (tensors.contains(std::string(metadata_key))) {
    fail<ArgumentError>("{}: .safetensors reserves the name {}", file.label(), metadata_key);
  }
  // No padding is allowed between tensors. Wider types first keeps each one aligned all the same.
  std::vector<const Tensor*> order;
  std::string header = "{";
  std::int64_t offset = 0;
  for (const std::size_t width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (itemsize(tensor.dtype()) != width) continue;
      if (!order.empty()) header += ',';
      header += describe_entry(name, tensor, offset);
      offset += packed_size(tensor);
      order.push_back(&tensor);
    }
  }
  header += '}';
  header.resize(round_up(std::ssize(header), 8), ' ');
  const std::uint64_t length = header.size();
  if (length > listing_limit) {
    fail<ArgumentError>("{}: a .safetensors header has at most {} bytes, but these tensors need {}",
                        file.label(), listing_limit, length);
  }
  file.write({reinterpret_cast<const char*>(&length), sizeof length});
  file.write(header);
  for (const Tensor* tensor : order) file.write(PackedTensor(*tensor).bytes());
}

}  // namespace treadle::detail::io
