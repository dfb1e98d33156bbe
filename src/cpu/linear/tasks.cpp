#include "cpu/linear/tasks.hpp"

#include <memory>

#include "cpu/linear/panel_weights.hpp"
#include "cpu/operands.hpp"
#include "cpu/scratch.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

struct PackedCall {
  std::unique_ptr<Routine> routine() const {
    const auto* conv = std::get_if<Conv>(&call.primitive);
    return conv != nullptr ? make_routine(call, *conv, constants)
                           : make_routine(call, plan_matmul(call), constants);
  }

  Call call;
  Constants constants;
  Tensor packed{};
};

class PackWeights final : public Task {
 public:
  PackWeights(const PackedCall& work, const Packing& packing) : work_(work), form_(packing.form) {
    kernel = "pack weights";
    reads = {work.call.inputs[packing.slot]};
    writes = {work.packed};
  }

  int run(Queue& /*queue*/) override {
    work_.routine()->pack(data_of(work_.packed));
    release_large_scratch();
    return 1;
  }

  std::string recipe() const override {
    std::string text = to_string(reads[0].dtype());
    append_bytes(text, byte_offset(reads[0]));
    for (const std::int64_t number : form_) append_bytes(text, number);
    return text;
  }

 private:
  PackedCall work_;
  std::vector<std::int64_t> form_;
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
    Circumstances now{thread_count(), {}};
    for (std::size_t slot = 0; slot <= work_.call.out_slot(); ++slot) {
      now.addresses[slot] = data_of(work_.call.operand(slot));
    }
    if (now != made_for_) {
      routine_ = work_.routine();
      made_for_ = now;
    }
    routine_->run(data_of(work_.packed));
    return 1;
  }

 private:
  /// What a routine holds that may change between runs.
  struct Circumstances {
    bool operator==(const Circumstances& other) const = default;

    int threads;
    std::array<const std::byte*, max_slots> addresses;
  };

  PackedCall work_;
  std::unique_ptr<Routine> routine_;
  Circumstances made_for_{};
};

}  // namespace

Tasks prepare_packed(const Call& call, Constants constants) {
  if ((!call.is<Matmul>() && !call.is<Conv>()) || is_product_with_panels(call)) return {};
  // A packed copy would be wider than narrow weights. They are widened a block at a time instead.
  if (const DType stored = call.inputs[1].dtype(); stored != compute_type(stored)) return {};
  PackedCall work{call, constants};
  const std::optional<Packing> packing = work.routine()->packing();
  if (!packing) return {};

  work.packed = allocate_scratch({packing->bytes}, uint8, call.out.device());
  Tasks tasks;
  tasks.push_back(std::make_unique<PackWeights>(work, *packing));
  tasks.push_back(std::make_unique<RunPacked>(work, packing->slot));
  return tasks;
}

}  // namespace treadle::detail::cpu::linear
