#include "custom/signature.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/fail.hpp"
#include "custom/rewriter.hpp"
#include "gpu/codegen/tokens.hpp"
#include "ops/common.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::custom {
namespace {

/// OpenCL promises room for 1024 bytes of parameters, and a buffer takes 16.
constexpr std::size_t most_parameters = 60;

constexpr std::array number_types{Type{"float", float32, "float", 4},
                                  Type{"double", float64, "double", 8},
                                  Type{"int", int32, "int", 4},
                                  Type{"uint", uint32, "uint", 4},
                                  Type{"i64", int64, "i64", 8},
                                  Type{"u64", uint64, "u64", 8},
                                  Type{"bool", bool_, "int", 4, "TD_LOAD_BOOL"}};

constexpr std::array buffer_types{
    Type{"float", float32, "float", 4},
    Type{"double", float64, "double", 8},
    Type{"int", int32, "int", 4},
    Type{"uint", uint32, "uint", 4},
    Type{"i64", int64, "i64", 8},
    Type{"u64", uint64, "u64", 8},
    Type{"float4", float32, "float4", 16},
    Type{"int4", int32, "int4", 16},
    Type{"float16", float16, "u16", 2, "TD_LOAD_FLOAT16", "TD_STORE_FLOAT16"},
    Type{"bfloat16", bfloat16, "u16", 2, "TD_LOAD_BFLOAT16", "TD_STORE_BFLOAT16"},
    Type{"u8", uint8, "u8", 1, "to_uint", "to_u8"},
    Type{"u16", uint16, "u16", 2, "to_uint", "to_u16"},
    Type{"i8", int8, "u8", 1, "TD_LOAD_INT8", "TD_STORE_INT8"},
    Type{"i16", int16, "u16", 2, "TD_LOAD_INT16", "TD_STORE_INT16"},
    Type{"bool", bool_, "u8", 1, "TD_LOAD_BOOL", "TD_STORE_BOOL"}};

constexpr bool has_buffer_type(DType dtype) {
  return std::ranges::find(buffer_types, dtype, &Type::dtype) != buffer_types.end();
}
static_assert(std::ranges::all_of(all_dtypes, has_buffer_type),
              "a type needs a row in buffer_types");

Parameter parse_parameter(std::string_view kernel, std::vector<std::string_view> words) {
  std::string text;
  for (const std::string_view word : words)
    (text += text.empty() || word == "*" ? "" : " ") += word;
  const auto star = std::find(words.begin(), words.end(), "*");
  const bool is_buffer = star != words.end();
  const bool is_const = std::find(words.begin(), star, "const") != star;
  if (is_buffer) words.erase(star);
  std::erase(words, "const");
  if (words.size() != 2 || !gpu::is_word(words[1]) || text.ends_with('*')) {
    fail<ArgumentError>(
        "{}: a parameter must look like 'uint n', 'const float* x' or 'float* y', got '{}'", kernel,
        text);
  }
  if (is_keyword(words[1])) {
    fail<ArgumentError>("{}: a parameter cannot be named after a type or keyword, got '{}'", kernel,
                        text);
  }
  const Role role = !is_buffer ? Role::number : is_const ? Role::input : Role::output;
  std::string known;
  for (const Type& type : is_buffer ? std::span<const Type>(buffer_types) : number_types) {
    if (type.name == words[0]) return {std::string(words[1]), role, &type};
    (known += ' ') += type.name;
  }
  fail<DTypeError>("{}: a {}'s type must be one of{}, got '{}'", kernel,
                   is_buffer ? "buffer" : "number", known, text);
}

void check_number(std::string_view kernel, const Parameter& parameter, Scalar number) {
  const Type& type = *parameter.type;
  if (has_higher_kind(number.dtype(), type.dtype)) {
    fail<DTypeError>("{}: {} must be {}, got {}", kernel, parameter.name,
                     type.dtype == bool_ ? "a bool" : "an integer", number.as<double>());
  }
  // `u64` takes the bits of any integer.
  if (type.dtype != uint64 && !fits(number, type.dtype)) {
    fail<ArgumentError>("{}: {} must fit in {}, got {}", kernel, parameter.name, type.name,
                        number_text(number));
  }
}

void check_buffer(std::string_view kernel, const Parameter& parameter, const Tensor& tensor) {
  const Type& type = *parameter.type;
  // `uint` and `u64` also read the bits of their signed twins.
  const bool is_twin = type.load.empty() && tensor.dtype() == signless_type(type.dtype);
  if (tensor.dtype() != type.dtype && !is_twin) {
    fail<DTypeError>("{}: {} must hold {}, got {}", kernel, parameter.name, type.dtype,
                     tensor.dtype());
  }
  if (tensor.size() == 0) return;
  if (!is_row_major(tensor.shape(), tensor.strides())) {
    fail<ShapeError>("{}: {} must be contiguous, got shape {} with strides {}", kernel,
                     parameter.name, tensor.shape(), tensor.strides());
  }
  if (const std::int64_t lanes = type.bytes / item_bytes(type.dtype); tensor.size() % lanes != 0) {
    fail<ShapeError>("{}: {} must hold whole {} vectors, got {} elements", kernel, parameter.name,
                     type.name, tensor.size());
  }
}

}  // namespace

Signature parse_signature(std::string_view kernel, std::string_view text) {
  Signature signature;
  std::vector<std::string_view> words;
  const auto finish = [&] {
    Parameter parameter = parse_parameter(kernel, std::exchange(words, {}));
    for (const Parameter& earlier : signature) {
      if (earlier.name != parameter.name) continue;
      fail<ArgumentError>("{}: parameters must have different names, got {} twice", kernel,
                          parameter.name);
    }
    signature.push_back(std::move(parameter));
  };
  while (!text.empty()) {
    const std::string_view token = gpu::take_token(text);
    if (token == ",") {
      finish();
    } else if (!is_blank(token)) {
      words.push_back(token);
    }
  }
  if (!words.empty()) finish();
  if (signature.size() > most_parameters) {
    fail<ArgumentError>("{}: a kernel can have at most {} parameters, got {}", kernel,
                        most_parameters, signature.size());
  }
  return signature;
}

void check_argument(std::string_view kernel, const Parameter& parameter, const Operand& argument) {
  if (!argument.defined()) fail<ArgumentError>("{}: {} has no value", kernel, parameter.name);
  if (argument.is_scalar() != (parameter.role == Role::number)) {
    fail<DTypeError>("{}: {} must be {}", kernel, parameter.name,
                     argument.is_scalar() ? "a tensor, got a number" : "a number, got a tensor");
  }
  if (argument.is_scalar()) return check_number(kernel, parameter, argument.scalar());
  if (parameter.type != nullptr) check_buffer(kernel, parameter, argument.tensor());
  if (parameter.role == Role::output && storage_of(argument.tensor()).is_read_only()) {
    fail<ArgumentError>("{}: {} is not const, got read-only memory", kernel, parameter.name);
  }
}

std::uint64_t bits_of(const Type& type, Scalar number) {
  if (type.dtype == float32) return std::bit_cast<std::uint32_t>(number.as<float>());
  if (type.dtype == float64) return std::bit_cast<std::uint64_t>(number.as<double>());
  return type.bytes == 8 ? number.as<std::uint64_t>() : number.as<std::uint32_t>();
}

}  // namespace treadle::detail::custom
