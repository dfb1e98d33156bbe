// RNN, GRU and LSTM. The inputs' share of the gates is one product for all steps, and each step
// then adds the hidden state's.
#include "onnx/operators/common.hpp"

namespace treadle::detail::onnx {
namespace {

/// One direction's weights and options.
class Cell {
 public:
  Cell(In in, std::int64_t direction, const std::vector<std::string>& default_activations)
      : in(in),
        recurrence(in[2](direction)),
        peepholes(in.has(7) ? split(in[7](direction), 3) : Tensors()),
        activations_(default_activations),
        limit_(in.real("clip", infinity)) {
    if (in.has(3)) {
      const Tensors biases = split(in[3](direction), 2);
      input_bias = biases[0];
      recurrence_bias = biases[1];
    }
    const std::vector<std::string> named = in.texts("activations");
    for (std::size_t i = 0; i < activations_.size() && !named.empty(); ++i) {
      const std::size_t position = direction * activations_.size() + i;
      if (position >= named.size()) require_length("activations", named.size(), position + 1);
      activations_[i] = named[position];
    }
  }

  /// The function that the specification calls f, g or h.
  Tensor activate(std::size_t which, const Tensor& x) const {
    const std::string& name = activations_[which];
    if (name == "Sigmoid") return sigmoid(x);
    if (name == "Tanh") return tanh(x);
    if (name == "Relu") return relu(x);
    return name == "Softsign" ? x / (abs(x) + 1) : softplus(x);
  }

  Tensor gate(std::size_t which, const Tensor& x) const {
    return activate(which, limit_ < infinity ? clip(x, -limit_, limit_) : x);
  }

  /// The hidden state's share of a range of the gates' rows.
  Tensor recur(const Tensor& hidden, const Slice& rows = {}) const {
    return linear(hidden, recurrence(rows),
                  recurrence_bias.defined() ? recurrence_bias(rows) : Tensor());
  }

  In in;
  Tensor recurrence;
  Tensors peepholes;
  Tensor input_bias;
  Tensor recurrence_bias;

