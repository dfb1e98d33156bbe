// Advanced indexing as C++ and C spell it. The case list and the Python tests check its values.
#include "api/c_handles.hpp"

namespace treadle::suite {
namespace {

// Each of these would change only a copy.
template <class Picked>
constexpr bool takes_remainder_in_place = requires(Picked picked) {
  picked %= 2;
};
static_assert(takes_remainder_in_place<Tensor> && !takes_remainder_in_place<Selection>);
static_assert(!std::is_assignable_v<Selection, Tensor> && !std::is_copy_assignable_v<Selection>);

CPU_TEST(Indexing, SelectionsReadCopiesAndWriteToTheOriginal) {
  const Tensor x = counting({2, 3});
  const Tensor picks = tensor({2, 0});
  const Tensor columns = x(Slice{}, picks);
  EXPECT_EQ(floats(x(1, picks) + x(0, picks)), (Floats{7, 3}));
  x(0, picks).assign(x(1, picks));
  EXPECT_EQ(floats(x), (Floats{3, 1, 5, 3, 4, 5}));
  x(x == 5).assign(0);
  x(Ellipsis{}, picks(picks == 0)) += 7;
  x(1, picks) -= 2;
  x(x == 4) *= 3;
  x(x > 9) /= 2;
  EXPECT_EQ(floats(x), (Floats{5, 1, 0, 8, 6, -2}));
  EXPECT_EQ(floats(columns), (Floats{2, 0, 5, 3}));
}

CPU_TEST(Indexing, UnsignedPositionsNeverCountFromTheEnd) {
  const Tensor x = counting({2, 3});
  const std::vector<int> none;
  EXPECT_EQ(x(std::size_t{1}, 2U).item(), 5);
  EXPECT_EQ(floats(x(none.size(), tensor({1}))), Floats{1});
  EXPECT_ERROR(ShapeError, x(none.size() - 1), "18446744073709551615");
}

DEVICE_TEST(Indexing, EachIndexIsCheckedAgainstItsOwnAxis) {
  const Tensor x = zeros({5, 5});
  EXPECT_ERROR(ShapeError, floats(x(tensor({0}), tensor({7}))), "index", "7", "5");
  const auto write = [&] {
    x(tensor({0}), tensor({7})).assign(1);
    return floats(x);
  };
  EXPECT_ERROR(ShapeError, write(), "index", "7", "5");
  EXPECT_EQ(floats(x), Floats(25, 0));
}

}  // namespace

namespace c {
namespace {

/// `call` stores its results in the array that it is given.
void expect_results(const std::vector<Tensor>& expected,
                    const std::function<treadle_status(treadle_tensor**)>& call) {
  std::vector<treadle_tensor*> results(expected.size());
  ASSERT_EQ(call(results.data()), TREADLE_OK) << treadle_last_error();
  for (std::size_t i = 0; i < results.size(); ++i) {
    Handle result;
    result.raw = results[i];
    result.expect(expected[i]);
  }
}

CPU_TEST(C, Indexing) {
  const Tensor x = counting({2, 3});
  const Tensor picks = tensor({2, 0, 2});
  const Handle a(x), i(picks);
  const std::int64_t four = 4;
  const treadle_dtype type = TREADLE_FLOAT16;
  const std::array<treadle_tensor*, 2> columns{nullptr, i};
  Handle result;
  SAME(x(Slice{}, picks), read_at, a, columns.data(), 2);
  SAME(index_add(x, 1, picks, x, {2}), index_add, a, 1, i, a, 2);
  SAME(repeat(x, picks, {.axis = 1}), repeat, a, i, one, nullptr);
  SAME(bincount(picks, {.weights = x(1), .size = 4}), bincount, i, Handle(x(1)), 1, &four);
  SAME(one_hot(picks, {4, float16}), one_hot, i, 4, &type);
  SAME(multinomial(x, 9, {.replacement = true, .seed = seed}), multinomial, a, 9, 1, &seed);
  expect_results(nonzero(x, {4}), [&](auto results) { return treadle_nonzero(a, &four, results); });

  ASSERT_EQ(treadle_assign_at(a, columns.data(), 2, Handle(9)), TREADLE_OK);
  ASSERT_EQ(treadle_put_along_axis(a, i, Handle(7), nullptr), TREADLE_OK);
  EXPECT_EQ(floats(x), (Floats{7, 1, 7, 9, 4, 9}));
  expect_failure(treadle_assign_at(a, nullptr, 1, Handle(9)), TREADLE_ARGUMENT_ERROR, "indices");
}

CPU_TEST(C, SortingAndRunningTotals) {
  const Tensor x = tensor({{3.0F, 1.0F, 3.0F}, {2.0F, 5.0F, 4.0F}});
  const Tensor row = x(1);
  const Handle a(x), b(row);
  const std::int64_t three = 3;
  const treadle_dtype type = TREADLE_INT32;
  Handle result;
  SAME(sort(x, {.axis = 0, .descending = true}), sort, a, 0, 1);
  SAME(argsort(x), argsort, a, -1, 0);
  SAME(searchsorted(row, x, {"right", argsort(row)}), searchsorted, b, a, "right",
       Handle(argsort(row)));
  SAME(isin(x, row, {.invert = true}), isin, a, b, 1);
  SAME(unique_values(x, {3}), unique_values, a, &three);
  SAME(cumulative_sum(x, {.axis = 1, .dtype = int32}), cumulative_sum, a, one, &type, 0);
  SAME(cumulative_prod(row, {.include_initial = true}), cumulative_prod, b, nullptr, nullptr, 1);

  const TopKResult least = topk(x, 2, {.largest = false});
  expect_results({least.values, least.indices},
                 [&](auto results) { return treadle_topk(a, 2, -1, 0, results); });
  const UniqueAllResult all = unique_all(x);
  expect_results({all.values, all.counts},
                 [&](auto results) { return treadle_unique_counts(a, nullptr, results); });
  expect_results({all.values, all.inverse_indices},
                 [&](auto results) { return treadle_unique_inverse(a, nullptr, results); });
  expect_results({all.values, all.indices, all.inverse_indices, all.counts},
                 [&](auto results) { return treadle_unique_all(a, nullptr, results); });
}

}  // namespace
}  // namespace c
}  // namespace treadle::suite
