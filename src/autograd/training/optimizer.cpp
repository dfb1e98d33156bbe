#include "autograd/training/optimizer.hpp"

#include <cmath>
#include <set>

#include "autograd/training/gradient_norm.hpp"
#include "ops/common.hpp"
#include "runtime/memory/storage.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle {
namespace detail {
namespace {

void check_saved_state(std::string_view op, const std::map<std::string, Tensor>& state,
                       const NamedTensors& saved) {
  for (const auto& [name, tensor] : state) {
    const auto found = saved.find(name);
    if (found == saved.end() || !found->second.defined()) {
      fail<ArgumentError>("{}.load_state: the saved state lacks \"{}\"", op, name);
    }
    const Tensor& values = found->second;
    if (values.shape() != tensor.shape()) {
      fail<ShapeError>("{}.load_state: \"{}\" must have shape {}, got {}", op, name, tensor.shape(),
                       values.shape());
    }
    if (values.dtype() != tensor.dtype()) {
      fail<DTypeError>("{}.load_state: \"{}\" must be {}, got {}", op, name, tensor.dtype(),
                       values.dtype());
    }
  }
  for (const auto& [name, values] : saved) {
    if (!state.contains(name)) {
      fail<ArgumentError>("{}.load_state: \"{}\" is no part of this optimiser's state", op, name);
    }
  }
}

/// The host's copy of a learning rate, as a traced function reads and sets it.
class TracedRate final : public Effect {
 public:
  explicit TracedRate(std::shared_ptr<double> rate) : rate_(std::move(rate)) {}

  /// Null outside a trace.
  static TracedRate* of(const std::shared_ptr<double>& rate) {
    Tracer* tracer = active_tracer();
    if (tracer == nullptr) return nullptr;
    const auto entry = tracer->effects.try_emplace(rate.get(), std::make_shared<TracedRate>(rate));
    return static_cast<TracedRate*>(entry.first->second.get());
  }

  double get() { return written_ ? *written_ : read_.emplace(*rate_); }
  void set(double value) {
    written_ = value;
    if (read_ && *read_ != value) turn_eager("changes an optimiser's lr");
  }

  bool holds() const override { return !read_ || *read_ == *rate_; }
  std::string_view variable() const override { return "an optimiser's lr"; }
  void apply(const Tensor& /*result*/) const override { *rate_ = written_.value_or(*rate_); }

 private:
  std::shared_ptr<double> rate_;
  std::optional<double> read_;
  std::optional<double> written_;
};

void update_groups(const OptimizerCore& core, const Tensor& is_taken) {
  for (std::size_t number = 0; number < core.groups().size(); ++number) {
    const OptimizerCore::Group& group = core.groups()[number];
    std::vector<std::size_t> chosen;
    for (std::size_t i = group.first; i < group.first + group.count; ++i) {
      if (core.parameters()[i].grad().defined()) chosen.push_back(i);
    }
    if (!chosen.empty()) core.update(number, chosen, is_taken);
  }
}

}  // namespace

void require_in_range(std::string_view op, std::string_view what, double value, double end) {
  if (!(value >= 0 && value < end)) {
    fail<ArgumentError>("{}: {} must be in [0, {}), got {}", op, what, end, value);
  }
}

void OptimizerCore::add_groups(const std::vector<ParameterGroup<double>>& with_rates) {
  turn_eager("makes an optimiser");
  for (const auto& [given, rate] : with_rates) {
    groups_.push_back({parameters_.size(), given.tensors().size()});
    parameters_.insert(parameters_.end(), given.tensors().begin(), given.tensors().end());
    names_.insert(names_.end(), given.names().begin(), given.names().end());
  }
  check_parameters();
  DType dtype = float32;
  for (const Tensor& parameter : parameters_) dtype = promote(dtype, parameter.dtype());
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    groups_[group].lr_tensor = allocate({}, dtype, parameters_[0].device());
    set_lr(group, with_rates[group].options);
  }
}

void OptimizerCore::check_parameters() const {
  if (parameters_.empty()) fail<ArgumentError>("{}: needs at least one parameter", name_);
  if (!names_.empty() && names_.size() != parameters_.size()) {
    fail<ArgumentError>("{}: all parameters or none must have names, got {} for {}", name_,
                        names_.size(), parameters_.size());
  }
  std::set<const TensorImpl*> seen;
  std::set<std::string> labels;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (!is_leaf(parameters_[i])) {
      fail<ArgumentError>("{}: parameter {} must be a leaf with requires_grad", name_, label(i));
    }
    if (!seen.insert(&parameters_[i].impl()).second || !labels.insert(label(i)).second) {
      fail<ArgumentError>("{}: parameter {} is listed twice", name_, label(i));
    }
  }
  require_one_device(name_, parameters_);
}

