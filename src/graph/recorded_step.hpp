#pragma once

#include "graph/graph.hpp"

namespace treadle::detail {

/// A step as a trace keeps it. A `Call` has room for the longest expressions, so a long list of
/// them would spend its time on page faults.
class RecordedStep {
 public:
  RecordedStep(Step::Kind kind, const Call& call) : kind_(kind) {
    // This stops compiling if a call gains a member.
    const auto& [name, primitive, inputs, params, epilogue, out, ties, is_transient] = call;
    label = name_ = name;
    if (!call.is<Map>()) primitive_ = std::make_unique<Primitive>(primitive);
    inputs_.assign(inputs.begin(), inputs.end());
    params_.assign(params.begin(), params.end());
    epilogue_.assign(epilogue.begin(), epilogue.end());
    out_ = out;
    ties_ = ties;
    is_transient_ = is_transient;
  }

  const Tensor& out() const { return out_; }

  void append_to(std::vector<Step>& steps) const {
    Call call(name_);
    if (primitive_) call.primitive = *primitive_;
    call.inputs.append(inputs_);
    call.params.append(params_);
    call.epilogue.append(epilogue_);
    call.out = out_;
    call.ties = ties_;
    call.is_transient = is_transient_;
    steps.push_back({kind_, call, label, make_task});
  }

  std::string label;
  MakeTask make_task;

 private:
  Step::Kind kind_;
  std::string_view name_;
  /// Null for a Map.
  std::unique_ptr<Primitive> primitive_;
  std::vector<Tensor> inputs_;
  std::vector<Scalar> params_;
  std::vector<Node> epilogue_;
  Tensor out_;
  Ties ties_;
  bool is_transient_;
};

}  // namespace treadle::detail
