// A .safetensors file is a 64-bit length, a JSON header of that length, and then each tensor's
// elements, with no gaps: {"name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}.
// The order of the tensors is that of the header. Their elements may lie in another.
#include <algorithm>
#include <deque>
#include <istream>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>
#include <vector>

#include "core/shapes.hpp"
#include "io/formats.hpp"
#include "io/formats/json.hpp"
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
  /// Why it cannot be loaded. Empty if it can.
  std::string fault;
};

/// A vector would need three times their memory while it grows.
using Entries = std::deque<Entry>;

/// Takes the header from the JSON parser token by token. With no document tree and no recursion,
/// neither a long header nor a deep one costs more than the entries themselves.
class EntryCollector {
 public:
  /// `metadata` is null where that is only to be checked.
  EntryCollector(const Source& source, Metadata* metadata) : source_(source), metadata_(metadata) {}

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
    if (depth_ == 2 && field_ != Field::metadata) {
      start_field(text);
    } else if (depth_ == 2 && metadata_ != nullptr) {
      metadata_value_ = &add_metadata(*metadata_, text, source_);
    }
    if (depth_ == 1) start_entry(std::move(text));
    return true;
  }

  bool string(const std::string& text) {
    if (field_ == Field::dtype) {
      entry().stored.type = find_safetensors_type(text);
      if (!entry().stored.type) entry().fault = "has the unsupported type " + quote(text);
      return true;
    }
    allow(depth_ == 2 && field_ == Field::metadata);
    if (field_ == Field::metadata && metadata_ != nullptr) *metadata_value_ = text;
    return true;
  }

  bool number_unsigned(std::uint64_t value) {
    if (depth_ == 3 && field_ == Field::shape) {
      add_axis(value);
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
    if (is_skipped) require_value_count(source_, ++skipped_values_);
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
      require_tensor_count(source_, entries_.size() + 1);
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
      is_repeated = std::exchange(has_dtype_, true);
    } else if (name == "shape") {
      field_ = Field::shape;
      is_repeated = std::exchange(has_shape_, true);
    } else if (name == "data_offsets") {
      field_ = Field::offsets;
      is_repeated = std::exchange(has_offsets_, true);
    }
    if (is_repeated) refuse_entry();
  }

  void add_axis(std::uint64_t size) {
    if (entry().stored.shape.size() < max_rank) return entry().stored.add_axis(size, source_);
    require_value_count(source_, ++skipped_values_);
    if (entry().fault.empty()) {
      entry().fault = fmt::format("can have at most {} axes, got more", max_rank);
    }
  }

  void check_entry() {
    const Entry& last = entry();
    if (!has_dtype_ || !has_shape_ || last.offsets.size() != 2) refuse_entry();
    const bool is_reversed = last.offsets[1] < last.offsets[0];
    if (!last.fault.empty()) {
      if (is_reversed) refuse("has data_offsets that end before they start");
    } else if (is_reversed ||
               std::cmp_not_equal(last.offsets[1] - last.offsets[0], last.stored.bytes())) {
      refuse("takes {} bytes for its shape {}, but its data_offsets are [{}, {}]",
             last.stored.bytes(), last.stored.shape, last.offsets[0], last.offsets[1]);
    }
    has_dtype_ = has_shape_ = has_offsets_ = false;
  }

  const Source& source_;
  Metadata* metadata_;
  std::string* metadata_value_ = nullptr;
  Entries entries_;
  int depth_ = 0;
  Field field_ = Field::none;
  std::uint64_t skipped_values_ = 0;
  bool has_metadata_ = false;
  // Of the entry being read.
  bool has_dtype_ = false;
  bool has_shape_ = false;
  bool has_offsets_ = false;
};

Entries read_entries(Source& source, Metadata* metadata = nullptr) {
  const std::uint64_t length = source.read_integer(8, "the header");
  if (length > listing_limit) {
    source.refuse("a .safetensors header has at most {} bytes, got {}", listing_limit, length);
  }
  JsonBuffer buffer(source, static_cast<std::int64_t>(length), "the header");
  std::istream header(&buffer);
  EntryCollector collector(source, metadata);
  nlohmann::json::sax_parse(header, &collector);
  return collector.take();
}

