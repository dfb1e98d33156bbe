#pragma once

#include "core/precision.hpp"
#include "ops/common.hpp"

namespace treadle::detail {

/// A matrix product whose epilogue is still to be written.
class Product {
 public:
  /// Both operands have at least 2 axes.
  Product(std::string_view op, const Tensor& a, const Tensor& b,
          Precision precision = scoped_precision());

  const Shape& shape() const { return shape_; }
  /// The operands' promoted type.
  DType dtype() const { return dtype_; }
  Formula& formula() { return formula_; }
  Term result() const { return result_; }

  void make_transient() { call_.is_transient = true; }
  void expect_packed_weights() { std::get<Matmul>(call_.primitive).has_packed_weights = true; }

  Tensor run(Term value, DType dtype, const Tensor& out) {
    value.finish();
    return dispatch(call_, shape_, dtype, out);
  }

 private:
  DType dtype_;
  Shape shape_;
  Call call_;
  Formula formula_;
  Term result_;
};

}  // namespace treadle::detail
