#include "io/formats/shard_index.hpp"

#include <istream>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "io/disk.hpp"
#include "io/formats/json.hpp"
#include "io/limits.hpp"

namespace treadle::detail::io {
namespace {

/// Takes the index from the JSON parser token by token, so that no document tree is built.
class IndexCollector {
 public:
  explicit IndexCollector(const Source& source) : source_(source) {}

  ShardIndex take() {
    if (!has_weight_map_) {
      source_.refuse("it is JSON with no weight_map, so not the index of a sharded checkpoint");
    }
    return std::move(index_);
  }

  // The parser calls these. Depth 1 is inside the index, and 2 inside one of its sections.
  bool start_object(std::size_t /*size*/) { return enter("{"); }
  bool start_array(std::size_t /*size*/) { return enter("["); }
  bool end_object() { return leave('}'); }
  bool end_array() { return leave(']'); }

  bool key(std::string& text) {
    if (depth_ == 1) {
      start_section(text);
    } else if (section_ == Section::weight_map) {
      require_tensor_count(source_, index_.tensors.size() + 1);
      index_.tensors.push_back({std::move(text), 0});
    } else if (section_ == Section::metadata && depth_ == 2) {
      value_ = &add_metadata(index_.metadata, text, source_);
    } else if (section_ == Section::metadata) {
      spell(json_string(text) + ':');
    }
    return true;
  }

  bool string(const std::string& text) {
    if (depth_ != 2 || section_ != Section::weight_map) {
      return other_value(depth_ == 2 ? text : json_string(text));
    }
    // Links are followed, since Hugging Face's cache is made of them.
    if (!stays_in_folder(text)) {
      source_.refuse("a shard must be in the index's folder, but tensor {} is in {}",
                     quote(index_.tensors.back().name), quote(text));
    }
    const auto [place, is_new] = shard_numbers_.try_emplace(text, index_.shards.size());
    if (is_new) index_.shards.push_back(text);
    index_.tensors.back().shard = place->second;
    return true;
  }

  bool null() { return (depth_ == 1 && section_ == Section::metadata) || other_value("null"); }
  bool boolean(bool value) { return other_value(value ? "true" : "false"); }
  bool number_unsigned(std::uint64_t value) { return other_value(std::to_string(value)); }
  bool number_integer(std::int64_t value) { return other_value(std::to_string(value)); }
  bool number_float(double /*value*/, std::string text) {
    // The parser has put in the locale's decimal point.
    const std::size_t point = text.find_first_not_of("0123456789+-eE");
    if (point != std::string::npos) text[point] = '.';
    return other_value(text);
  }
  bool binary(const nlohmann::json::binary_t& /*value*/) { return other_value(""); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const std::exception& error) {
    // Only the parser's message has the line. The rest of it may hold any bytes.
    const std::string_view message = error.what();
    const std::size_t start = message.substr(0, message.find(':')).find("line ");
    source_.refuse("the index is not valid JSON in UTF-8, at its {}",
                   start == std::string_view::npos
                       ? fmt::format("byte {}", position)
                       : std::string(message.substr(start, message.find(':') - start)));
  }

 private:
  enum class Section : std::uint8_t { unknown, metadata, weight_map };

  void start_section(const std::string& name) {
    bool is_repeated = false;
    section_ = Section::unknown;
    if (name == "weight_map") {
      section_ = Section::weight_map;
      is_repeated = std::exchange(has_weight_map_, true);
    } else if (name == "metadata") {
      section_ = Section::metadata;
      is_repeated = std::exchange(has_metadata_, true);
    }
    if (is_repeated) source_.refuse("the index has {} twice", name);
  }

  /// Any value but a shard's path and the objects that make up the index.
  bool other_value(std::string_view text) {
    if (depth_ == 0) source_.refuse("the index must be a JSON object");
    if (section_ == Section::weight_map) {
      source_.refuse("weight_map must map each tensor's name to its shard's");
    }
    require_value_count(source_, ++other_values_);
    if (section_ == Section::metadata) {
      if (depth_ == 1) source_.refuse("the index's metadata must be a JSON object");
      spell(text);
    }
    return true;
  }

  void spell(std::string_view token) {
    const bool is_first = value_->empty() || value_->ends_with('[') || value_->ends_with('{') ||
                          value_->ends_with(':');
    if (!is_first) *value_ += ',';
    *value_ += token;
  }

  bool enter(std::string_view bracket) {
    if (depth_ > 1 || bracket == "[") other_value(bracket);
    if (++depth_ > nesting_limit) {
      source_.refuse("the index is nested too deeply: past {} levels", nesting_limit);
    }
    return true;
  }

  bool leave(char bracket) {
    if (--depth_ > 1 && section_ == Section::metadata) *value_ += bracket;
    return true;
  }

  const Source& source_;
  ShardIndex index_;
  std::map<std::string, std::size_t> shard_numbers_;
  int depth_ = 0;
  Section section_ = Section::unknown;
  /// The entry of the metadata that is being read.
  std::string* value_ = nullptr;
  std::uint64_t other_values_ = 0;
  bool has_weight_map_ = false;
  bool has_metadata_ = false;
};

}  // namespace

ShardIndex read_shard_index(Source& source) {
  if (std::cmp_greater(source.remaining(), listing_limit)) {
    source.refuse("an index has at most {} bytes, got {}", listing_limit, source.remaining());
  }
  JsonBuffer buffer(source, source.remaining(), "the index");
  std::istream text(&buffer);
  IndexCollector collector(source);
  nlohmann::json::sax_parse(text, &collector);
  return collector.take();
}

}  // namespace treadle::detail::io
