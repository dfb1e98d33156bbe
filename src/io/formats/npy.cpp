// A .npy file is a magic string, a version, a Python dictionary literal, and then the elements.
#include <algorithm>
#include <charconv>
#include <utility>

#include "core/shapes.hpp"
#include "io/formats.hpp"
#include "io/limits.hpp"
#include "io/stored_tensor.hpp"

namespace treadle::detail::io {
namespace {

/// NumPy's own name for a type that cannot be loaded, given its kind and size.
std::string unsupported_type_name(std::string_view code) {
  switch (code.empty() ? ' ' : code.front()) {
    case 'O': return "object arrays, which are pickles that can run code";
    case 'c': return "complex numbers";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates and durations";
    case 'V': return "raw bytes (void)";
    default: break;
  }
  return code == "f16" || code == "f12" ? "long double" : "an unknown type";
}

/// Parses `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`, with keys in any order.
class NpyHeaderParser {
 public:
  NpyHeaderParser(std::string_view text, const Source& source) : rest_(text), source_(source) {}

  StoredTensor parse() {
    bool has_order = false;
    bool has_shape = false;
    expect("{");
    parse_items("}", [&] {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr" && !stored_.type) {
        parse_type();
      } else if (key == "fortran_order" && !std::exchange(has_order, true)) {
        stored_.is_column_major = accept("True");
        if (!stored_.is_column_major) expect("False");
      } else if (key == "shape" && !std::exchange(has_shape, true)) {
        expect("(");
        parse_items(")", [&] { stored_.add_axis(parse_size(), source_); });
      } else {
        source_.refuse("the header has an unknown or repeated key {}", quote(key));
      }
    });
    skip_spaces();
    if (!rest_.empty()) refuse_syntax("its end");
    if (!stored_.type || !has_order || !has_shape) {
      source_.refuse("the header must have the keys descr, fortran_order and shape");
    }
    return stored_;
  }

 private:
  [[noreturn]] void refuse_syntax(std::string_view expected) const {
    source_.refuse("the header is malformed: expected {} at {}", expected,
                   quote(rest_.substr(0, 20)));
  }

  void skip_spaces() {
    const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
    rest_.remove_prefix(std::find_if_not(rest_.begin(), rest_.end(), is_space) - rest_.begin());
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_syntax(quote(token));
  }

  /// Items with commas between them, and perhaps after the last.
  template <class ParseItem>
  void parse_items(std::string_view closing, ParseItem parse_item) {
    while (!accept(closing)) {
      parse_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view parse_string() {
    const char mark = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(mark);
    if (mark == '\0' || end == std::string_view::npos) refuse_syntax("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::uint64_t parse_size() {
    skip_spaces();
    std::uint64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc()) refuse_syntax("the size of an axis");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long integers
    return size;
  }

  void parse_type() {
    if (accept("[")) source_.refuse("cannot load structured arrays; save each field on its own");
    const std::string_view descr = parse_string();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    stored_.is_big_endian = descr.starts_with('>');
    stored_.type = find_npy_type(code);
    if (!stored_.type) {
      source_.refuse("cannot load {} (type {})", unsupported_type_name(code), quote(descr));
    }
  }

  std::string_view rest_;
  const Source& source_;
  StoredTensor stored_;
};

}  // namespace

StoredTensor read_npy_header(Source& source) {
  if (source.read_text(std::min<std::int64_t>(source.remaining(), std::ssize(npy_magic)),
                       "the header") != npy_magic) {
    source.refuse("it is not .npy data");
  }
  const std::uint64_t major = source.read_integer(1, "the header");
  const std::uint64_t minor = source.read_integer(1, "the header");
  if (major < 1 || major > 3 || minor != 0) {
    source.refuse("the .npy version must be 1.0, 2.0 or 3.0, got {}.{}", major, minor);
  }
  const std::uint64_t length = source.read_integer(major == 1 ? 2 : 4, "the header");
  if (length > npy_header_limit) {
    source.refuse("a .npy header has at most {} bytes, got {}", npy_header_limit, length);
  }
  const std::string header = source.read_text(static_cast<std::int64_t>(length), "the header");
  const StoredTensor stored = NpyHeaderParser(header, source).parse();
  source.require(stored.bytes(), "the data");
  return stored;
}

std::string npy_header(const Tensor& tensor, std::string_view label) {
  const TypeInfo& type = info_of(tensor.dtype());
  if (type.npy_name.empty()) {
    fail<DTypeError>("{}: NumPy's formats have no {}; use .safetensors, or astype(float32)", label,
                     tensor.dtype());
  }
  const std::string dictionary =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                  type.bytes == 1 ? '|' : '<', type.npy_name, tensor.shape());

  // Spaces and a newline make the elements start at a multiple of 64 bytes.
  constexpr std::int64_t prefix = std::ssize(npy_magic) + 4;
  const std::int64_t length = round_up(prefix + std::ssize(dictionary) + 1, 64) - prefix;
  std::string header(npy_magic);
  header += {1, 0, static_cast<char>(length % 256), static_cast<char>(length / 256)};
  header += dictionary;
  header.resize(prefix + length - 1, ' ');
  return header + '\n';
}

}  // namespace treadle::detail::io
