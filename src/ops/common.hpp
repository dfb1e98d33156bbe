// What the operations share: promotion, scalars, and finishing a composition.
#pragma once

#include <initializer_list>
#include <string_view>

#include "core/fail.hpp"
#include "core/formula.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/memory/storage.hpp"
#include "treadle/reductions.hpp"

namespace treadle::detail {

using Operands = std::initializer_list<const Operand*>;

/// PyTorch's promotion: a tensor of rank 0 counts only if it is of a higher kind than those with
/// axes, and a scalar only if it is of a higher kind than both. uint64 with a signed type is a
/// DTypeError that names `op`.
DType result_type(Operands operands, std::string_view op = "result_type");
Shape result_shape(std::string_view op, Operands operands);

/// The type of a new tensor that holds `value`: bool, int64, float32, or uint64 past int64.
DType natural_type(Scalar value);
bool fits(Scalar value, DType dtype);
/// With all of an integer's digits, for a message.
std::string number_text(Scalar value);
/// `value` as an element of `dtype`; an error if that is an integer type that cannot hold it. For a
/// 16-bit float, it is a float32 that rounds as `value` does.
Scalar fitted(std::string_view op, Scalar value, DType dtype);

/// Booleans do their arithmetic as int32.
constexpr DType number_type(DType dtype) { return dtype == bool_ ? int32 : compute_type(dtype); }

/// One Map over `x`. `define` takes the formula and `x` as a number, and gives the value.
template <class Definition>
Tensor map_unary(std::string_view op, const Tensor& x, DType dtype, const Tensor& out,
                 Definition define) {
  Call call(op);
  Formula formula(call);
  define(formula, formula.input(x).cast(number_type(dtype))).finish();
  return dispatch(call, x.shape(), dtype, out);
}

/// `x` itself if it has that type already.
Tensor as_type(const Tensor& x, DType dtype);
/// Integers as int32 or int64, which the primitives take. One past int64 stays out of any range.
Tensor as_indices(const Tensor& integers);
void require_float(std::string_view op, std::string_view what, const Tensor& x);

/// The last step of a composition: `result` as `dtype`, in `out` if there is one.
Tensor deliver(std::string_view op, const Tensor& result, DType dtype, const Tensor& out);

/// Brings a composition's operands to the device where it runs, so that each is copied once.
template <class... Tensors>
Device bring_together(std::string_view op, const Tensor& out, Tensors&... operands) {
  const Device device = choose_device(out, std::array<Tensor, sizeof...(Tensors)>{operands...});
  ((operands = moved_implicitly(op, operands, device)), ...);
  return device;
}

/// One value, or one for each channel of `x` (axis 1), shaped to broadcast against `x`.
Operand per_channel(std::string_view op, std::string_view what, const Operand& values,
                    const Tensor& x);

/// `mean` under another name, with a result of `dtype`.
Tensor mean_as(std::string_view op, const Tensor& x, DType dtype, const ReduceOptions& options);

/// `var`, given the mean with its axes kept, in the compute type.
Tensor var_about(const Tensor& values, const Tensor& centre, DType dtype,
                 const VarOptions& options);

/// Copies the elements to the host, in row-major order and as `dtype`. It waits for the device.
void read_as(const Tensor& x, DType dtype, void* destination);

Tensor slice_axis(const Tensor& x, std::size_t axis, const Slice& range);

/// `take` and `take_along_axis`, under another name and rule.
Tensor gather_slices(std::string_view op, const Tensor& x, const Tensor& indices, std::size_t axis,
                     Gather rule, const Tensor& out);
Tensor gather_along(std::string_view op, const Tensor& x, const Tensor& indices, std::size_t axis,
                    Gather rule, const Tensor& out);

}  // namespace treadle::detail
