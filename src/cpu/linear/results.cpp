#include "cpu/linear/results.hpp"

#include <cmath>
#include <utility>

#include "cpu/expr/composites.hpp"
#include "cpu/expr/evaluator.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

struct EpilogueLoop {
  std::int64_t size = 1;
  std::int64_t value_step = 0;
  PerSlot steps{};
};

}  // namespace

SlotSteps image_slot_steps(const Call& call) {
  SlotSteps steps{};
  for (std::size_t slot = call.own_inputs(); slot <= call.out_slot(); ++slot) {
    const TensorImpl& operand = call.operand(slot).impl();
    const PerAxis strides =
        per_axis(broadcast_strides(operand.shape, operand.strides, call.out.shape().size()), 0);
    for (std::size_t axis = 0; axis < steps.size(); ++axis) steps[axis][slot] = strides[axis];
  }
  return steps;
}

Results::Results(const Call& call, const Kernels& kernels, const SlotSteps& steps)
    : call_(call),
      kernels_(kernels),
      steps_(steps),
      out_(call.out.impl().dtype == kernels.type ? data_of(call.out) : nullptr),
      has_epilogue_(!epilogue_is_identity(call)) {}

PerSlot Results::offsets_of(const PerAxis& index, PerSlot offsets) const {
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (index[axis] == 0) continue;
    for (std::size_t slot = 0; slot <= call_.out_slot(); ++slot) {
      offsets[slot] += index[axis] * steps_[axis][slot];
    }
  }
  return offsets;
}

PerAxis Results::steps_of(std::size_t slot) const {
  return {steps_[0][slot], steps_[1][slot], steps_[2][slot], steps_[3][slot], steps_[4][slot]};
}

std::optional<Results::SimpleEpilogue> Results::simple_epilogue(const PerAxis& sizes) const {
  if (out_ == nullptr || !has_epilogue_) return std::nullopt;
  const Expr& expr = call_.epilogue;
  const Node* node = &expr.back();
  SimpleEpilogue simple;
  // Values that must be transposed go through the evaluator all the same.
  const auto composite =
      out_steps()[channel_axis] == 1 ? find_composite(expr, expr.size() - 1) : std::nullopt;
  if (composite) {
    simple.activation = kernel_for(composite->composite);
    node = &expr[composite->argument];
  } else if (node->op == Op::maximum) {
    const Node& floor = expr[node->args[1]];
    simple.rectifies =
        floor.op == Op::constant && floor.constant == 0 && !std::signbit(floor.constant);
    if (simple.rectifies) node = &expr[node->args[0]];
  }
  // From the last sum back to the first.
  while (node->op == Op::add && !simple.residual) {
    const Node* input = &expr[node->args[1]];
    node = &expr[node->args[0]];
    if (node->op == Op::input) std::swap(node, input);
    if (input->op != Op::input || input->type != kernels_.type) return std::nullopt;
    const PerAxis steps = steps_of(input->args[0]);
    const auto row_step = position_step(sizes, steps);
    if (!row_step || (steps[channel_axis] != 0 && steps[channel_axis] != 1)) return std::nullopt;
    simple.residual =
        std::exchange(simple.addend, Term{input->args[0], *row_step, steps[channel_axis]});
  }
  if (node->op != Op::result || (composite && kernels_.type != float32) ||
      (simple.residual && simple.residual->column_step != 1) ||
      (!is_float(kernels_.type) && (simple.residual || simple.rectifies))) {
    return std::nullopt;
  }
  return simple;
}

ChannelBias Results::take_channel_bias(const PerAxis& sizes, bool has_gapless_channels) {
  const auto simple = simple_epilogue(sizes);
  if (!simple || !simple->addend || simple->residual) return {};
  if (!has_gapless_channels && (simple->rectifies || simple->activation != nullptr)) return {};
  if (simple->addend->row_step != 0 || simple->addend->column_step != 1) return {};
  has_epilogue_ = false;
  activation_ = simple->activation;
  return {data_of(call_.inputs[simple->addend->slot]), simple->rectifies};
}

void Results::fuse_into_products(const PerAxis& sizes) {
  fused_ = simple_epilogue(sizes);
  if (!fused_) return;
  has_epilogue_ = false;
  activation_ = fused_->activation;
}

Addend Results::addend_at(const std::optional<Term>& term, const PerSlot& offsets) const {
  if (!term) return {};
  return {data_of(call_.inputs[term->slot]) + offsets[term->slot] * kernels_.item, term->row_step,
          term->column_step};
}

