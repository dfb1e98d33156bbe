// The functions of treadle/c/arrays.h must pass each argument on to the C++ ones.
#include "api/c_handles.hpp"

namespace treadle::suite::c {
namespace {

CPU_TEST(C, PatternsAndRandomIntegers) {
  const Tensor x = counting({2, 3}).astype(int32);
  const Handle a(x);
  Handle result;
  SAME(zeros_like(x), zeros_like, a);
  SAME(ones_like(x), ones_like, a);
  SAME(full_like(x, 9), full_like, a, 9);
  SAME(x(Slice{0, 0}), empty_like, Handle(x(Slice{0, 0})));
  SAME(eye(2, {.n_cols = 4, .k = 1, .dtype = uint8}), eye, 2, 4, 1, TREADLE_UINT8, nullptr);
  SAME(linspace(1, 3, 4, {.endpoint = false}), linspace, 1, 3, 4, 0, TREADLE_FLOAT32, nullptr);
  SAME(tril(x, {1}), tril, a, 1);
  SAME(triu(x, {1}), triu, a, 1);
  SAME(randint(-5, 99, {2, 3}, {.seed = seed}), randint, -5, 99, two_three, 2, &seed, TREADLE_INT64,
       nullptr);
  manual_seed(seed);
  const Tensor first = rand({2, 3});
  EXPECT_EQ(treadle_manual_seed(seed), TREADLE_OK);
  SAME(first, rand, two_three, 2, nullptr, TREADLE_FLOAT32, nullptr);
}

CPU_TEST(C, RearrangementsAndContractions) {
  const Tensor x = counting({2, 3});
  const Tensor box = counting({2, 3, 4});
  const Handle a(x), b(box), row(x(1)), column(x(Slice{}, 1));
  Handle result;
  SAME(moveaxis(box, 1, 2), moveaxis, b, one, two_one, 1);
  SAME(flip(x, 1), flip, a, one, 1);
  SAME(roll(box, {2, 3}, {{1, 2}}), roll, b, two_three, one_two, 2);
  SAME(roll(x, 2), roll, a, two_three, nullptr, 1);
  SAME(tile(x, {2, 1}), tile, a, two_one, 2);
  SAME(treadle::std(x, {.axis = 1, .ddof = 1, .keepdims = true}), std, a, one, 1, 1, 1);
  SAME(diff(x, {.axis = 1, .n = 2, .prepend = 5.0}), diff, a, 2, 1, Handle(5), nullptr);
  SAME(vecdot(x, x, {0}), vecdot, a, a, 0);
  SAME(tensordot(box, transpose(x), {1}, {0}), tensordot, b, Handle(transpose(x)), one,
       Integers{0}.data(), 1);
  const std::array<treadle_tensor*, 2> pair{a, b};
  SAME(einsum("ij,ijk->k", {x, box}), einsum, "ij,ijk->k", pair.data(), 2);

  std::array<treadle_tensor*, 2> parts{};
  const auto expect_parts = [&](treadle_status status, const std::vector<Tensor>& expected) {
    for (const int i : {0, 1}) {
      result.raw = parts.at(i);
      expect_result(__LINE__, status, result, expected[i]);
    }
  };
  const std::array<treadle_tensor*, 2> vectors{row, column};
  const std::array<treadle_tensor*, 2> uneven{row, a};
  expect_parts(treadle_meshgrid(vectors.data(), 2, "ij", parts.data()),
               meshgrid({x(1), x(Slice{}, 1)}, {"ij"}));
  expect_parts(treadle_broadcast_arrays(uneven.data(), 2, parts.data()),
               broadcast_arrays({x(1), x}));
  expect_parts(treadle_unstack(a, 0, 2, parts.data()), unstack(x));
  expect_failure(treadle_unstack(a, 1, 2, parts.data()), TREADLE_ARGUMENT_ERROR, "size 3, got 2");
}

CPU_TEST(C, QuestionsAboutTypes) {
  std::array<double, 3> limits{};
  EXPECT_EQ(treadle_finfo(TREADLE_BFLOAT16, &limits[0], &limits[1], &limits[2]), TREADLE_OK);
  EXPECT_EQ(limits, (std::array{0x1p-7, 0x1.fep127, 0x1p-126}));
  std::int64_t lowest = 0;
  std::uint64_t highest = 0;
  EXPECT_EQ(treadle_iinfo(TREADLE_INT32, &lowest, &highest), TREADLE_OK);
  EXPECT_EQ(lowest, INT32_MIN);
  EXPECT_EQ(highest, std::uint64_t{INT32_MAX});
  std::array<int, 4> answers{0, 1, 0, 1};
  treadle_can_cast(TREADLE_UINT8, TREADLE_INT32, &answers[0]);
  treadle_can_cast(TREADLE_INT32, TREADLE_UINT8, &answers[1]);
  treadle_isdtype(TREADLE_UINT8, "integral", &answers[2]);
  treadle_isdtype(TREADLE_BOOL, "numeric", &answers[3]);
  EXPECT_EQ(answers, (std::array{1, 0, 1, 0}));
  treadle_dtype promoted = -1;
  treadle_result_type(TREADLE_FLOAT16, TREADLE_BFLOAT16, &promoted);
  EXPECT_EQ(promoted, TREADLE_FLOAT32);
}

}  // namespace
}  // namespace treadle::suite::c
