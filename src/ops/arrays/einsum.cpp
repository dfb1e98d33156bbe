// Reads einsum's subscripts. A letter's label is its code, and the axes of "..." have the labels
// just below `max_rank`, so that they line up from the last as in broadcasting.
#include <array>
#include <string>

#include "ops/arrays/contraction.hpp"
#include "ops/common.hpp"
#include "treadle/products.hpp"

namespace treadle {
namespace detail {
namespace {

/// The subscripts of one operand, or of the output.
class EinsumTerm {
 public:
  explicit EinsumTerm(std::string_view text) : text_(text), before_(text) {
    if (const std::size_t dots = text.find("..."); dots != std::string_view::npos) {
      before_ = text.substr(0, dots);
      after_ = text.substr(dots + 3);
    }
    const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    if (!std::ranges::all_of(before_, is_letter) || !std::ranges::all_of(after_, is_letter)) {
      fail<ArgumentError>("einsum: a term has only letters and at most one \"...\", got \"{}\"",
                          text);
    }
  }

  std::string_view text() const { return text_; }
  std::int64_t letters() const { return std::ssize(before_) + std::ssize(after_); }
  bool has_ellipsis() const { return letters() != std::ssize(text_); }

  /// With "..." standing for `unnamed` axes.
  std::vector<std::int64_t> labels(std::int64_t unnamed) const {
    std::vector<std::int64_t> labels(before_.begin(), before_.end());
    for (std::int64_t label = max_rank - unnamed; label < max_rank; ++label) {
      labels.push_back(label);
    }
    labels.insert(labels.end(), after_.begin(), after_.end());
    return labels;
  }

 private:
  std::string_view text_;
  std::string_view before_;
  std::string_view after_;
};

/// Labels the operands' axes, and checks that those with one label fit together.
class EinsumLabels {
 public:
  EinsumLabels() { sizes_.fill(1); }

  Labelled add(const EinsumTerm& term, const Tensor& x) {
    const std::int64_t unnamed = x.ndim() - term.letters();
    if (unnamed < 0 || (unnamed > 0 && !term.has_ellipsis())) {
      fail<ShapeError>("einsum: a term needs a letter for each axis, got \"{}\" for shape {}",
                       term.text(), x.shape());
    }
    unnamed_ = std::max(unnamed_, unnamed);
    const Dims labels = term.labels(unnamed);
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      const std::int64_t label = labels[axis];
      const std::int64_t size = x.shape()[axis];
      if (size != x.shape()[std::ranges::find(labels, label) - labels.begin()]) {
        fail<ShapeError>("einsum: a diagonal's axes must have one size, got \"{}\" for shape {}",
                         term.text(), x.shape());
      }
      if (size != 1 && sizes_[label] != 1 && size != sizes_[label]) {
        fail<ShapeError>("einsum: the axes of \"{}\" must broadcast, got sizes {} and {}",
                         label < max_rank ? "..." : std::string(1, static_cast<char>(label)),
                         sizes_[label], size);
      }
      if (size != 1) sizes_[label] = size;
      ++uses_[label];
    }
    return {x, labels};
  }

  /// "...", then the letters that appear once, in ASCII's order.
  std::string implicit_output() const {
    std::string text = "...";
    for (std::size_t letter = 'A'; letter <= 'z'; ++letter) {
      if (uses_[letter] == 1) text += static_cast<char>(letter);
    }
    return text;
  }

  Dims output(const EinsumTerm& term) const {
    if (unnamed_ > 0 && !term.has_ellipsis()) {
      fail<ArgumentError>("einsum: the output must keep the operands' \"...\", got \"{}\"",
                          term.text());
    }
    const std::vector<std::int64_t> labels = term.labels(unnamed_);
    if (labels.size() > max_rank) {
      fail<ShapeError>("einsum: a tensor has at most {} axes, got {}", max_rank, labels.size());
    }
    for (const std::int64_t label : labels) {
      if (uses_[label] > 0 && std::ranges::count(labels, label) == 1) continue;
      fail<ArgumentError>(
          "einsum: each letter of the output must be an operand's and appear once, got \"{}\"",
          term.text());
    }
    return labels;
  }

 private:
  std::array<std::int64_t, label_count> sizes_{};
  std::array<int, label_count> uses_{};
  /// The most axes that a "..." stands for.
  std::int64_t unnamed_ = 0;
};

}  // namespace
}  // namespace detail

using namespace detail;

Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands,
              const MatmulOptions& options) {
  std::string text(subscripts);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view inputs = std::string_view(text).substr(0, arrow);
  const std::ptrdiff_t terms = std::ranges::count(inputs, ',') + 1;
  if (terms != std::ssize(operands)) {
    fail<ArgumentError>("einsum: \"{}\" needs {} operands, got {}", subscripts, terms,
                        operands.size());
  }
  EinsumLabels labels;
  std::vector<Labelled> labelled;
  for (const Tensor& operand : operands) {
    const std::string_view term = inputs.substr(0, inputs.find(','));
    labelled.push_back(labels.add(EinsumTerm(term), operand));
    inputs.remove_prefix(std::min(term.size() + 1, inputs.size()));
  }
  const std::string output =
      arrow == std::string::npos ? labels.implicit_output() : text.substr(arrow + 2);
  return contract("einsum", std::move(labelled), labels.output(EinsumTerm(output)), options);
}

}  // namespace treadle
