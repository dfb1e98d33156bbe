// Checks on the checks: the reference against PyTorch, and the runner against wrong results.
#include <set>

#include "cases/case_list.hpp"
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

using cases::Array;
namespace ref = reference;

/// Element i is sin(1.7 i + rank).
Array wave(const Shape& shape) {
  auto phase = static_cast<double>(shape.size()) - 1.7;
  return ref::generate(shape, float64,
                       [&](const ref::Position&) { return ref::real(std::sin(phase += 1.7)); });
}

/// The fingerprint is the sum of element i times cos(i).
void expect_fingerprint(const Array& result, const Shape& shape, double fingerprint) {
  double total = 0;
  for (std::int64_t i = 0; i < result.size(); ++i) total += result.values[i].real * std::cos(i);
  EXPECT_EQ(to_string(result.shape), to_string(shape));
  EXPECT_NEAR(total, fingerprint, 1e-8);
}

// The figures are those of PyTorch 2.11, and of NumPy for `pad`.
CPU_TEST(Reference, AgreesWithPyTorch) {
  const Array image = wave({2, 4, 6, 7});
  const Array key = wave({2, 2, 5, 7});
  const Array mask = ref::binary(BinaryOp::greater, wave({6, 5}), ref::scalar(0.9));
  const Array labels =
      ref::astype(ref::map(wave({2, 6, 7}), [](double x) { return 2 * x + 2; }), int64);
  const Array weight = ref::map(wave(4), [](double x) { return std::exp(x); });
  expect_fingerprint(
      ref::max_pool(image, {2, 3},
                    {.stride = {2, 3}, .padding = 1, .dilation = {2, 1}, .ceil_mode = true}),
      {2, 4, 4, 3}, -2.09733412976);
  expect_fingerprint(ref::max_pool(image, 2, {.padding = 1, .ceil_mode = true}), {2, 4, 4, 4},
                     1.87333302857);
  expect_fingerprint(ref::avg_pool(image, 3, {.stride = 2, .padding = 1, .ceil_mode = true}),
                     {2, 4, 4, 4}, -0.612354024736);
  expect_fingerprint(
      ref::avg_pool(image, 3,
                    {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false}),
      {2, 4, 4, 4}, -0.931817055124);
  expect_fingerprint(ref::avg_pool(image, 3,
                                   {.stride = 2,
                                    .padding = 1,
                                    .ceil_mode = true,
                                    .count_include_pad = true,
                                    .divisor_override = 5}),
                     {2, 4, 4, 4}, -1.03450819613);
  expect_fingerprint(ref::adaptive_avg_pool(image, {4, 9}), {2, 4, 4, 9}, -0.397995323036);
  expect_fingerprint(ref::conv(image, wave({6, 2, 4, 2}), wave(6),
                               {.stride = 1, .padding = "same", .dilation = {1, 3}, .groups = 2}),
                     {2, 6, 6, 7}, 5.77887120417);
  expect_fingerprint(
      ref::conv(image, wave({3, 2, 2, 3, 2}), {}, {.stride = {2, 1, 3}, .padding = {1, 2, 0}}),
      {3, 3, 8, 2}, -0.494966594864);
  expect_fingerprint(ref::batch_norm(image, {}, {}, wave(4), wave(4), 0.1), {2, 4, 6, 7},
                     1.38727544526);
  expect_fingerprint(ref::layer_norm(image, 2, wave({6, 7}), {}, 0.1), {2, 4, 6, 7},
                     -1.74282239659);
  expect_fingerprint(ref::attention(image, key, key, {}, {.is_causal = true, .enable_gqa = true}),
                     {2, 4, 6, 7}, -1.9280501138);
  expect_fingerprint(
      ref::attention(image, key, key, wave({6, 5}), {.scale = 2, .enable_gqa = true}), {2, 4, 6, 7},
      -12.1849638035);
  expect_fingerprint(ref::attention(image, key, key, mask, {.enable_gqa = true}), {2, 4, 6, 7},
                     -2.96900686039);
  expect_fingerprint(ref::cross_entropy(image, labels, weight, {1, "mean", 0.2}), {},
                     1.74254835634);
  expect_fingerprint(ref::cross_entropy(image, labels, {}, {1, "none"}), {2, 6, 7}, 8.13008607236);
  expect_fingerprint(
      ref::cross_entropy(image, ref::softmax(image, 1), weight, {.label_smoothing = 0.2}), {},
      1.62211125549);
  expect_fingerprint(ref::pad(wave({2, 3}), {{1, 4}, {7, 2}}, "edge", 0), {7, 12}, 5.2170241646);
  expect_fingerprint(ref::pad(wave({2, 3}), {{1, 4}, {7, 2}}, "reflect", 0), {7, 12},
                     -1.32673147784);
  expect_fingerprint(ref::pad(wave({2, 3}), {{1, 4}, {7, 2}}, "symmetric", 0), {7, 12},
                     3.20014536589);
  expect_fingerprint(ref::pad(wave({2, 3}), {{1, 4}, {7, 2}}, "wrap", 0), {7, 12}, -0.102910334705);
  expect_fingerprint(ref::map(image, ref::mish), {2, 4, 6, 7}, -0.88928377543);
  expect_fingerprint(ref::map(image, ref::selu), {2, 4, 6, 7}, -2.11219087591);
  expect_fingerprint(ref::map(image, ref::gelu), {2, 4, 6, 7}, -0.714771801225);
  expect_fingerprint(ref::map(image, ref::gelu_tanh), {2, 4, 6, 7}, -0.714808988695);
}

