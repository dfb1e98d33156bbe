// What the tests of the C API share.
#pragma once

#include "suite/harness.hpp"
#include "treadle/treadle.h"

namespace treadle::suite::c {

/// Owns a C tensor, and converts to and from C++ through borrowed memory.
class Handle {
 public:
  Handle() = default;
  Handle(const Tensor& x) : source_(x) {
    EXPECT_EQ(treadle_from_blob(x.data_ptr(), x.shape().data(), x.strides().data(), x.ndim(), 0,
                                static_cast<treadle_dtype>(x.dtype()), nullptr, 0, nullptr, nullptr,
                                &raw),
              TREADLE_OK);
  }
  Handle(double number) { treadle_real(number, &raw); }
  ~Handle() { treadle_tensor_release(raw); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  operator treadle_tensor*() const { return raw; }

  void expect(const Tensor& expected) const {
    std::int32_t ndim = 0;
    const std::int64_t* shape = nullptr;
    treadle_dtype dtype = -1;
    ASSERT_EQ(treadle_layout(raw, &ndim, &shape, nullptr), TREADLE_OK) << treadle_last_error();
    EXPECT_EQ(Shape(Integers(shape, shape + ndim)), expected.shape());
    treadle_dtype_of(raw, &dtype);
    EXPECT_EQ(dtype, static_cast<treadle_dtype>(expected.dtype()));
    Floats values(expected.size());
    EXPECT_EQ(treadle_read(raw, TREADLE_FLOAT32, values.data(), expected.size()), TREADLE_OK);
    EXPECT_EQ(values, floats(expected));
  }

  treadle_tensor* raw = nullptr;

 private:
  Tensor source_;
};

inline void expect_failure(treadle_status status, treadle_status expected,
                           const std::string& part) {
  EXPECT_EQ(status, expected);
  expect_mentions(treadle_last_error(), {part});
}

inline void expect_result(int line, treadle_status status, Handle& result, const Tensor& expected) {
  SCOPED_TRACE("line " + std::to_string(line));
  ASSERT_EQ(status, TREADLE_OK) << treadle_last_error();
  result.expect(expected);
  treadle_tensor_release(std::exchange(result.raw, nullptr));
}

/// The C function `name`, with these arguments and a new result, must give `expected`.
#define SAME(expected, name, ...) \
  expect_result(__LINE__, treadle_##name(__VA_ARGS__, &result.raw), result, expected)

inline constexpr std::int64_t one[] = {1};
inline constexpr std::int64_t one_two[] = {1, 2};
inline constexpr std::int64_t two_one[] = {2, 1};
inline constexpr std::int64_t two_three[] = {2, 3};
inline constexpr std::uint64_t seed = 7;
inline constexpr double half = 0.5;

}  // namespace treadle::suite::c
