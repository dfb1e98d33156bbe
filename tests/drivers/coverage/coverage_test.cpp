// Checks that what suite/kernel_coverage.hpp gives a software GPU leaves no Op or primitive out.
// The cases run on a device that notes each call.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>
#include <utility>

#include "core/fail.hpp"
#include "core/types.hpp"
#include "cpu/backend.hpp"
#include "runtime/device_state.hpp"
#include "suite/kernel_coverage.hpp"

namespace treadle::detail {
namespace {

/// What some calls have reached.
struct Coverage {
  std::set<Op> ops;
  /// Places in the variant Primitive.
  std::set<std::size_t> primitives;
  /// Each Op, and each kind of each primitive, with the type that it took.
  std::set<std::string> typed;

  void add(const Expr& expr) {
    for (const Node& node : expr) {
      ops.insert(node.op);
      const DType type = arity(node.op) > 0 ? expr[node.args[arity(node.op) - 1]].type : node.type;
      typed.insert(fmt::format("{} of {}", name_of(node.op), compute_type(type)));
    }
  }

  void add(const Call& call) {
    primitives.insert(call.primitive.index());
    add(call.epilogue);
    if (const auto* reduce = std::get_if<Reduce>(&call.primitive)) add(reduce->source);
    if (call.own_inputs() == 0) return;
    const auto kind_of = [](const auto& primitive) {
      if constexpr (requires { primitive.kind; }) return static_cast<int>(primitive.kind);
      return 0;
    };
    typed.insert(fmt::format("{} (kind {}) of {}", call.primitive_name(),
                             std::visit(kind_of, call.primitive), call.inputs[0].dtype()));
  }
};

/// The CPU, with a note taken of each call.
class Recorder final : public Backend {
 public:
  Coverage coverage;

  const DeviceInfo& info() const override { return cpu_->info(); }
  std::optional<Memory> allocate(std::int64_t bytes) override { return cpu_->allocate(bytes); }
  void release(Memory memory, std::int64_t bytes) noexcept override {
    cpu_->release(memory, bytes);
  }
  std::shared_ptr<Queue> create_queue() override { return cpu_->create_queue(); }
  void upload(Queue& queue, Memory to, std::int64_t offset, const void* source,
              std::int64_t bytes) override {
    cpu_->upload(queue, to, offset, source, bytes);
  }
  void download(Queue& queue, Memory from, std::int64_t offset, void* destination,
                std::int64_t bytes) override {
    cpu_->download(queue, from, offset, destination, bytes);
  }
  int run(const Call& call, Queue& queue) override {
    coverage.add(call);
    return cpu_->run(call, queue);
  }

 private:
  std::unique_ptr<Backend> cpu_ = cpu::make_backend();
};

class SoftwareGpus : public testing::Test {
 protected:
  void SetUp() override {
    auto recorder = std::make_unique<Recorder>();
    coverage = &recorder->coverage;
    set_default_device(Device(*new DeviceState(std::move(recorder), 0)));
    for (const suite::Probe& probe : suite::probes()) probe.run();
  }

  static void run(const cases::Case& test_case) {
    cases::Arguments arguments{{}, {}, default_device()};
    std::mt19937_64 random(1);
    for (const cases::Input& input : test_case.inputs) {
      arguments.tensors.push_back(
          cases::GuardedTensor(cases::draw(input, random), input.layout, arguments.device)
              .tensor());
    }
    test_case.call(arguments);
  }

  const Coverage* coverage = nullptr;
};

/// The compiler spells a value that has no name as a cast, so this needs no second list of Ops.
template <Op Value>
bool has_a_name() {
  return std::string_view(__PRETTY_FUNCTION__).find("Op)") == std::string_view::npos;
}

template <std::size_t... Values>
std::set<Op> named_ops(std::index_sequence<Values...> /*values*/) {
  std::set<Op> ops;
  ((has_a_name<Op{Values}>() && ops.insert(Op{Values}).second), ...);
  return ops;
}

constexpr const char* remedy = ": add an operation or a probe to tests/suite/kernel_coverage.hpp";

TEST_F(SoftwareGpus, GetEveryOpAndPrimitiveInTheCoreCases) {
  for (const cases::Case& test_case : cases::all_cases()) {
    if (test_case.is_core && suite::is_basic(test_case)) run(test_case);
  }
  const std::set<Op> all_ops = named_ops(std::make_index_sequence<200>());
  for (const Op op : all_ops) EXPECT_TRUE(coverage->ops.contains(op)) << name_of(op) << remedy;
  EXPECT_EQ(coverage->ops.size(), all_ops.size());
  for (std::size_t place = 0; place < std::variant_size_v<Primitive>; ++place) {
    EXPECT_TRUE(coverage->primitives.contains(place)) << "primitive number " << place << remedy;
  }
}

TEST_F(SoftwareGpus, GetEveryKindAndTypeThatACompositionUses) {
  for (const cases::Case& test_case : cases::all_cases()) {
    if (suite::is_basic(test_case)) run(test_case);
  }
  std::set<std::string> known = coverage->typed;
  for (const cases::Case& test_case : cases::all_cases()) {
    if (suite::is_basic(test_case) || suite::has_a_rarer_type(test_case)) continue;
    if (test_case.workload != cases::Workload::light) continue;
    run(test_case);
    for (const std::string& use : coverage->typed) {
      if (known.insert(use).second) ADD_FAILURE() << test_case.name() << " uses " << use << remedy;
    }
  }
}

TEST(BasicOperations, EachHasCases) {
  for (const std::string_view operation : suite::basic_operations) {
    EXPECT_GT(std::ranges::count(cases::all_cases(), operation, &cases::Case::operation), 0)
        << operation;
  }
}

}  // namespace
}  // namespace treadle::detail
