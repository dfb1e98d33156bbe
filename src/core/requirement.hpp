// A rule about values is checked without a wait by a Gather, whose index is out of range where the
// rule is broken. That call's name is the whole message, "operation: rule".
#pragma once

#include <string>
#include <string_view>

#include "treadle/error.hpp"

namespace treadle::detail {

/// To be called before a bad index is reported for the call of that name.
inline void fail_if_requirement(std::string_view name) {
  if (name.find(':') != std::string_view::npos) throw ArgumentError(std::string(name));
}

}  // namespace treadle::detail
