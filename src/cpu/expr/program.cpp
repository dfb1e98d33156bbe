#include "cpu/expr/program.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "cpu/expr/composites.hpp"

namespace treadle::detail::cpu {
namespace {

using Action = Step::Action;
constexpr StepId no_step = 0xffff;

Varies operator|(Varies a, Varies b) { return static_cast<Varies>(int{a} | int{b}); }

template <class T>
Literal bytes_of(T value) {
  Literal bytes{};
  std::memcpy(bytes.data(), &value, sizeof value);
  return bytes;
}

/// A constant is a double, and C++ does not wrap a negative one to an unsigned type.
std::uint64_t wrapped_bits(Scalar value) {
  return value.as<double>() < 0 ? value.as<std::int64_t>() : value.as<std::uint64_t>();
}

DType argument_type(const Expr& expr, const Node& node) {
  return compute_type(expr[node.args[0]].type);
}

/// The pair that `outer` forms with `inner` as its argument number `position`.
std::optional<Pair> pair_of(Op outer, int position, Op inner) {
  if (outer == Op::add && inner == Op::multiply) return Pair::multiply_add;
  if (outer == Op::subtract && position == 0 && inner == Op::multiply)
    return Pair::multiply_subtract;
  if (outer == Op::multiply && inner == Op::add) return Pair::add_multiply;
  if (outer == Op::multiply && inner == Op::subtract) return Pair::subtract_multiply;
  if (outer == Op::multiply && inner == Op::multiply) return Pair::multiply_multiply;
  if (outer == Op::multiply && inner == Op::maximum) return Pair::maximum_multiply;
  if (outer == Op::maximum && position == 0 && inner == Op::add) return Pair::add_maximum;
  if (outer == Op::minimum && position == 0 && inner == Op::maximum) return Pair::maximum_minimum;
  if (outer == Op::divide && position == 1 && inner == Op::add) return Pair::add_divide;
  if (outer == Op::select && position == 0 && inner == Op::less) return Pair::less_select;
  return std::nullopt;
}

/// Works back from the value, so that unused nodes cost nothing.
class Translator {
 public:
  Translator(Program& program, const Call& call, const Expr& expr, const PerSlot& row_steps,
             const PerSlot& column_steps)
      : program_(program),
        call_(call),
        expr_(expr),
        row_steps_(row_steps),
        column_steps_(column_steps) {
    for (std::size_t slot = 0; slot <= call.index_slot(); ++slot) {
      has_rows_ = has_rows_ || row_steps[slot] != 0;
    }
    for (std::size_t id = 0; id < expr.size(); ++id) {
      const Node& node = expr[id];
      nodes_[id] = {leaf_varies(node), 0, no_step, no_step, no_step};
      const int evaluated = node.op == Op::straight_through ? 1 : arity(node.op);
      for (int i = 0; i < evaluated; ++i) {
        nodes_[id].varies = nodes_[id].varies | nodes_[node.args[i]].varies;
        ++nodes_[node.args[i]].uses;
      }
    }
  }

  StepId as_type(std::size_t id, DType type) {
    if (expr_[id].type == type) return stored(id);
    if (const auto use = find_quantizing(call_, expr_, id, type)) {
      const StepId codes = compute(id, kernel_for(use->coding), use->arguments, true);
      program_.steps[codes].type = type;
      return codes;
    }
    const DType from = compute_type(expr_[id].type);
    if (needs_odd_rounding(from, type)) {
      return cast(convert(widened(id), float32, odd_float_kernel(from)), type);
    }
    return cast(cast(widened(id), compute_type(type)), type);
  }

 private:
  /// What is known of a node, and the steps made for it so far.
  struct Translation {
    Varies varies;
    std::uint16_t uses;
    StepId stored;
    StepId widened;
    StepId spread;
  };

  Varies leaf_varies(const Node& node) const {
    if (node.op == Op::result) return by_element;
    if (node.op != Op::input && node.op != Op::index) return never;
    const std::size_t slot = node.op == Op::input ? node.args[0] : call_.index_slot();
    if (column_steps_[slot] == 0) return row_steps_[slot] == 0 ? never : by_row;
    return row_steps_[slot] == 0 && has_rows_ ? by_column : by_element;
  }

