// A call that the forced variant cannot do runs by the usual rule, so a run with TREADLE_VARIANT
// fails here if it never had that variant at all.
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

DEVICE_TEST(Variants, TheForcedOneIsThere) {
  const std::string forced = setting("TREADLE_VARIANT");
  if (forced.empty()) GTEST_SKIP() << "no variant is forced";
  const auto products = compile([](const Tensor& x, const Tensor& image) {
    return std::vector{matmul(x, x), conv2d(image, image)};
  });
  const auto attend =
      compile([](const Tensor& x) { return scaled_dot_product_attention(x, x, x); });
  for (const DType dtype : {float16, float32}) {
    const Tensor x = empty({256, 256}, {.dtype = dtype});
    const Tensor image = empty({16, 16, 3, 3}, {.dtype = dtype});
    const std::string plan = forced.starts_with("attention:")
                                 ? attend.plan(empty({2, 4, 19, 16}, {.dtype = dtype}))
                                 : products.plan(x, image);
    if (plan.find(forced) != std::string::npos) return;
  }
  FAIL() << device << " has no variant " << forced;
}

}  // namespace
}  // namespace treadle::suite
