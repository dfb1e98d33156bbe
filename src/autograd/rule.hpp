// What one call leaves behind so that its gradients can be computed.
#pragma once

#include <functional>
#include <vector>

#include "autograd/derivative.hpp"
#include "autograd/gradient_sum.hpp"
#include "runtime/memory/lending.hpp"

namespace treadle::detail {

/// A Call takes several kilobytes, so this packs one, with only the tensors that gradients read.
class Rule {
 public:
  /// Made before the call runs, so that it can copy inputs that the call is about to overwrite.
  /// `wanted` are the inputs that need gradients. `keeps_output` lets it rely on the output.
  Rule(const Call& call, Slots wanted, bool keeps_output);
  /// After the call has run.
  void note_output(const Tensor& out);

  std::string_view name() const { return name_; }
  const Layout& layout(std::size_t slot) const { return inputs_[slot].layout; }

  /// Refuses if a saved tensor has since been written.
  void check() const;
  /// Takes the output's gradient, and gives those of the wanted inputs, unless they are all zeros.
  using Give = std::function<void(std::size_t slot, const Tensor& gradient)>;
  void apply(const Tensor& gradient, const Give& give) const;

 private:
  struct Input {
    Layout layout;
    DType dtype;
  };
  struct Saved {
    std::size_t slot = 0;
    Tensor tensor;
    std::uint64_t writes = 0;
    std::shared_ptr<const Snapshot> before_loan;

    /// As it was when it was saved.
    Tensor values() const;
  };

  void save(std::size_t slot, const Tensor& tensor);
  Call unpack() const;

  std::string_view name_;
  Ties ties_;
  std::function<Primitive()> primitive_;
  std::vector<Node> epilogue_;
  std::vector<Scalar> params_;
  std::vector<Input> inputs_;
  std::vector<Saved> saved_;
  Slots wanted_;
  bool has_output_;
  /// `output_slot`, or `result_slot` where the two are the same, if the output is to be saved.
  std::optional<std::size_t> output_role_;
};

}  // namespace treadle::detail
