#include <cstdlib>

#include "cases/case_list.hpp"

namespace treadle::cases {
namespace {

/// One case's inputs on one device.
class Trial {
 public:
  Trial(const Case& test_case, Device device)
      : case_(test_case), arguments_{{}, {}, device}, tolerance_(test_case.tolerance) {
    const std::string name = case_.name();
    std::seed_seq seed(name.begin(), name.end());
    std::mt19937_64 random(seed);
    Arrays arrays;
    for (const Input& input : case_.inputs) {
      arrays.arrays.push_back(draw(input, random));
      inputs_.emplace_back(arrays.arrays.back(), input.layout, device);
      arguments_.tensors.push_back(inputs_.back().tensor());
    }
    expected_ = case_.reference(arrays);
    const bool may_use_cores = !device.is_software() || std::getenv("TREADLE_VARIANT") != nullptr;
    if (device.kind() != DeviceKind::cpu && may_use_cores)
      tolerance_.relative += case_.for_matrix_cores;
    if (case_.yardstick) tolerance_.by_norm = 2 * error_by_norm(case_.yardstick(arrays), expected_);
  }

  std::string first_problem() {
    std::string problem = check_result();
    for (const Layout layout : out_layouts()) {
      if (problem.empty()) problem = check_out(layout);
    }
    for (std::size_t i = 0; i < inputs_.size() && problem.empty(); ++i) {
      if (!inputs_[i].is_unchanged()) problem = "input " + std::to_string(i) + " was written";
    }
    return problem;
  }

 private:
  std::vector<Layout> out_layouts() const {
    if (!case_.out_layout) return {};
    // On a GPU each further layout would cost a kernel.
    const bool is_cheap = arguments_.device.kind() == DeviceKind::cpu && expected_.size() < 20000;
    if (is_cheap) return {*case_.out_layout, stepped, column_major};
    return {*case_.out_layout};
  }

  std::string check_result() {
    const Tensor result = case_.call(arguments_);
    if (result.device() != arguments_.device)
      return "the result is on " + to_string(result.device());
    return compare(read_back(result), expected_, tolerance_);
  }

  std::string check_out(Layout layout) {
    const GuardedTensor out(expected_.shape, expected_.dtype, layout, arguments_.device);
    arguments_.out = out.tensor();
    const Tensor result = case_.call(arguments_);
    std::string problem = compare(out.values(), expected_, tolerance_);
    if (!out.guards_are_intact()) problem = "memory beside it was written";
    if (&result.impl() != &out.tensor().impl()) problem = "another tensor was returned";
    if (problem.empty()) return problem;
    return "with out = " + describe({expected_.shape, expected_.dtype, layout}) + ": " + problem;
  }

  const Case& case_;
  std::vector<GuardedTensor> inputs_;
  Arguments arguments_;
  Array expected_;
  Tolerance tolerance_;
};

const CaseList& whole_list() {
  static const CaseList whole = [] {
    CaseList list;
    add_elementwise_cases(list);
    add_maths_cases(list);
    add_axis_cases(list);
    add_layout_cases(list);
    add_indexing_cases(list);
    add_sorting_cases(list);
    add_attention_cases(list);
    add_array_cases(list);
    add_product_cases(list);
    add_network_cases(list);
    add_layer_cases(list);
    add_resampling_cases(list);
    add_quantized_cases(list);
    return list;
  }();
  return whole;
}

}  // namespace

std::string Case::name() const {
  std::string text = variant;
  const auto append = [&](const std::string& part) { text += (text.empty() ? "" : "_") + part; };
  for (const Input& input : inputs) append(describe(input));
  if (requested_type) append("as_" + describe({{}, *requested_type}));
  return operation + "/" + text;
}

std::vector<DType> Case::types() const {
  std::vector<DType> needed;
  for (const Input& input : inputs) needed.push_back(input.dtype);
  if (requested_type) needed.push_back(*requested_type);
  return needed;
}

Case& Case::core_if(bool condition) {
  is_core = condition;
  return *this;
}

Case& Case::into(std::optional<Layout> layout) {
  out_layout = layout;
  return *this;
}

Case& Case::requesting(DType dtype) {
  requested_type = dtype;
  return *this;
}

Case& Case::passing(std::optional<PlainOptions> options) {
  plain_options = std::move(options);
  return *this;
}

Case& CaseList::add(std::string operation, std::string variant, std::vector<Input> inputs,
                    Call call, Reference reference, Tolerance tolerance) {
  cases.push_back({std::move(operation), std::move(variant), std::move(inputs), std::move(call),
                   std::move(reference), tolerance});
  return cases.back();
}

const std::vector<Case>& all_cases() { return whole_list().cases; }
const std::vector<GradientCase>& gradient_cases() { return whole_list().gradients; }

Outcome run(const Case& test_case, Device device) {
  for (const DType dtype : test_case.types()) {
    if (!device.supports(dtype)) {
      return {Outcome::Status::skipped, to_string(device) + " has no " + to_string(dtype)};
    }
  }
  try {
    const std::string problem = Trial(test_case, device).first_problem();
    return {problem.empty() ? Outcome::Status::passed : Outcome::Status::failed, problem};
  } catch (const Error& error) {
    return {Outcome::Status::failed, std::string("it threw: ") + error.what()};
  }
}

}  // namespace treadle::cases
