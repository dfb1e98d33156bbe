// SGD and AdamW. Each tensor of an update is written by one Map.
#include <cmath>

#include "autograd/training/optimizer.hpp"
#include "ops/common.hpp"
#include "treadle/arithmetic.hpp"

namespace treadle {
namespace detail {
namespace {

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
void rewrite(std::string_view op, const Tensor& tensor, const Tensor& is_taken, Definition define) {
  Call call(op);
  Terms term(call, tensor.dtype());
  const Term old = term(tensor);
  const Term value = define(term, old);
  (is_taken.defined() ? select(Formula(call).input(is_taken), value, old) : value).finish();
  call.out = tensor;
  dispatch(call);
}

/// An optimiser whose groups each have such options.
template <class Options>
class CoreWith : public OptimizerCore {
 public:
  CoreWith(std::string_view name, const std::vector<ParameterGroup<Options>>& groups)
      : OptimizerCore(name), given_(groups) {
    std::vector<ParameterGroup<double>> with_rates;
    for (const auto& group : groups) with_rates.push_back({group.parameters, group.options.lr});
    add_groups(with_rates);
  }

  std::vector<ParameterGroup<Options>> present_groups() const {
    std::vector<ParameterGroup<Options>> present = given_;
    for (std::size_t i = 0; i < present.size(); ++i) present[i].options.lr = lr(i);
    return present;
  }

 protected:
  const Options& options_of(std::size_t group) const { return given_[group].options; }

 private:
  std::vector<ParameterGroup<Options>> given_;
};

class SGDCore final : public CoreWith<SGDOptions> {
 public:
  explicit SGDCore(const std::vector<SGD::Group>& groups) : CoreWith("SGD", groups) {
    for (const auto& [given, options] : groups) {
      require_in_range("SGD", "momentum", options.momentum, INFINITY);
      require_in_range("SGD", "weight_decay", options.weight_decay, INFINITY);
      if (options.nesterov && options.momentum == 0) {
        fail<ArgumentError>("SGD: nesterov needs a momentum above 0");
      }
      for (std::size_t i = 0; i < given.tensors().size(); ++i) {
        velocities_.push_back(
            options.momentum > 0 ? add_state("momentum_buffer", velocities_.size()) : Tensor());
      }
    }
  }

  void update(std::size_t group, std::span<const std::size_t> chosen,
              const Tensor& is_taken) const override {
    const SGDOptions& options = options_of(group);
    for (const std::size_t i : chosen) {
      const Tensor& parameter = parameters()[i];
      const Tensor& velocity = velocities_[i];
      const auto slope = [&](Terms& term) {
        const Term gradient = term(parameter.grad());
        if (options.weight_decay == 0) return gradient;
        const Term value = term(parameter);
        return gradient + value * term(options.weight_decay);
      };
      const auto carried_on = [&](Terms& term, Term old) {
        const Term kept = old * term(options.momentum);
        return kept + slope(term);
      };
      if (velocity.defined()) rewrite("SGD", velocity, is_taken, carried_on);
      rewrite("SGD", parameter, is_taken, [&](Terms& term, Term value) {
        Term direction = velocity.defined() ? term(velocity) : slope(term);
        if (options.nesterov) direction = carried_on(term, direction);
        return value - direction * term(groups()[group].lr_tensor);
      });
    }
  }

 private:
  /// Undefined in a group without momentum.
  std::vector<Tensor> velocities_;
};

class AdamWCore final : public CoreWith<AdamWOptions> {
 public:
  explicit AdamWCore(const std::vector<AdamW::Group>& groups) : CoreWith("AdamW", groups) {
    for (const auto& [given, options] : groups) {
      require_in_range("AdamW", "each of betas", options.betas.first, 1);
      require_in_range("AdamW", "each of betas", options.betas.second, 1);
      require_in_range("AdamW", "eps", options.eps, INFINITY);
      require_in_range("AdamW", "weight_decay", options.weight_decay, INFINITY);
    }
    steps_ = add_step_counts();
    for (std::size_t i = 0; i < parameters().size(); ++i) {
      means_.push_back(add_state("exp_avg", i));
      squares_.push_back(add_state("exp_avg_sq", i));
    }
  }

  void update(std::size_t group, std::span<const std::size_t> chosen,
              const Tensor& is_taken) const override {
    const AdamWOptions& options = options_of(group);
    const Group& own = groups()[group];
    const Tensor steps = count_step(own, chosen, is_taken);
    // 1 - beta^step, in a form that keeps its precision for a beta near 1.
    const auto corrections = [&](double beta) {
      return map_unary("AdamW", steps, own.lr_tensor.dtype(), {}, [&](Formula& formula, Term step) {
        return -unary(Op::expm1, step * formula.param(std::log(beta), step.type()));
      });
    };
    const Tensor rates = own.lr_tensor / corrections(options.betas.first);
    const Tensor scales = rsqrt(corrections(options.betas.second));
    const Tensor kept = 1 - own.lr_tensor * options.weight_decay;

    for (const std::size_t i : chosen) {
      const auto move_towards = [&](const Tensor& average, double beta, bool squares) {
        rewrite("AdamW", average, is_taken, [&](Terms& term, Term value) {
          const Term gradient = term(parameters()[i].grad());
          const Term old = value * term(beta);
          const Term sample = squares ? gradient * gradient : gradient;
          return old + sample * term(1 - beta);
        });
      };
      move_towards(means_[i], options.betas.first, false);
      move_towards(squares_[i], options.betas.second, true);
      const auto position = static_cast<std::int64_t>(i - own.first);
      rewrite("AdamW", parameters()[i], is_taken, [&](Terms& term, Term value) {
        const Term decayed = value * term(kept);
        const Term root = unary(Op::sqrt, term(squares_[i]));
        const Term size = root * term(scales(position));
        const Term divisor = size + term(options.eps);
        const Term direction = term(means_[i]) / divisor;
        return decayed - direction * term(rates(position));
      });
    }
  }

 private:
  /// Gives the counts of the whole group.
  Tensor count_step(const Group& group, std::span<const std::size_t> chosen,
                    const Tensor& is_taken) const {
    const Operand increase = is_taken.defined() ? Operand(is_taken) : Operand(1);
    const auto first = static_cast<std::int64_t>(group.first);
    Tensor steps = steps_(Slice{first, first + static_cast<std::int64_t>(group.count)});
    if (chosen.size() == group.count) {
      steps += increase;
    } else {
      for (const std::size_t i : chosen) steps_(static_cast<std::int64_t>(i)) += increase;
    }
    return steps;
  }

  Tensor steps_;
  std::vector<Tensor> means_;
  std::vector<Tensor> squares_;
};

}  // namespace
}  // namespace detail

using namespace detail;

SGD::SGD(std::vector<Tensor> parameters, const SGDOptions& options)
    : Optimizer(make_core({Group{std::move(parameters), options}})) {}

std::shared_ptr<OptimizerCore> SGD::make_core(const std::vector<Group>& groups) {
  return std::make_shared<SGDCore>(groups);
}

std::vector<SGD::Group> SGD::groups() const {
  return static_cast<const SGDCore&>(*core_).present_groups();
}

AdamW::AdamW(std::vector<Tensor> parameters, const AdamWOptions& options)
    : Optimizer(make_core({Group{std::move(parameters), options}})) {}

std::shared_ptr<OptimizerCore> AdamW::make_core(const std::vector<Group>& groups) {
  return std::make_shared<AdamWCore>(groups);
}

std::vector<AdamW::Group> AdamW::groups() const {
  return static_cast<const AdamWCore&>(*core_).present_groups();
}

}  // namespace treadle
