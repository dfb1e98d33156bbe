#include "gpu/runtime/library.hpp"

#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

class RoutineTask final : public Task {
 public:
  RoutineTask(const Call& call, std::shared_ptr<LibraryRoutine> routine)
      : routine_(std::move(routine)) {
    kernel = "library:" + std::string(routine_->library);
    reads = {call.inputs[0], call.inputs[1]};
    writes = {call.out};
    if (routine_->workspace_bytes > 0) {
      writes.push_back(allocate_scratch(routine_->workspace_bytes, uint8, call.out.device()));
    }
  }

  int run(Queue& queue) override {
    routine_->run(queue, {address_of(reads[0]), address_of(reads[1]), address_of(writes[0]),
                          writes.size() > 1 ? address_of(writes[1]) : 0});
    return 1;
  }

 private:
  static std::uintptr_t address_of(const Tensor& tensor) {
    const Storage& storage = storage_of(tensor);
    return storage.memory().address + byte_offset(tensor) + storage.shift();
  }

  std::shared_ptr<LibraryRoutine> routine_;
};

/// The fast 16-bit kernels of a library need every line to start at a multiple of 16 bytes.
bool has_ragged_narrow_lines(const Call& call) {
  const auto is_ragged = [](const Tensor& operand) {
    return std::any_of(operand.strides().begin(), operand.strides().end(),
                       [](std::int64_t stride) { return stride > 1 && stride % 8 != 0; });
  };
  return itemsize(call.out.dtype()) == 2 &&
         (is_ragged(call.inputs[0]) || is_ragged(call.inputs[1]) || is_ragged(call.out));
}

}  // namespace

double library_cycles(const Call& call, const Variant& own) {
  // Libraries know nothing of the split, but have matrix cores for all else.
  const bool is_plain_float32 =
      call.inputs[0].dtype() == float32 && precision_of(call) == Precision::full;
  const bool gains_on_plain = call.is<Matmul>() && own.method == Variant::Method::plain;
  // The ratios are of a library's time to that of the best own kernel, as timed on an H200.
  const double if_aligned = own.method == Variant::Method::tma ? 1.0 : 0.7;
  const double on_cores = call.is<Matmul>() && has_ragged_narrow_lines(call) ? 1.7 : if_aligned;
  const double ratio = !is_plain_float32 ? on_cores : gains_on_plain ? 0.9 : 1.4;
  // A call costs more on the host, and ends a compiled function's recording.
  constexpr double call_cycles = 15000;
  return ratio * own.cycles + call_cycles;
}

std::shared_ptr<LibraryRoutine> find_routine(const Launcher& launcher, const Call& call) {
  if (call.is<ConvTranspose>()) return nullptr;
  // An epilogue would need a second pass, and a narrow type would be rounded twice.
  if (call.epilogue.size() > 1 || call.epilogue[0].op != Op::result || call.inputs.size() > 2)
    return nullptr;
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    const Tensor& operand = call.operand(slot);
    if (operand.dtype() != call.out.dtype() || !is_aligned(operand, 16)) return nullptr;
  }
  return is_float(call.out.dtype()) ? launcher.driver.find_routine(call) : nullptr;
}

void run_routine(Launcher& launcher, const Call& call,
                 const std::shared_ptr<LibraryRoutine>& routine) {
  auto task = std::make_unique<RoutineTask>(call, routine);
  if (launcher.prepared != nullptr) return launcher.prepared->push_back(std::move(task));
  launcher.launches += task->run(launcher.queue);
}

}  // namespace treadle::detail::gpu