  StepId last_step() const { return static_cast<StepId>(program_.steps.size() - 1); }

  Step& add(Action action, Varies varies, DType type) {
    program_.steps.push_back({action, varies, type, 0, 0, false, {}, 0, {}});
    program_.schedule[varies].push_back(last_step());
    program_.widest_item = std::max(program_.widest_item, item_bytes(type));
    if (action == Action::compute && varies == by_column) program_.computes_by_column = true;
    if (action == Action::compute && varies == by_element) ++program_.sweeps;
    return program_.steps.back();
  }

  StepId convert(StepId from, DType type, Kernel kernel) {
    Step& step = add(Action::compute, program_.steps[from].varies, type);
    step.kernel = kernel;
    step.arguments[step.arity++] = from;
    return last_step();
  }

  StepId cast(StepId from, DType type) {
    const DType source = program_.steps[from].type;
    return source == type ? from : convert(from, type, cast_kernel(source, type));
  }

  /// The node's value in its own type, which may be narrow.
  StepId stored(std::size_t id) {
    if (nodes_[id].stored == no_step) nodes_[id].stored = translate(id);
    return nodes_[id].stored;
  }

  StepId widened(std::size_t id) {
    StepId& known = nodes_[id].widened;
    if (known == no_step) known = cast(stored(id), compute_type(expr_[id].type));
    return known;
  }

  /// The node as an argument of a step that varies as `user`.
  StepId argument(std::size_t id, Varies user) {
    Translation& node = nodes_[id];
    const StepId value = widened(id);
    if (node.varies == never || node.varies == user) return value;
    if (node.spread == no_step) {
      // The same rows of columns serve every block.
      const Varies varies = node.varies == by_column ? by_column : by_element;
      Step& step = add(Action::spread, varies, program_.steps[value].type);
      step.arguments[step.arity++] = value;
      node.spread = last_step();
    }
    return node.spread;
  }

  using Operands = FixedVector<std::uint8_t, 4>;

  StepId compute(std::size_t id, Kernel kernel, const Operands& operands,
                 bool is_composite = false) {
    std::array<StepId, 4> arguments{};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      arguments[i] = argument(operands[i], nodes_[id].varies);
    }
    Step& step = add(Action::compute, nodes_[id].varies, expr_[id].type);
    step.kernel = kernel;
    step.arity = static_cast<std::uint8_t>(operands.size());
    step.arguments = arguments;
    step.is_slow = is_composite || is_slow(expr_[id].op);
    if (step.varies == by_element && !program_.has_slow_sweep) {
      program_.slowest = last_step();
      program_.has_slow_sweep = step.is_slow;
    }
    return last_step();
  }

  StepId translate(std::size_t id) {
    const Node& node = expr_[id];
    if (node.op == Op::cast) return as_type(node.args[0], node.type);
    if (node.op == Op::straight_through) return widened(node.args[0]);
    if (arity(node.op) > 0) return is_float(node.type) ? float_operation(id) : operation(id);

    Step& step = add(Action::literal, nodes_[id].varies, node.type);
    if (is_literal(node)) {
      step.literal = literal_of(call_, node);
    } else if (node.op == Op::input) {
      step.action = Action::load;
      step.slot = node.args[0];
      step.first_element = data_of(call_.inputs[step.slot]);
      const std::int64_t row_step = std::abs(row_steps_[step.slot]);
      if (row_step != 0 && row_step < std::abs(column_steps_[step.slot])) {
        program_.transposes = true;
      }
    } else if (node.op == Op::index || node.op == Op::result) {
      step.action = node.op == Op::index ? Action::index : Action::result;
      step.slot = static_cast<std::uint8_t>(call_.index_slot());
    } else {
      unhandled();
    }
    return last_step();
  }

  StepId operation(std::size_t id) {
    const Node& node = expr_[id];
    Operands operands;
    for (int i = 0; i < arity(node.op); ++i) operands.push_back(node.args[i]);
    return compute(id, kernel_of(expr_, node), operands);
  }

