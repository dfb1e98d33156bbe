// Each tensor of an update is written by one Map.
#include <cmath>
#include <set>

#include "ops/common.hpp"
#include "runtime/memory/storage.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/replaying.hpp"
#include "treadle/training.hpp"

namespace treadle {
namespace detail {
namespace {

void require_range(std::string_view op, std::string_view what, double value,
                   double end = INFINITY) {
  if (!(value >= 0 && value < end)) {
    fail<ArgumentError>("{}: {} must be in [0, {}), got {}", op, what, end, value);
  }
}

/// Makes an update's leaves in the type that it is computed in.
class Terms {
 public:
  Terms(Call& call, DType dtype) : formula_(call), dtype_(compute_type(dtype)) {}

  Term operator()(const Operand& value) { return formula_.operand(value, dtype_); }

 private:
  Formula formula_;
  DType dtype_;
};

/// `define` takes a Terms and the present value, and gives the new one.
template <class Definition>
void rewrite(std::string_view op, const Tensor& tensor, Definition define) {
  Call call(op);
  Terms term(call, tensor.dtype());
  define(term, term(tensor)).finish();
  call.out = tensor;
  dispatch(call);
}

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

}  // namespace
}  // namespace detail

using namespace detail;

Optimizer::Optimizer(const char* name, std::vector<Tensor> parameters, double lr)
    : name_(name), parameters_(std::move(parameters)) {
  turn_eager("makes an optimiser");
  if (parameters_.empty()) fail<ArgumentError>("{}: needs at least one parameter", name);
  DType dtype = float32;
  std::set<const TensorImpl*> seen;
  for (const Tensor& parameter : parameters_) {
    const std::size_t position = seen.size();
    if (!is_leaf(parameter)) {
      fail<ArgumentError>("{}: parameter {} must be a leaf with requires_grad", name, position);
    }
    if (!seen.insert(&parameter.impl()).second) {
      fail<ArgumentError>("{}: parameter {} is listed twice", name, position);
    }
    if (parameter.device() != parameters_[0].device()) {
      fail<DeviceError>("{}: all parameters must be on one device, got {} and {}", name,
                        parameters_[0].device(), parameter.device());
    }
    dtype = promote(dtype, parameter.dtype());
  }
  lr_tensor_ = allocate({}, dtype, parameters_[0].device());
  this->lr(lr);
}

void Optimizer::step() const {
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i].grad().defined()) chosen.push_back(i);
  }
  const no_grad unrecorded;
  if (!chosen.empty()) update(chosen);
}

void Optimizer::zero_grad() const {
  for (const Tensor& parameter : parameters_) parameter.zero_grad();
}

void Optimizer::lr(double value) {
  require_range(name_, "lr", value);
  if (TracedRate* traced = TracedRate::of(lr_)) traced->set(value);
  lr_tensor_.assign(value);
  if (!is_tracing()) *lr_ = value;
}

double Optimizer::lr() const {
  TracedRate* traced = TracedRate::of(lr_);
  return traced != nullptr ? traced->get() : *lr_;
}

void Optimizer::load_state(const NamedTensors& saved) const {
  check_saved_state(name_, state_, saved);
  const no_grad unrecorded;
  // A value that is itself part of the state could be overwritten before it is read.
  std::set<const Storage*> written;
  for (const auto& [name, tensor] : state_) written.insert(&storage_of(tensor));
  NamedTensors sources = saved;
  for (auto& [name, values] : sources) {
    if (written.contains(&storage_of(values))) values = values.copy();
  }
  for (const auto& [name, tensor] : state_) tensor.assign(sources.at(name).to(tensor.device()));
}

Tensor Optimizer::add_state(const std::string& name, const Shape& shape, DType dtype) {
  return state_[name] = zeros(shape, {dtype, lr_tensor_.device()});
}

std::vector<Tensor> Optimizer::add_state_for_each(const std::string& name) {
  std::vector<Tensor> tensors;
  for (const Tensor& parameter : parameters_) {
    const Shape& shape = parameter.shape();
    const Tensor tensor = allocate(shape, dense_strides_like(shape, parameter.strides()),
                                   compute_type(parameter.dtype()), parameter.device());
    state_[fmt::format("{}.{}", name, tensors.size())] = tensor.assign(0);
    tensors.push_back(tensor);
  }
  return tensors;
}

