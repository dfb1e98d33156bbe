// Memory that other code can write is never assumed unchanged.
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

CPU_TEST(SharedMemory, AWriteThroughDataPtrReachesACompiledFunction) {
  const Tensor weight = ones({64, 64});
  const auto project = compile([&](const Tensor& x) { return linear(x, weight) + sum(weight); });
  EXPECT_EQ(project(ones({16, 64}))(0, 0).item(), 65 * 64);
  auto* values = static_cast<float*>(weight.data_ptr());
  for (const float value : {2.0F, 3.0F}) {
    std::fill_n(values, weight.size(), value);
    EXPECT_EQ(project(ones({16, 64}))(0, 0).item(), value * 65 * 64);
  }
}

CPU_TEST(SharedMemory, BackwardSeesTheValuesThatTheForwardCallDid) {
  const Tensor w = ones(1, {.requires_grad = true});
  float borrowed = 0;
  const Tensor own = zeros(1);
  const Tensor lent_later = full(1, 100.0);
  auto* lent = static_cast<float*>(own.data_ptr());
  Tensor loss = sum(w * lent_later);
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    borrowed = value;
    *lent = 10 * value;
    loss = loss + sum(w * from_blob(&borrowed, 1)) + sum(w * own);
  }
  *static_cast<float*>(lent_later.data_ptr()) = 0;
  loss.backward();
  EXPECT_EQ(w.grad().item(), 166);
}

CPU_TEST(SharedMemory, ALongChainOfBorrowersIsReleased) {
  const auto released = std::make_shared<int>();
  float value = 0;
  Tensor last = from_blob(&value, 1);
  for (int link = 0; link < 100000; ++link) {
    last = from_blob(&value, 1, {.deleter = [last, released](void*) { ++*released; }});
  }
  last = Tensor();
  EXPECT_EQ(*released, 100000);
}

}  // namespace
}  // namespace treadle::suite
