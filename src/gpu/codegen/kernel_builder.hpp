// Describes one launch: its compile-time choices, and its parameters with their values.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/codegen/kernel_text.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::gpu {

/// `stem`, `stem_1` or `stem_1_2`. It is spelled out only when a kernel has to be compiled.
struct Name {
  Name(const char* stem, std::int64_t first = -1, std::int64_t second = -1)
      : stem(stem), first(first), second(second) {}
  Name(const char* stem, std::size_t first) : Name(stem, static_cast<std::int64_t>(first)) {}
  Name(const char* stem, int first) : Name(stem, std::int64_t{first}) {}
  std::string text() const;

  const char* stem;
  std::int64_t first;
  std::int64_t second;
};

struct Grid {
  std::int64_t groups = 1;
  int group_size = 1;
  /// Whether offsets and positions need 64 bits.
  bool is_wide = false;
  int resident_groups = 1;
  /// The size of the kernel's `LAUNCH_SHARED` array.
  std::int64_t shared_bytes = 0;
};

struct BufferUse {
  /// Its place among the arguments.
  std::size_t position = 0;
  Tensor tensor;
  Parameter::Kind kind = Parameter::Kind::input;
};

/// A planner describes each launch to a builder that collects only the arguments and a short key.
/// If the key is new, it describes it again to one that also writes the source. So whatever shapes
/// the text must reach the key, which every method but `text` sees to.
class KernelBuilder {
 public:
  KernelBuilder(const KernelFile& file, const Grid& grid, bool writes_source);

  /// Makes the sections of `file` available, to all or only to insertions with `tag`.
  void include(const KernelFile& file, std::optional<int> tag = {});
  /// Adds a section of common.kernel to the helpers, once. Only for use inside `text`.
  void need(std::string_view section);

  void define(const Name& name, std::int64_t value) {
    mark(value);
    if (source_) write_definition(name, value);
  }
  /// Defines a word for each value of an enum, and `name` as `chosen`. `word_of` is a switch, so
  /// that a value without a word does not compile. Past the last value it gives null.
  template <class Choice>
  void define_choice(Name name, Choice chosen, const char* (*word_of)(Choice)) {
    define(name, static_cast<std::int64_t>(chosen));
    if (!source_) return;
    for (int value = 0; const char* word = word_of(static_cast<Choice>(value)); ++value) {
      write_definition(word, value);
    }
  }
  /// `Value`, `Value4`, `to_value`, `make_value4`, `ZERO`, `LOWEST`, `HIGHEST` and `IS_NAN`.
  void define_value_type(DType dtype);

  /// A scalar of type `Index`.
  void index(const Name& name, std::int64_t value) {
    if (source_) return scalar(name, value, is_wide_ ? int64 : int32);
    key_ += static_cast<char>(is_wide_ ? int64 : int32);
    arguments_.emplace_back().value = is_wide_ ? value : static_cast<std::uint32_t>(value);
  }
  /// A bool arrives as an int.
  void scalar(Name name, Scalar value, DType dtype);
  /// Its elements are the tensor's as stored, or with `as_vectors`, four of them each.
  void buffer(Name name, const Tensor& tensor, Parameter::Kind kind, bool as_vectors = false);
  /// Its elements are `int4`s, which each hold 16 bytes of the tensor.
  void buffer_of_words(Name name, const Tensor& tensor);
  /// Only for matrix cores that have a `tma`. The tensor is aligned to 16 bytes.
  void tensor_map(Name name, const Tensor& tensor, const TensorMap& map);

  /// Adds to the key something that only `text` depends on.
  void mark(std::int64_t value) {
    // Most take one byte, which keeps the key quick to build, hash and compare.
    constexpr std::int64_t long_form = 127;
    const bool is_short = value >= 0 && value < long_form;
    key_ += static_cast<char>(is_short ? value : long_form);
    if (!is_short) key_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  /// Adds `write()` to the helpers.
  template <class Writer>
  void text(Writer write) {
    if (!source_) return;
    const std::string written = write();
    source_->helpers += written;
  }

  /// Gives the groups from the last part's end up to `end` to another kernel of this group size.
  /// The parts share one `LAUNCH_SHARED` array, and may have no other.
  void add_part(const KernelFile& file, std::int64_t end,
                const std::function<void(KernelBuilder&)>& describe);

  const std::string& key() const { return key_; }
  std::vector<Argument>& arguments() { return arguments_; }
  /// From now on, each buffer is also noted in `buffers`.
  void note_buffers_in(std::vector<BufferUse>* buffers) { buffers_ = buffers; }
  KernelSource finish_source();

 private:
  void write_definition(const Name& name, std::int64_t value);
  void add_included_helpers(const KernelFile& file);

  const KernelFile& file_;
  bool is_wide_;
  std::string key_;
  std::vector<Argument> arguments_;
  std::vector<BufferUse>* buffers_ = nullptr;
  std::optional<KernelSource> source_;
  std::vector<IncludedFile> included_;
  std::vector<std::string_view> needed_;
  /// The helpers that all parts share.
  std::string common_;
  int parts_ = 0;
};

}  // namespace treadle::detail::gpu