SGD::SGD(std::vector<Tensor> parameters, const SGDOptions& options)
    : Optimizer("SGD", std::move(parameters), options.lr), options_(options) {
  require_range("SGD", "momentum", options.momentum);
  require_range("SGD", "weight_decay", options.weight_decay);
  if (options.nesterov && options.momentum == 0) {
    fail<ArgumentError>("SGD: nesterov needs a momentum above 0");
  }
  if (options.momentum > 0) velocities_ = add_state_for_each("momentum_buffer");
}

void SGD::update(const std::vector<std::size_t>& chosen) const {
  for (const std::size_t i : chosen) {
    const Tensor& parameter = parameters()[i];
    const auto slope = [&](Terms& term) {
      const Term gradient = term(parameter.grad());
      if (options_.weight_decay == 0) return gradient;
      const Term value = term(parameter);
      return gradient + value * term(options_.weight_decay);
    };
    const auto carried_on = [&](Terms& term, Term velocity) {
      const Term kept = velocity * term(options_.momentum);
      return kept + slope(term);
    };
    if (!velocities_.empty()) rewrite("SGD", velocities_[i], carried_on);
    rewrite("SGD", parameter, [&](Terms& term, Term value) {
      Term direction = velocities_.empty() ? slope(term) : term(velocities_[i]);
      if (options_.nesterov) direction = carried_on(term, direction);
      return value - direction * term(lr_tensor());
    });
  }
}

AdamW::AdamW(std::vector<Tensor> parameters, const AdamWOptions& options)
    : Optimizer("AdamW", std::move(parameters), options.lr), options_(options) {
  require_range("AdamW", "each of betas", options.betas.first, 1);
  require_range("AdamW", "each of betas", options.betas.second, 1);
  require_range("AdamW", "eps", options.eps);
  require_range("AdamW", "weight_decay", options.weight_decay);
  steps_ = add_state("step", std::ssize(this->parameters()), int64);
  means_ = add_state_for_each("exp_avg");
  squares_ = add_state_for_each("exp_avg_sq");
}

void AdamW::update(const std::vector<std::size_t>& chosen) const {
  if (chosen.size() == parameters().size()) {
    steps_ += 1;
  } else {
    for (const std::size_t i : chosen) steps_(static_cast<std::int64_t>(i)) += 1;
  }
  // 1 - beta^step, in a form that keeps its precision for a beta near 1.
  const auto corrections = [&](double beta) {
    return map_unary("AdamW", steps_, lr_tensor().dtype(), {}, [&](Formula& formula, Term step) {
      return -unary(Op::expm1, step * formula.param(std::log(beta), step.type()));
    });
  };
  const Tensor rates = lr_tensor() / corrections(options_.betas.first);
  const Tensor scales = rsqrt(corrections(options_.betas.second));
  const Tensor kept = 1 - lr_tensor() * options_.weight_decay;

  for (const std::size_t i : chosen) {
    const auto move_towards = [&](const Tensor& average, double beta, bool squares) {
      rewrite("AdamW", average, [&](Terms& term, Term value) {
        const Term gradient = term(parameters()[i].grad());
        const Term old = value * term(beta);
        const Term sample = squares ? gradient * gradient : gradient;
        return old + sample * term(1 - beta);
      });
    };
    move_towards(means_[i], options_.betas.first, false);
    move_towards(squares_[i], options_.betas.second, true);
    const auto position = static_cast<std::int64_t>(i);
    rewrite("AdamW", parameters()[i], [&](Terms& term, Term value) {
      const Term decayed = value * term(kept);
      const Term root = unary(Op::sqrt, term(squares_[i]));
      const Term size = root * term(scales(position));
      const Term divisor = size + term(options_.eps);
      const Term direction = term(means_[i]) / divisor;
      return decayed - direction * term(rates(position));
    });
  }
}

}  // namespace treadle
