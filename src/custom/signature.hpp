// A user's parameter list, and the arguments that it takes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle::detail::custom {

/// A type as users spell it, and as it lies in memory.
struct Type {
  std::string_view name;
  /// What a buffer of it must hold.
  DType dtype;
  /// The drivers' name for what is stored.
  std::string_view stored;
  int bytes;
  /// If it is stored as another type: the macros that turn that into a value, and back.
  std::string_view load{};
  std::string_view store{};
};

struct Parameter {
  enum class Role : std::uint8_t { number, input, output };

  std::string name;
  Role role = Role::input;
  /// Null for an operation's, which checks its own operands.
  const Type* type = nullptr;
};

using Role = Parameter::Role;
using Signature = std::vector<Parameter>;

// `kernel` is the kernel's name, for messages.
Signature parse_signature(std::string_view kernel, std::string_view text);

/// Refuses an argument that the parameter cannot take on any device.
void check_argument(std::string_view kernel, const Parameter& parameter, const Operand& argument);

/// A checked number as a kernel gets it.
std::uint64_t bits_of(const Type& type, Scalar number);

}  // namespace treadle::detail::custom