/// Checks that the entries fill the rest of the file exactly.
void check_coverage(const Entries& entries, const Source& source) {
  std::vector<const Entry*> by_offset;
  for (const Entry& entry : entries) by_offset.push_back(&entry);
  std::sort(by_offset.begin(), by_offset.end(), [](const Entry* a, const Entry* b) {
    return std::tie(a->offsets[0], a->offsets[1]) < std::tie(b->offsets[0], b->offsets[1]);
  });
  std::uint64_t end = 0;
  for (const Entry* entry : by_offset) {
    if (entry->offsets[0] != end) {
      source.refuse("tensors may leave no gap and not overlap, but {} starts at {} instead of {}",
                    quote(entry->name), entry->offsets[0], end);
    }
    end = entry->offsets[1];
  }
  source.require(static_cast<std::int64_t>(std::min<std::uint64_t>(end, INT64_MAX)), "the data");
  if (std::cmp_less(end, source.remaining())) {
    source.refuse("{} bytes follow the last tensor", source.remaining() - end);
  }
}

class SafetensorsFile final : public TensorFile {
 public:
  explicit SafetensorsFile(InputFile& file)
      : TensorFile(file),
        entries_(read_entries(file)),
        data_start_(file.size() - file.remaining()) {
    check_coverage(entries_, file);
    for (Entry& entry : entries_) add_member(std::move(entry.name), entry.offsets[0]);
  }

  /// It parses the header again, so that a load of tensors never holds the metadata.
  Metadata read_metadata() override {
    Metadata metadata;
    file().seek(0);
    read_entries(file(), &metadata);
    return metadata;
  }

  Tensor read(std::size_t number, std::optional<DType> float_type) override {
    file().seek(data_start_ + entries_[number].offsets[0]);
    return read_tensor(file(), entries_[number].stored, float_type);
  }

 private:
  StoredTensor describe_member(std::size_t number) override {
    const Entry& entry = entries_[number];
    if (!entry.fault.empty()) file().refuse("tensor {} {}", quote(name_of(number)), entry.fault);
    return entry.stored;
  }

  Entries entries_;
  std::uint64_t data_start_;
};

std::string describe_entry(const std::string& name, const Tensor& tensor, std::int64_t offset) {
  std::string shape;
  for (const std::int64_t size : tensor.shape()) {
    shape += fmt::format("{}{}", shape.empty() ? "" : ",", size);
  }
  return fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                     json_string(name), info_of(tensor.dtype()).safetensors_name, shape, offset,
                     offset + packed_size(tensor));
}

}  // namespace

std::unique_ptr<TensorFile> open_safetensors(InputFile& file) {
  return std::make_unique<SafetensorsFile>(file);
}

void write_safetensors(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata) {
  if (tensors.contains(std::string(metadata_key))) {
    fail<ArgumentError>("{}: .safetensors reserves the name {}", file.label(), metadata_key);
  }
  // No padding is allowed between tensors. Wider types first keeps each one aligned all the same.
  std::vector<const Tensor*> order;
  std::vector<std::string> entries(tensors.size());
  std::int64_t offset = 0;
  for (const std::size_t width : {8, 4, 2, 1}) {
    auto entry = entries.begin();
    for (const auto& [name, tensor] : tensors) {
      if (itemsize(tensor.dtype()) == width) {
        *entry = describe_entry(name, tensor, offset);
        offset += packed_size(tensor);
        order.push_back(&tensor);
      }
      ++entry;
    }
  }
  std::string header = "{";
  if (!metadata.empty()) header += fmt::format(R"("{}":{})", metadata_key, json_object(metadata));
  for (const std::string& entry : entries) {
    if (header.size() > 1) header += ',';
    header += entry;
  }
  header += '}';
  header.resize(round_up(std::ssize(header), 8), ' ');
  const std::uint64_t length = header.size();
  if (length > listing_limit) {
    fail<ArgumentError>("{}: a .safetensors header has at most {} bytes, but this one needs {}",
                        file.label(), listing_limit, length);
  }
  file.write({reinterpret_cast<const char*>(&length), sizeof length});
  file.write(header);
  for (const Tensor* tensor : order) file.write(PackedTensor(*tensor).bytes());
}

}  // namespace treadle::detail::io