CPU_TEST(Reference, PromotesAsPyTorchDoes) {
  const std::array types{float32, float64, float16, bfloat16, int32, int64, uint8, bool_};
  std::string table;
  for (const Shape& right_shape : {Shape(1), Shape()}) {
    for (const DType left_type : types) {
      for (const DType right_type : types) {
        const Array left{1, left_type};
        const Array right{right_shape, right_type};
        table += std::to_string(static_cast<int>(ref::result_type({&left, &right})));
      }
      table += ' ';
    }
  }
  // torch.result_type, with each type as its number in DType.
  EXPECT_EQ(table,
            "01000000 11111111 01202222 01033333 01234544 01235555 01234566 01234567 "
            "00000000 11111111 22222222 33333333 01234444 01235555 01236666 01234567 ");
}

CPU_TEST(Runner, CaseNamesAreUnique) {
  std::set<std::string> names;
  for (const cases::Case& test_case : cases::all_cases()) {
    EXPECT_TRUE(names.insert(test_case.name()).second) << test_case.name();
  }
}

CPU_TEST(Runner, CatchesWrongResultsAndStrayWrites) {
  using A = const cases::Arguments&;
  const auto problem_with = [&](const cases::Call& call) {
    const cases::Reference same = [](const cases::Arrays& a) { return a[0]; };
    return cases::run({"identity", "", {{67}}, call, same, {1}}, device).message;
  };
  const auto then = [](const std::function<void(A)>& mischief) {
    return [=](A a) {
      Tensor result = identity(a[0], {a.out});
      if (a.out.defined()) mischief(a);
      return result;
    };
  };
  const auto before_first = [](const Tensor& x) { return static_cast<float*>(x.data_ptr()) - 1; };
  EXPECT_EQ(problem_with(then([](A) {})), "");
  expect_mentions(problem_with([](A a) { return a[0] * 1.000001; }), {"elements are wrong"});
  expect_mentions(problem_with([](A a) { return a[0].astype(float64); }), {"got float64"});
  expect_mentions(problem_with([](A a) { return a[0].copy(); }), {"with out"});
  expect_mentions(problem_with(then([](A a) { a.out(66).assign(NAN); })), {"at (66,)"});
  expect_mentions(problem_with(then([&](A a) { *before_first(a.out) = 0; })), {"beside it"});
  expect_mentions(problem_with(then([&](A a) { *before_first(a[0]) = 0; })), {"input 0"});
}

}  // namespace
}  // namespace treadle::suite