 private:
  std::vector<std::string> activations_;
  double limit_;
};

/// From the input's share of the gates, and the states, to the next states. The hidden one is
/// first.
using CellStep = Tensors (*)(const Cell&, const Tensor&, const Tensors&);

Tensors plain_step(const Cell& cell, const Tensor& fed, const Tensors& states) {
  return {cell.gate(0, fed + cell.recur(states[0]))};
}

Tensors gru_step(const Cell& cell, const Tensor& fed, const Tensors& states) {
  const Tensor& hidden = states[0];
  const Slice gate_rows{0, 2 * hidden.shape()[1]};
  const Slice new_rows{gate_rows.stop};
  const Tensors gates =
      split(cell.gate(0, fed(Ellipsis{}, gate_rows) + cell.recur(hidden, gate_rows)), 2, {1});
  const Tensor& update = gates[0];
  const Tensor& reset = gates[1];
  const Tensor recurred = cell.in.flag("linear_before_reset")
                              ? reset * cell.recur(hidden, new_rows)
                              : cell.recur(reset * hidden, new_rows);
  return {(1 - update) * cell.gate(1, fed(Ellipsis{}, new_rows) + recurred) + update * hidden};
}

Tensors lstm_step(const Cell& cell, const Tensor& fed, const Tensors& states) {
  enum Gate : std::uint8_t { input, output, forget, candidate };
  const Tensors sums = split(fed + cell.recur(states[0]), 4, {1});
  const auto gate = [&](Gate which, const Tensor& memory) {
    return cell.gate(
        0, cell.peepholes.empty() ? sums[which] : sums[which] + cell.peepholes[which] * memory);
  };
  const Tensor admitted = gate(input, states[1]);
  const Tensor kept = cell.in.flag("input_forget") ? 1 - admitted : gate(forget, states[1]);
  const Tensor memory = kept * states[1] + admitted * cell.gate(1, sums[candidate]);
  return {gate(output, memory) * cell.activate(2, memory), memory};
}

/// The hidden state of each step, then each last state. `x` is (steps, batch, features).
Tensors run_direction(const Cell& cell, CellStep step, const Tensor& x, std::int64_t direction,
                      bool is_reversed, Tensors states) {
  In in = cell.in;
  const Tensor fed = linear(x, in[1](direction), cell.input_bias);
  const Tensor lengths = in.has(4) ? expand_dims(in[4], 1) : Tensor();
  const std::int64_t count = x.shape()[0];
  Tensors outputs(count);
  for (std::int64_t turn = 0; turn < count; ++turn) {
    const std::int64_t time = is_reversed ? count - 1 - turn : turn;
    Tensors next = step(cell, fed(time), states);
    outputs[time] = next[0];
    if (lengths.defined()) {
      const Tensor is_live = lengths > time;
      outputs[time] = where(is_live, next[0], 0);
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(is_live, next[i], states[i]);
    }
    states = std::move(next);
  }
  const Tensor no_steps = expand_dims(states[0], 0)(Slice{0, 0});
  states.insert(states.begin(), in.wants(0) && count > 0 ? stack(outputs) : no_steps);
  return states;
}

Tensors run_recurrent(In in, CellStep step, std::size_t state_count,
                      const std::vector<std::string>& activations) {
  const auto time_first = [&](const Tensor& x) {
    return in.flag("layout") ? swapaxes(x, 0, 1) : x;
  };
  for (std::size_t i = 0; i < 3; ++i) require_rank(in.node().op->input(i).name, in[i], 3, 3);
  const Tensor x = time_first(in[0]);
  const std::string order = in.text("direction", "forward");
  const std::int64_t directions = order == "bidirectional" ? 2 : 1;
  const Shape state_shape{x.shape()[1], in.layout(2).shape()[2]};
  std::vector<Tensors> parts(state_count + 1);
  for (std::int64_t direction = 0; direction < directions; ++direction) {
    Tensors states;
    for (std::size_t i = 5; i < 5 + state_count; ++i) {
      states.push_back(in.has(i) ? broadcast_to(time_first(in[i])(direction), state_shape)
                                 : zeros(state_shape, in.made_as(x.dtype())));
    }
    const Tensors results = run_direction(Cell(in, direction, activations), step, x, direction,
                                          order == "reverse" || direction == 1, states);
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }
  const Tensor y = stack(parts[0], {1});
  Tensors outputs{in.flag("layout") ? moveaxis(y, 2, 0) : y};
  for (std::size_t i = 1; i < parts.size(); ++i) outputs.push_back(time_first(stack(parts[i])));
  return outputs;
}

}  // namespace

Operators recurrent_operators() {
  // None of these activations reads activation_alpha or activation_beta.
#define TREADLE_RECURRENT                                                                   \
  " activations=Sigmoid|Tanh|Relu|Softsign|Softplus activation_alpha activation_beta clip " \
  "direction=forward|reverse|bidirectional hidden_size layout"
  return {
      {"RNN(X, W, R, B?, sequence_lens?, initial_h?) ->2" TREADLE_RECURRENT,
       [](In in) { return run_recurrent(in, plain_step, 1, {"Tanh"}); }},
      {"GRU(X, W, R, B?, sequence_lens?, initial_h?) ->2 linear_before_reset" TREADLE_RECURRENT,
       [](In in) {
         return run_recurrent(in, gru_step, 1, {"Sigmoid", "Tanh"});
       }},
      {"LSTM(X, W, R, B?, sequence_lens?, initial_h?, initial_c?, P?) ->3 "
       "input_forget" TREADLE_RECURRENT,
       [](In in) {
         return run_recurrent(in, lstm_step, 2, {"Sigmoid", "Tanh", "Tanh"});
       }},
  };
#undef TREADLE_RECURRENT
}

}  // namespace treadle::detail::onnx
