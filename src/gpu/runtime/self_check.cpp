#include "gpu/runtime/self_check.hpp"

#include <future>

#include "core/fail.hpp"
#include "core/formula.hpp"
#include "gpu/backend.hpp"
#include "gpu/runtime/disk_cache.hpp"
#include "platform/platform.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/memory/transfer.hpp"
#include "treadle/version.hpp"

namespace treadle::detail::gpu {
namespace {

/// Calls on one square of small integers, whose sums and products are exact.
class SelfCheck {
 public:
  explicit SelfCheck(Device device) : square_(allocate({side, side}, float32, device)) {
    std::vector<float> values(side * side);
    for (int i = 0; i < side * side; ++i) values[i] = at(i / side, i % side);
    Storage& storage = storage_of(square_);
    const auto& queue = device.state().current_queue();
    storage.prepare_write(queue);
    device.state().backend().upload(*queue, storage.memory(), 0, values.data(),
                                    std::ssize(values) * item_bytes(float32));
  }

  /// Zeros give NaN, which a compiler that takes liberties with floats would lose.
  void map() {
    Call call("map");
    const Term x = Formula(call).input(square_);
    const Term quotient = x / x;
    select(quotient == quotient, x * x, x + 100);
    expect(call, {side, side}, [](int row, int column) {
      const float x = at(row, column);
      return x == 0 ? 100 : x * x;
    });
  }

  void reduction() {
    Call call("reduction", Reduce{.axes = 0b10, .shape = {side, side}, .source_inputs = 1});
    Formula(call, std::get<Reduce>(call.primitive).source).input(square_);
    Formula(call).result(float32);
    expect(call, {side, 1}, [](int row, int /*column*/) {
      float sum = 0;
      for (int k = 0; k < side; ++k) sum += at(row, k);
      return sum;
    });
  }

  void matmul() {
    Call call("matmul", Matmul{});
    call.inputs.push_back(square_);
    call.inputs.push_back(square_);
    Formula(call).result(float32);
    expect(call, {side, side}, [](int row, int column) {
      float sum = 0;
      for (int k = 0; k < side; ++k) sum += at(row, k) * at(k, column);
      return sum;
    });
  }

 private:
  /// Past one tile and one subgroup, and a multiple of neither.
  static constexpr int side = 67;

  static float at(int row, int column) {
    return static_cast<float>((row * 5 + column * column) % 13 - 6);
  }

  void expect(Call& call, const Shape& shape, float (*expected)(int row, int column)) {
    const Tensor out = call.out = allocate(shape, float32, square_.device());
    dispatch(call);
    std::vector<float> values(out.size());
    download(out, values.data());
    const auto columns = static_cast<int>(shape[1]);
    for (int i = 0; i < std::ssize(values); ++i) {
      const float right = expected(i / columns, i % columns);
      if (values[i] == right) continue;
      fail<DeviceError>("a {} gave {} for element {}, in place of {}", call.name, values[i], i,
                        right);
    }
  }

  Tensor square_;
};

}  // namespace

std::optional<std::string> self_check(const std::shared_ptr<Driver>& driver) {
  if (driver->is_tested() || setting("TREADLE_SELF_CHECK") == "0") return std::nullopt;
  const std::string identity = driver->compiler_identity();
  const CacheEntry pass("kernels", "self_check",
                        fmt::format("{}\n{}\n{}", version(), driver->info().name, identity));
  if (pass.read()) return std::nullopt;
  const auto run_all = [&] {
    // A back end of its own leaves the device's counters and pool empty.
    DeviceState state(make_backend(driver), 0);
    std::optional<std::string> problem;
    try {
      SelfCheck check{Device(state)};
      check.map();
      check.reduction();
      check.matmul();
    } catch (const Error& error) {
      problem = fmt::format("it failed its self-check: {}", error.what());
    }
    state.pool().trim();
    if (!problem && !identity.empty()) pass.write("passed");
    return problem;
  };
  // A thread of its own is free of the caller's trace and precision.
  return std::async(std::launch::async, run_all).get();
}

}  // namespace treadle::detail::gpu
