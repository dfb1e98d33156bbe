// Turning gradients off, and optimisers. See docs/guide/training.md.
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "treadle/detail/name_the_rest.hpp"
#include "treadle/named_tensors.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

namespace detail {
class OptimizerCore;

/// Whether `requires_grad` was set on this very tensor.
TREADLE_API bool is_leaf(const Tensor& tensor);
}  // namespace detail

/// While one lives, this thread's calls record nothing for `backward`, and may write leaves.
class TREADLE_API no_grad {  // NOLINT(readability-identifier-naming): named as in Python
 public:
  no_grad();
  ~no_grad();
  no_grad(const no_grad&) = delete;
  no_grad& operator=(const no_grad&) = delete;
};

/// The tensors to train: a list of them, or a map from their names.
class Parameters {
 public:
  Parameters() = default;
  Parameters(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {}
  Parameters(std::initializer_list<Tensor> tensors) : tensors_(tensors) {}
  Parameters(const std::map<std::string, Tensor>& named) : Parameters(NamedTensors(named)) {}
  Parameters(const NamedTensors& named) {
    for (const auto& [name, tensor] : named) {
      names_.push_back(name);
      tensors_.push_back(tensor);
    }
  }

  const std::vector<Tensor>& tensors() const { return tensors_; }
  /// One for each tensor, or none.
  const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<Tensor> tensors_;
  std::vector<std::string> names_;
};

struct ClipOptions {
  detail::NameTheRest name_the_rest{};
  /// The norm's order: above 0, or infinity for the largest magnitude.
  double norm_type = 2;
};

/// Scales the gradients in place so that their norm, all taken as one vector, is at most
/// `max_norm`. It gives the norm that they had, as a tensor of rank 0, and never waits for it.
TREADLE_API Tensor clip_grad_norm(const Parameters& parameters, double max_norm,
                                  const ClipOptions& options = {});

/// Parameters that an optimiser updates with settings of their own.
template <class Options>
struct ParameterGroup {
  Parameters parameters;
  Options options{};
};

/// What the optimisers share. All that changes between steps is held in tensors, so `step` can be
/// part of a compiled function. Copies of an optimiser share all of that.
class TREADLE_API Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Updates each parameter that has a `grad`.
  void step() const;
  /// As `step`, but if any gradient holds a NaN or an infinity, no parameter or state changes. It
  /// gives whether the step was taken, as a tensor of rank 0, and never waits for it.
  Tensor step_if_finite() const;
  void zero_grad() const;

  /// The learning rate of all groups. Where theirs differ, both of these are an ArgumentError.
  double lr() const;
  /// Compiled steps see the new value.
  void lr(double value);
  /// The learning rate of each group.
  std::vector<double> group_lrs() const;
  void group_lrs(const std::vector<double>& values);

  /// The tensors that carry over between steps, for `save_all`. Their names end in the parameter's
  /// name, or else in its position.
  const std::map<std::string, Tensor>& state() const;
  /// Copies saved values, from any device, into those tensors, so compiled steps see them. Nothing
  /// changes unless all names, shapes and types match.
  void load_state(const NamedTensors& saved) const;

 private:
  friend class SGD;
  friend class AdamW;

  explicit Optimizer(std::shared_ptr<detail::OptimizerCore> core) : core_(std::move(core)) {}

  std::shared_ptr<detail::OptimizerCore> core_;
};

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  detail::NameTheRest name_the_rest{};
  double weight_decay = 0;
  bool nesterov = false;
};

/// As torch.optim.SGD.
class TREADLE_API SGD final : public Optimizer {
 public:
  using Group = ParameterGroup<SGDOptions>;

  explicit SGD(std::vector<Tensor> parameters, const SGDOptions& options = {});
  // Templates, so that braces which could be a list of tensors are one.
  template <class = void>
  explicit SGD(const NamedTensors& parameters, const SGDOptions& options = {})
      : Optimizer(make_core({Group{parameters, options}})) {}
  template <class = void>
  explicit SGD(const std::vector<Group>& groups) : Optimizer(make_core(groups)) {}

  /// With their present learning rates.
  std::vector<Group> groups() const;

 private:
  static std::shared_ptr<detail::OptimizerCore> make_core(const std::vector<Group>& groups);
};

struct AdamWOptions {
  double lr = 1e-3;
  std::pair<double, double> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

/// As torch.optim.AdamW.
class TREADLE_API AdamW final : public Optimizer {
 public:
  using Group = ParameterGroup<AdamWOptions>;

  explicit AdamW(std::vector<Tensor> parameters, const AdamWOptions& options = {});
  // Templates, so that braces which could be a list of tensors are one.
  template <class = void>
  explicit AdamW(const NamedTensors& parameters, const AdamWOptions& options = {})
      : Optimizer(make_core({Group{parameters, options}})) {}
  template <class = void>
  explicit AdamW(const std::vector<Group>& groups) : Optimizer(make_core(groups)) {}

  /// With their present learning rates.
  std::vector<Group> groups() const;

 private:
  static std::shared_ptr<detail::OptimizerCore> make_core(const std::vector<Group>& groups);
};

}  // namespace treadle
