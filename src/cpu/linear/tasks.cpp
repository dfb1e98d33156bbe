#include "cpu/linear/tasks.hpp"

#include <memory>

#include "cpu/operands.hpp"
#include "cpu/scratch.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// Addresses and the thread count may change between runs, so each makes its routine afresh.
struct PackedCall {
  void use(const UseRoutine& action) const {
    if (const auto* conv = std::get_if<Conv>(&call.primitive)) {
      with_routine(call, *conv, constants, action);
    } else {
      with_routine(call, plan_matmul(call), constants, action);
    }
  }

  Call call;
  Constants constants;
  Tensor packed{};
};

class PackWeights final : public Task {
 public:
  PackWeights(const PackedCall& work, std::size_t slot) : work_(work) {
    kernel = "pack weights";
    reads = {work.call.inputs[slot]};
    writes = {work.packed};
  }

  int run(Queue& /*queue*/) override {
    work_.use([&](Routine& routine) { routine.pack(data_of(work_.packed)); });
    release_large_scratch();
    return 1;
  }

 private:
  PackedCall work_;
};

class RunPacked final : public Task {
 public:
  RunPacked(const PackedCall& work, std::size_t slot) : work_(work) {
    kernel = work.call.primitive_name();
    reads.assign(work.call.inputs.begin(), work.call.inputs.end());
    reads[slot] = work.packed;
    writes = {work.call.out};
  }

  int run(Queue& /*queue*/) override {
    work_.use([&](Routine& routine) { routine.run(data_of(work_.packed)); });
    return 1;
  }

 private:
  PackedCall work_;
};

}  // namespace

Tasks prepare_packed(const Call& call, Constants constants) {
  if (!call.is<Matmul>() && !call.is<Conv>()) return {};
  PackedCall work{call, constants};
  std::optional<Packing> packing;
  work.use([&](Routine& routine) { packing = routine.packing(); });
  if (!packing) return {};

  work.packed = allocate_scratch({packing->bytes}, uint8, call.out.device());
  Tasks tasks;
  tasks.push_back(std::make_unique<PackWeights>(work, packing->slot));
  tasks.push_back(std::make_unique<RunPacked>(work, packing->slot));
  return tasks;
}

}  // namespace treadle::detail::cpu::linear
