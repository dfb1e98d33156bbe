#include "autograd/rule.hpp"

#include "autograd/primitive_rules.hpp"
#include "graph/passes/expr_writer.hpp"
#include "ops/common.hpp"
#include "treadle/activations.hpp"

namespace treadle::detail {
namespace {

Slots first_slots(std::size_t count) { return {(1ULL << count) - 1}; }

template <class Kind>
std::function<Primitive()> packed(const Kind& primitive) {
  return [primitive] { return Primitive(primitive); };
}

std::function<Primitive()> packed(const Reduce& reduce) {
  return [kind = reduce.kind, axes = reduce.axes, shape = reduce.shape,
          source = std::vector(reduce.source.begin(), reduce.source.end()),
          inputs = reduce.source_inputs] {
    Reduce unpacked{kind, axes, shape, {}, inputs};
    unpacked.source.append(source);
    return Primitive(unpacked);
  };
}

Derivative of_epilogue(const Call& call, Slots wanted, bool has_output) {
  wanted[result_slot] = (wanted & first_slots(call.own_inputs())).any();
  return {call, call.epilogue, wanted, has_output && call.is<Map>()};
}

/// The primitive is run again, which costs less than storing its result on every call.
Tensor result_of(const Call& call, const Shape& shape, DType dtype) {
  Call bare = without_epilogue(call);
  Formula(bare).result(dtype);
  return dispatch(bare, shape, dtype, {});
}

}  // namespace

Rule::Rule(const Call& call, Slots wanted, bool keeps_output)
    : name_(call.name),
      ties_(call.ties),
      primitive_(
          std::visit([](const auto& primitive) { return packed(primitive); }, call.primitive)),
      epilogue_(call.epilogue.begin(), call.epilogue.end()),
      params_(call.params.begin(), call.params.end()),
      wanted_(wanted),
      has_output_(keeps_output) {
  const Slots own = first_slots(call.own_inputs());
  Slots needs = of_epilogue(call, wanted, has_output_).needs();
  if ((wanted & own).any()) needs |= primitive_needs(call, wanted & own);
  if (needs[output_slot]) output_role_ = output_slot;
  if (needs[result_slot]) {
    const bool is_stored = call.epilogue.size() == 1 && call.out.dtype() == call.inputs[0].dtype();
    if (keeps_output && is_stored) {
      output_role_ = result_slot;
    } else {
      needs |= own;
    }
  }
  inputs_.reserve(call.inputs.size());
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    const Tensor& input = call.inputs[slot];
    inputs_.push_back({Layout(input), input.dtype()});
    if (!needs[slot]) continue;
    const bool is_written =
        &storage_of(input) == &storage_of(call.out) || may_overlap(input, call.out);
    save(slot, is_written ? identity(input) : input);
  }
}

void Rule::note_output(const Tensor& out) {
  if (output_role_) save(*output_role_, out);
}

void Rule::save(std::size_t slot, const Tensor& tensor) {
  // No count tells of a write by other code, so its memory is copied now, or when it is lent.
  const Tensor kept = storage_of(tensor).is_shared() ? identity(tensor) : tensor.detach();
  saved_.push_back({slot, kept, storage_of(kept).writes(), snapshot_before_loan(storage_of(kept))});
}

Tensor Rule::Saved::values() const {
  return before_loan->copy ? on_storage(tensor, before_loan->copy) : tensor;
}

void Rule::check() const {
  for (const Saved& saved : saved_) {
    if (storage_of(saved.tensor).writes() == saved.writes) continue;
    fail<ArgumentError>(
        "backward: {} saved its {} of shape {}, whose memory has since been written; write to a "
        "copy instead",
        name_, saved.slot < max_inputs ? "input" : "result", saved.tensor.shape());
  }
}

Call Rule::unpack() const {
  Call call(name_, primitive_());
  call.ties = ties_;
  call.epilogue.append(epilogue_);
  call.params.append(params_);
  call.inputs.resize(inputs_.size());
  for (const Saved& saved : saved_) {
    if (saved.slot < max_inputs) call.inputs[saved.slot] = saved.values();
  }
  return call;
}

void Rule::apply(const Tensor& gradient, const Give& give) const {
  check();
  const Call call = unpack();
  const std::size_t own = call.own_inputs();
  Values values;
  for (const Saved& saved : saved_) values[saved.slot] = saved.values();
  values[gradient_slot] = gradient;

  const Derivative epilogue = of_epilogue(call, wanted_, has_output_);
  Slots needs = epilogue.needs();
  const Slots wanted = wanted_ & first_slots(own);
  const auto is_empty = [](const Input& input) { return input.layout.size() == 0; };
  const bool reaches_primitive =
      epilogue.reaches(result_slot) && std::none_of(inputs_.data(), inputs_.data() + own, is_empty);
  if (reaches_primitive) needs |= primitive_needs(call, wanted);
  const auto result = std::find_if(epilogue_.begin(), epilogue_.end(),
                                   [](const Node& node) { return node.op == Op::result; });
  if (needs[result_slot] && !values[result_slot].defined()) {
    values[result_slot] = result_of(call, gradient.shape(), result->type);
  }

  for (std::size_t slot = own; slot < inputs_.size(); ++slot) {
    if (!epilogue.reaches(slot)) continue;
    give(slot, epilogue.evaluate(slot, values, layout(slot).shape(), inputs_[slot].dtype));
  }
  if (!reaches_primitive) return;
  values[gradient_slot] = epilogue.evaluate(result_slot, values, gradient.shape(), result->type);
  for_each_gradient({call, values, wanted, *this, inputs_[0].dtype},
                    [&](std::size_t slot, const Tensor& part) {
                      give(slot, sum_to(part, layout(slot).shape()));
                    });
}

}  // namespace treadle::detail
