// The one list of cases that every device must pass, and the runner that checks a case.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cases/compare.hpp"
#include "cases/inputs.hpp"

namespace treadle::cases {

/// What a case's call is given. An input past the last is left out, as an optional one may be.
struct Arguments {
  std::vector<Tensor> tensors;
  Tensor out;
  Device device;

  Tensor operator[](std::size_t i) const { return i < tensors.size() ? tensors[i] : Tensor(); }
};

/// The same inputs, for the reference.
struct Arrays {
  std::vector<Array> arrays;

  const Array& operator[](std::size_t i) const { return arrays.at(i); }
  std::optional<Array> optional(std::size_t i) const {
    return i < arrays.size() ? std::optional(arrays[i]) : std::nullopt;
  }
};

using Call = std::function<Tensor(const Arguments&)>;
using Reference = std::function<Array(const Arrays&)>;

/// The options of an operation in the operation table, as plain data.
struct PlainOptions {
  std::vector<double> numbers{};
  Axes axis{};
  bool keepdims = false;
};

/// Which devices have the time for a case.
enum class Workload : std::uint8_t {
  light,
  /// Software GPUs leave it out.
  heavy,
  /// So does the CPU, where the reference would run again for each instruction set.
  huge,
};

struct Case {
  std::string operation;
  /// What sets the case apart, besides its inputs.
  std::string variant;
  std::vector<Input> inputs;
  Call call;
  Reference reference;
  Tolerance tolerance{};
  /// A plainer way to the same result. The error by norm may be at most twice this one's.
  Reference yardstick{};
  /// The type that the call asks for, where it asks for one.
  std::optional<DType> requested_type{};
  /// The layout of `out` in a second run; empty for an operation that takes no `out`.
  std::optional<Layout> out_layout = Layout::packed;
  /// The core cases need few enough kernels to compile them all on every run. The others cross each
  /// operation with more types and layouts.
  bool is_core = true;
  /// Set where the call passes only the inputs and these, so that a test can repeat it through C.
  std::optional<PlainOptions> plain_options{};
  Workload workload = Workload::light;
  /// Added to the relative tolerance where matrix cores may run, which take only 16-bit factors.
  double for_matrix_cores = 0;

  /// Unique, and made of letters, digits and underscores after "operation/". It seeds the inputs.
  std::string name() const;
  /// The types that the device must have, the one that the case is about first.
  std::vector<DType> types() const;

  Case& core_if(bool condition);
  Case& into(std::optional<Layout> layout);
  Case& requesting(DType dtype);
  Case& passing(std::optional<PlainOptions> options);
};

/// The gradient at a point where finite differences cannot tell it: a kink, or an infinity.
struct Slope {
  double at;
  double value;
};

/// A call whose gradient the tests compare with finite differences. The inputs' types do not count.
struct GradientCase {
  std::string name;
  std::vector<Input> inputs;
  Call call;
  /// For a function of one tensor.
  std::vector<Slope> slopes{};
  /// Software GPUs take only these, since each kernel costs them a compile.
  bool is_core = false;
};

const std::vector<Case>& all_cases();
/// From the same rows, for the elementwise operations, the reductions and the softmaxes.
const std::vector<GradientCase>& gradient_cases();

struct Outcome {
  enum class Status : std::uint8_t { passed, failed, skipped };

  Status status = Status::passed;
  std::string message{};
};

/// Checks the result's values, shape, type and device, and that nothing else was written.
Outcome run(const Case& test_case, Device device);

}  // namespace treadle::cases
