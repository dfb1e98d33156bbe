#include "onnx/file/types.hpp"

#include <array>
#include <string_view>

namespace treadle::detail::onnx {

std::string type_name(std::int64_t data_type) {
  constexpr std::array<std::string_view, 27> names{
      "undefined",      "float32",  "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "float64",  "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
      "uint2",          "int2"};
  const bool is_known = data_type >= 0 && data_type < std::ssize(names);
  return is_known ? std::string(names[data_type]) : "number " + std::to_string(data_type);
}

std::optional<DType> find_dtype(std::int64_t data_type) {
  const std::string name = type_name(data_type);
  for (const DType dtype : all_dtypes) {
    if (info_of(dtype).name == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace treadle::detail::onnx
