// A bad index reaches the caller that caused it, on every call.
#include <thread>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

template <class Function, class... Tensors>
void call_and_wait(const Function& function, const Tensors&... arguments) {
  function(arguments...);
  synchronize(default_device());
}

DEVICE_TEST(IndexErrors, ACheckWhoseResultIsUnusedStays) {
  const Tensor table = counting({3, 2});
  const auto look_up = compile([&](const Tensor& rows) { embedding(rows, table); });
  for (int call = 0; call < 2; ++call) {
    call_and_wait(look_up, tensor({2, 0}));
    EXPECT_ERROR(ShapeError, call_and_wait(look_up, tensor({0, 3})), "embedding: ", "3");
    EXPECT_ERROR(ShapeError, call_and_wait(look_up, tensor({-1, 0})), "-1");
  }
}

DEVICE_TEST(IndexErrors, ABadLabelTrainsNothing) {
  const Tensor w = zeros({3, 2}, {.requires_grad = true});
  const SGD optimizer({w}, {.lr = 1});
  const auto step = compile([&](const Tensor& labels) {
    optimizer.zero_grad();
    cross_entropy(linear(ones({1, 2}), w), labels).backward();
    optimizer.step();
  });
  for (const int label : {-1, 3}) {
    EXPECT_ERROR(ShapeError, call_and_wait(step, tensor({label})), "cross_entropy",
                 std::to_string(label));
    EXPECT_EQ(floats(w), Floats(6, 0));
  }
}

CPU_TEST(IndexErrors, FusionMovesNoCheckPastAWrite) {
  const Tensor count = zeros({});
  const auto look_up = compile([&](const Tensor& table, const Tensor& rows) {
    const Tensor picked = embedding(rows, table);
    count += 1;
    return picked + 1;
  });
  EXPECT_ERROR(ShapeError, look_up(counting({3, 2}), tensor({3})), "embedding: ", "3");
  EXPECT_EQ(count.item(), 0);
}

DEVICE_TEST(IndexErrors, AConstantIndexIsReportedOnEachCall) {
  const Tensor table = counting({3, 2});
  const Tensor rows = tensor({0, 3});
  const auto add_rows = compile([&](const Tensor& x) { return x + embedding(rows, table); });
  for (int call = 0; call < 3; ++call)
    EXPECT_ERROR(ShapeError, floats(add_rows(ones(2))), "embedding: ", "3");
  rows.assign(tensor({0, 2}));
  EXPECT_EQ(floats(add_rows(ones(2))), (Floats{1, 2, 5, 6}));
}

DEVICE_TEST(IndexErrors, OtherThreadsAreLeftAlone) {
  if (device.kind() == DeviceKind::cpu) GTEST_SKIP() << "the CPU raises at once";
  const Tensor table = counting({3, 2});
  const std::function<Tensor(const Tensor&)> eager = [&](const Tensor& rows) {
    return embedding(rows, table);
  };
  for (const auto& look_up : {eager, decltype(eager)(compile(eager))}) {
    for (const bool has_own_stream : {true, false}) {
      const Tensor bad = look_up(tensor({0, 3}));
      std::thread([&] {
        std::optional<StreamScope> scope;
        if (has_own_stream) scope.emplace(Stream(device));
        EXPECT_NO_THROW(EXPECT_EQ(floats(look_up(tensor({2, 0}))), (Floats{4, 5, 0, 1})));
        EXPECT_NO_THROW(synchronize(device));
      }).join();
      EXPECT_ERROR(ShapeError, floats(bad), "embedding: ", "3");
    }
  }
}

DEVICE_TEST(IndexErrors, ARecordingReportsToTheThreadThatReplaysIt) {
  if (device.kind() == DeviceKind::cpu) GTEST_SKIP() << "the CPU raises at once";
  const Tensor links = tensor({1, 2, 3, 4, 0, 9});
  const auto follow = compile([&](const Tensor& start) {
    Tensor at = start;
    for (int hop = 0; hop < 6; ++hop) at = take(links, at);
    return at;
  });
  EXPECT_NE(follow.plan(tensor({0})).find("6 tasks in 3 submissions"), std::string::npos);
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(floats(follow(tensor({0}))), Floats{1});
    // Only the second hop is out of range.
    const Tensor bad = follow(tensor({5}));
    std::thread([&] { EXPECT_NO_THROW(EXPECT_EQ(floats(follow(tensor({2}))), Floats{3})); }).join();
    EXPECT_ERROR(ShapeError, floats(bad), "take: ", "9");
  }
}

DEVICE_TEST(IndexErrors, AThreadThatIsHandedTheResultIsToldToo) {
  if (device.kind() == DeviceKind::cpu) GTEST_SKIP() << "the CPU raises at once";
  const Tensor table = counting({3, 2});
  Tensor result;
  // More threads than a device keeps checks open for, none of which waits.
  for (int worker = 0; worker < 70; ++worker) {
    std::thread([&] { result = embedding(tensor({0, worker < 69 ? 1 : 3}), table) + 1; }).join();
  }
  EXPECT_ERROR(ShapeError, floats(result), "embedding: ", "3");
}

}  // namespace
}  // namespace treadle::suite