void Results::set_terms(Product& product, const PerSlot& offsets, bool is_first,
                        bool is_last) const {
  product.addend = is_first ? Addend{} : Addend{product.out, product.out_row_step, 1};
  if (!fused_) return;
  if (is_first) product.addend = addend_at(fused_->addend, offsets);
  product.residual = is_last ? addend_at(fused_->residual, offsets) : Addend{};
  product.rectifies = is_last && fused_->rectifies;
}

std::byte* Results::place_in_output(const PerSlot& offsets) const {
  return out_ != nullptr ? out_ + offsets[call_.out_slot()] * kernels_.item : nullptr;
}

void Results::store(const PerSlot& offsets, const PerAxis& sizes, const std::byte* values,
                    const PerAxis& value_steps) const {
  const Grid grid{values, kernels_.type, value_steps};
  if (!has_epilogue_) {
    if (activation_ != nullptr) activate(sizes, const_cast<std::byte*>(values), value_steps);
    std::byte* const out = place_in_output(offsets);
    if (values != out) copy_grid(kernels_, grid, sizes, out, out_steps());
    return;
  }
  // The evaluator wants long gapless rows in the output's order.
  constexpr std::int64_t long_row = 64;
  const auto order = memory_order(sizes, out_steps());
  PerAxis dense{};
  std::int64_t count = 1;
  bool is_dense = true;
  for (std::size_t i = order.size(); i-- > 0; count *= sizes[order[i]]) {
    dense[order[i]] = count;
    is_dense = is_dense && (count >= long_row || value_steps[order[i]] == count);
  }
  if (is_dense || values == place_in_output(offsets)) {
    return evaluate(offsets, sizes, values, value_steps);
  }
  const Scratch packed(count * kernels_.item);
  copy_grid(kernels_, grid, sizes, packed.as<std::byte>(), dense);
  evaluate(offsets, sizes, packed.as<std::byte>(), dense);
}

void Results::activate(const PerAxis& sizes, std::byte* values, const PerAxis& steps) const {
  const bool joins_row = steps[width_axis] == sizes[channel_axis];
  const std::int64_t sweeps = joins_row ? 1 : sizes[width_axis];
  cpu::Sweep sweep{nullptr, {}, sizes[channel_axis] * sizes[width_axis] / sweeps};
  const Boxes rows(sizes, matrix_sizes(sizes[width_axis], sizes[channel_axis]));
  for (std::int64_t row = 0; row < rows.count(); ++row) {
    std::byte* next = values + offset_of(rows[row].first, steps) * kernels_.item;
    for (std::int64_t i = 0; i < sweeps; ++i, next += steps[width_axis] * kernels_.item) {
      sweep.arguments[0].data = sweep.out = next;
      activation_(sweep);
    }
  }
}

void Results::evaluate(const PerSlot& offsets, const PerAxis& sizes, const std::byte* values,
                       const PerAxis& value_steps) const {
  // Innermost first, where the values are gapless. A loop of size 1 takes any steps.
  std::array<EpilogueLoop, 6> loops{};
  loops[0].value_step = 1;
  std::size_t last = 0;
  const auto order = memory_order(sizes, out_steps());
  for (std::size_t i = order.size(); i-- > 0;) {
    const EpilogueLoop next{sizes[order[i]], value_steps[order[i]], steps_[order[i]]};
    EpilogueLoop& inner = loops[last];
    const bool continues = next.value_step == inner.value_step * inner.size;
    if (continues && inner.size == 1) {
      inner = next;
    } else if (continues && next.steps == advanced({}, inner.steps, inner.size)) {
      inner.size *= next.size;
    } else {
      loops[++last] = next;
    }
  }

  const Evaluator evaluator(call_, loops[1].steps, loops[0].steps);
  const std::int64_t tiles = loops[2].size * loops[3].size * loops[4].size * loops[5].size;
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    PerSlot at = offsets;
    std::int64_t value_offset = 0;
    std::int64_t rest = tile;
    for (std::size_t loop = 2; rest != 0; rest /= loops[loop++].size) {
      at = advanced(at, loops[loop].steps, rest % loops[loop].size);
      value_offset += loops[loop].value_step * (rest % loops[loop].size);
    }
    evaluator.store(at, loops[1].size, loops[0].size, values + value_offset * kernels_.item,
                    loops[1].value_step);
  }
}

}  // namespace treadle::detail::cpu::linear
