// A tensor as text. Of a large one, only the corners are read.
#include <ostream>

#include "ops/common.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::int64_t most_shown_in_full = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_width = 100;
constexpr std::string_view opening = "tensor(";

std::string element_text(const Tensor& x) {
  if (x.dtype() == bool_) return x.item<bool>() ? "true" : "false";
  if (x.dtype() == uint64) return std::to_string(x.item<std::uint64_t>());
  if (!is_float(x.dtype())) return std::to_string(x.item<std::int64_t>());
  std::string text = fmt::format("{:.{}g}", x.item<double>(), x.dtype() == float64 ? 10 : 6);
  return text == "-nan" ? "nan" : text;
}

class Printer {
 public:
  explicit Printer(const Tensor& x)
      : shortens_(x.size() > most_shown_in_full), root_(shortens_ ? x : x.to(cpu_device())) {}

  std::string print() {
    collect(root_);
    text_ = opening;
    write(0);
    return text_;
  }

 private:
  /// The positions to show on an axis, with -1 for the gap.
  std::vector<std::int64_t> shown(std::int64_t size) const {
    std::vector<std::int64_t> positions;
    for (std::int64_t i = 0; i < size; ++i) {
      if (shortens_ && i == edge_items && size > 2 * edge_items) {
        positions.push_back(-1);
        i = size - edge_items;
      }
      positions.push_back(i);
    }
    return positions;
  }

  void collect(const Tensor& x) {
    if (x.ndim() == 0) {
      elements_.push_back(element_text(x));
      width_ = std::max(width_, elements_.back().size());
      return;
    }
    for (const std::int64_t i : shown(x.shape()[0])) {
      if (i >= 0) collect(x(i));
    }
  }

  void write(std::size_t axis) {
    const std::size_t rank = root_.shape().size();
    if (axis == rank) {
      text_ += fmt::format("{:>{}}", elements_[written_++], width_);
      return;
    }
    text_ += '[';
    for (const std::int64_t i : shown(root_.shape()[axis])) {
      if (i != 0) separate(axis, std::min<std::size_t>(rank - 1 - axis, 2));
      if (i < 0) {
        text_ += "...";
      } else {
        write(axis + 1);
      }
    }
    text_ += ']';
  }

  void separate(std::size_t axis, std::size_t line_breaks) {
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (line_breaks == 0 && column + width_ + 3 > line_width) line_breaks = 1;
    text_ += ',';
    text_.append(line_breaks, '\n').append(line_breaks > 0 ? opening.size() + axis + 1 : 1, ' ');
  }

  bool shortens_;
  Tensor root_;
  std::vector<std::string> elements_;
  std::size_t written_ = 0;
  std::size_t width_ = 0;
  std::string text_;
};

}  // namespace
}  // namespace detail

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "tensor(undefined)";
  const bool hides_shape = tensor.size() == 0 || tensor.size() > detail::most_shown_in_full;
  return fmt::format("{}{}, dtype={}, device={})",
                     tensor.size() == 0 ? "tensor([]" : detail::Printer(tensor).print(),
                     hides_shape ? ", shape=" + to_string(tensor.shape()) : "", tensor.dtype(),
                     tensor.device());
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace treadle
