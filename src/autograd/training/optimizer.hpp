// What an optimiser holds apart from its rule: parameters in groups, learning rates and state.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "treadle/training.hpp"

namespace treadle::detail {

/// An error unless `value` is at least 0 and below `end`.
void require_in_range(std::string_view op, std::string_view what, double value, double end);

class OptimizerCore {
 public:
  struct Group {
    /// The position of its first parameter among those of all groups, and how many it has.
    std::size_t first = 0;
    std::size_t count = 0;
    std::shared_ptr<double> lr = std::make_shared<double>();
    /// Of rank 0, on the parameters' device, in the widest type that they are computed in.
    Tensor lr_tensor{};
  };

  explicit OptimizerCore(std::string_view name) : name_(name) {}
  virtual ~OptimizerCore() = default;

  std::string_view name() const { return name_; }
  const std::vector<Tensor>& parameters() const { return parameters_; }
  const std::vector<Group>& groups() const { return groups_; }
  const std::map<std::string, Tensor>& state() const { return state_; }

  double lr(std::size_t group) const;
  void set_lr(std::size_t group, double value) const;

  /// Updates the group's parameters at the positions `chosen`, which is not empty. If `is_taken` is
  /// defined and false, every value must stay as it is.
  virtual void update(std::size_t group, std::span<const std::size_t> chosen,
                      const Tensor& is_taken) const = 0;

 protected:
  /// To be called once, before any state is added.
  void add_groups(const std::vector<ParameterGroup<double>>& with_rates);
  /// A count of steps for each parameter, all in one tensor.
  Tensor add_step_counts();
  /// Zeros with the layout of a parameter, in its compute type.
  Tensor add_state(std::string_view kind, std::size_t position);

 private:
  /// The parameter's name, or else its position.
  std::string label(std::size_t position) const;
  void check_parameters() const;

  std::string_view name_;
  std::vector<Tensor> parameters_;
  /// One for each parameter, or none.
  std::vector<std::string> names_;
  std::vector<Group> groups_;
  std::map<std::string, Tensor> state_;
};

}  // namespace treadle::detail