  /// Takes the short cuts that floats have.
  StepId float_operation(std::size_t id) {
    const Node& node = expr_[id];
    if (const auto use = find_composite(expr_, id)) {
      return compute(id, kernel_for(use->composite), {use->argument}, true);
    }
    if (const auto use = find_dequantizing(expr_, id)) {
      return compute(id, kernel_for(use->coding), use->arguments);
    }
    if (node.op == Op::pow && is_literal(expr_[node.args[1]])) {
      const std::uint8_t x = node.args[0];
      const auto exponent = value_of(call_, expr_[node.args[1]]).as<double>();
      if (exponent == 2) return compute(id, kernel_for(Op::multiply, node.type), {x, x});
      if (exponent == 3) {
        return compute(id, kernel_for(Pair::multiply_multiply, node.type), {x, x, x});
      }
    }
    for (int position = 0; position < arity(node.op); ++position) {
      const Node& inner = expr_[node.args[position]];
      const Translation& known = nodes_[node.args[position]];
      if (arity(inner.op) != 2 || known.uses != 1 || known.varies != nodes_[id].varies) continue;
      const auto pair = pair_of(node.op, position, inner.op);
      if (!pair || argument_type(expr_, inner) != node.type) continue;
      if (find_composite(expr_, node.args[position])) continue;
      Operands operands{inner.args[0], inner.args[1]};
      for (int i = 0; i < arity(node.op); ++i) {
        if (i != position) operands.push_back(node.args[i]);
      }
      return compute(id, kernel_for(*pair, node.type), operands);
    }
    return operation(id);
  }

  Program& program_;
  const Call& call_;
  const Expr& expr_;
  const PerSlot& row_steps_;
  const PerSlot& column_steps_;
  bool has_rows_ = false;
  std::array<Translation, max_nodes> nodes_;
};

/// Values that change with every block reuse the buffers of dead ones, to stay in the first cache.
void assign_buffers(Program& program) {
  for (const Varies varies : {by_row, by_column}) {
    for (const StepId id : program.schedule[varies]) {
      program.steps[id].buffer = static_cast<StepId>(program.buffers++);
    }
  }
  // Going backwards, a buffer is taken at a value's last use and freed where it is made.
  FixedVector<StepId, max_steps> free;
  std::array<bool, max_steps> has_buffer;
  std::fill_n(has_buffer.begin(), program.steps.size(), false);
  const auto take = [&](StepId id) {
    if (program.steps[id].varies != by_element || std::exchange(has_buffer[id], true)) return;
    if (free.empty()) free.push_back(static_cast<StepId>(program.buffers++));
    program.steps[id].buffer = free.back();
    free.pop_back();
  };
  take(program.value);
  const auto& order = program.schedule[by_element];
  for (std::size_t i = order.size(); i-- > 0;) {
    const Step& step = program.steps[order[i]];
    for (int k = 0; k < step.arity; ++k) take(step.arguments[k]);
    free.push_back(step.buffer);
  }
}

}  // namespace

Literal literal_of(const Call& call, const Node& node) {
  const Scalar value = value_of(call, node);
  switch (computed_as(node.type)) {
    case ComputeType::float32: return bytes_of(value.as<float>());
    case ComputeType::float64: return bytes_of(value.as<double>());
    case ComputeType::int32: return bytes_of(value.as<std::int32_t>());
    case ComputeType::int64: return bytes_of(value.as<std::int64_t>());
    case ComputeType::uint32: return bytes_of(static_cast<std::uint32_t>(wrapped_bits(value)));
    case ComputeType::uint64: return bytes_of(wrapped_bits(value));
    case ComputeType::bool_: return bytes_of(value.as<bool>());
  }
  unhandled();
}

Kernel kernel_of(const Expr& expr, const Node& node) {
  return kernel_for(node.op, is_comparison(node.op) ? argument_type(expr, node) : node.type);
}

Program::Program(const Call& call, const Expr& expr, DType type, const PerSlot& row_steps,
                 const PerSlot& column_steps) {
  value = Translator(*this, call, expr, row_steps, column_steps).as_type(expr.size() - 1, type);
  assign_buffers(*this);
}

}  // namespace treadle::detail::cpu