std::string OptimizerCore::label(std::size_t position) const {
  return names_.empty() ? std::to_string(position) : names_[position];
}

double OptimizerCore::lr(std::size_t group) const {
  TracedRate* traced = TracedRate::of(groups_[group].lr);
  return traced != nullptr ? traced->get() : *groups_[group].lr;
}

void OptimizerCore::set_lr(std::size_t group, double value) const {
  require_in_range(name_, "lr", value, INFINITY);
  const Group& own = groups_[group];
  if (TracedRate* traced = TracedRate::of(own.lr)) traced->set(value);
  own.lr_tensor.assign(value);
  if (!is_tracing()) *own.lr = value;
}

Tensor OptimizerCore::add_step_counts() {
  Tensor counts = zeros(std::ssize(parameters_), {int64, parameters_[0].device()});
  if (names_.empty()) state_["step"] = counts;
  // Named parameters may be listed in another order when their state is loaded.
  std::int64_t position = 0;
  for (const std::string& name : names_) state_["step." + name] = counts(position++);
  return counts;
}

Tensor OptimizerCore::add_state(std::string_view kind, std::size_t position) {
  const Tensor& parameter = parameters_[position];
  const Shape& shape = parameter.shape();
  const Tensor tensor = allocate(shape, dense_strides_like(shape, parameter.strides()),
                                 compute_type(parameter.dtype()), parameter.device());
  return state_[fmt::format("{}.{}", kind, label(position))] = tensor.assign(0);
}

}  // namespace detail

using namespace detail;

void Optimizer::step() const {
  const no_grad unrecorded;
  update_groups(*core_, {});
}

Tensor Optimizer::step_if_finite() const {
  const no_grad unrecorded;
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : core_->parameters()) {
    if (Tensor gradient = parameter.grad(); gradient.defined()) {
      gradients.push_back(std::move(gradient));
    }
  }
  if (gradients.empty()) return ones({}, {bool_, core_->parameters()[0].device()});
  // The largest magnitude cannot overflow, as a sum of finite values can.
  Tensor is_taken = joint_norm(core_->name(), gradients, INFINITY) < INFINITY;
  update_groups(*core_, is_taken);
  return is_taken;
}

void Optimizer::zero_grad() const {
  for (const Tensor& parameter : core_->parameters()) parameter.zero_grad();
}

double Optimizer::lr() const {
  const double first = core_->lr(0);
  for (const double other : group_lrs()) {
    if (other != first) {
      fail<ArgumentError>("{}.lr: the groups' rates differ, got {} and {}; use group_lrs",
                          core_->name(), first, other);
    }
  }
  return first;
}

void Optimizer::lr(double value) {
  const std::size_t count = core_->groups().size();
  // One rate for all would silently undo the groups' own.
  if (count > 1) lr();
  group_lrs(std::vector(count, value));
}

std::vector<double> Optimizer::group_lrs() const {
  std::vector<double> rates(core_->groups().size());
  for (std::size_t group = 0; group < rates.size(); ++group) rates[group] = core_->lr(group);
  return rates;
}

void Optimizer::group_lrs(const std::vector<double>& values) {
  if (values.size() != core_->groups().size()) {
    fail<ArgumentError>("{}.group_lrs: needs one rate for each of {} groups, got {}", core_->name(),
                        core_->groups().size(), values.size());
  }
  for (const double value : values) require_in_range(core_->name(), "lr", value, INFINITY);
  for (std::size_t group = 0; group < values.size(); ++group) core_->set_lr(group, values[group]);
}

const std::map<std::string, Tensor>& Optimizer::state() const { return core_->state(); }

void Optimizer::load_state(const NamedTensors& saved) const {
  check_saved_state(core_->name(), state(), saved);
  const no_grad unrecorded;
  // A value that is itself part of the state could be overwritten before it is read.
  std::set<const Storage*> written;
  for (const auto& [name, tensor] : state()) written.insert(&storage_of(tensor));
  NamedTensors sources = saved;
  for (auto& [name, values] : sources) {
    if (written.contains(&storage_of(values))) values = values.copy();
  }
  for (const auto& [name, tensor] : state()) tensor.assign(sources.at(name).to(tensor.device()));
}

}  // namespace treadle
