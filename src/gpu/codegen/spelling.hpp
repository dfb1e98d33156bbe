// Types, literals and expressions as text in the dialect.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/expr.hpp"

namespace treadle::detail::gpu {

/// The type in which values of `dtype` are held.
std::string_view value_type_name(DType dtype);
/// The type of one element in a buffer, or of four.
std::string_view stored_type_name(DType dtype, bool as_vectors);

/// The value of an element of under four bytes, from the low bits of a uint, and back.
std::string from_bits(const std::string& bits, DType dtype);
std::string to_bits(const std::string& value, DType dtype);

/// An infinite `value` of an integer type stands for the end of its range.
std::string literal(double value, DType dtype);

/// The variable `value`, held as `from`, as `Op::cast` converts it to `to`.
std::string cast_text(const std::string& value, DType from, DType to);

/// A function `name` that evaluates `expr` and gives a value ready to be stored as `dtype`. Its
/// parameters are the leaves other than constants, in order.
std::string function_text(std::string_view name, const Expr& expr, DType dtype);
/// The sections of common.kernel that this function calls.
std::vector<std::string_view> helpers_of(const Expr& expr, DType dtype);

}  // namespace treadle::detail::gpu
