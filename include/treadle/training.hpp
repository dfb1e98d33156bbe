// Turning gradients off, and optimisers. See docs/guide/training.md.
#pragma once

#include <cstddef>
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

/// What the optimisers share. All that changes between steps is held in tensors, so `step` can be
/// part of a compiled function. Copies of an optimiser share all of that.
class TREADLE_API Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Updates each parameter that has a `grad`.
  void step() const;
  void zero_grad() const;

  double lr() const;
  /// Compiled steps see the new value.
  void lr(double value);

  /// The tensors that carry over between steps, for `save_all`.
  const std::map<std::string, Tensor>& state() const { return state_; }
  /// Copies saved values, from any device, into those tensors, so compiled steps see them. Nothing
  /// changes unless all names, shapes and types match.
  void load_state(const NamedTensors& saved) const;

 private:
  friend class SGD;
  friend class AdamW;

  Optimizer(const char* name, std::vector<Tensor> parameters, double lr);

  const std::vector<Tensor>& parameters() const { return parameters_; }
  /// Of rank 0, on the parameters' device, in the widest type that they are computed in.
  const Tensor& lr_tensor() const { return lr_tensor_; }
  /// Adds zeros to the state, for all parameters together or for each.
  Tensor add_state(const std::string& name, const Shape& shape, DType dtype);
  std::vector<Tensor> add_state_for_each(const std::string& name);
  /// `chosen` has the positions of the parameters to update, and is not empty.
  virtual void update(const std::vector<std::size_t>& chosen) const = 0;

  const char* name_;
  std::vector<Tensor> parameters_;
  std::shared_ptr<double> lr_ = std::make_shared<double>();
  Tensor lr_tensor_;
  std::map<std::string, Tensor> state_;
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
  explicit SGD(std::vector<Tensor> parameters, const SGDOptions& options = {});

 private:
  void update(const std::vector<std::size_t>& chosen) const override;

  SGDOptions options_;
  std::vector<Tensor> velocities_;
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
  explicit AdamW(std::vector<Tensor> parameters, const AdamWOptions& options = {});

 private:
  void update(const std::vector<std::size_t>& chosen) const override;

  AdamWOptions options_;
  Tensor steps_;
  std::vector<Tensor> means_;
  std::vector<Tensor> squares_;
};

}  // namespace treadle
