// ONNX's element types, by their numbers in TensorProto.DataType.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "treadle/dtype.hpp"

namespace treadle::detail::onnx {

/// Empty if the library has no such type.
std::optional<DType> find_dtype(std::int64_t data_type);
/// Also for the types that it lacks.
std::string type_name(std::int64_t data_type);

}  // namespace treadle::detail::onnx
