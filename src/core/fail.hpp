// Raising errors, and formatting the library's own types in their messages.
#pragma once

#include <fmt/core.h>
// Where core.h is enough, it compiles much faster.
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

#include <concepts>
#include <string>
#include <utility>

#include "treadle/device.hpp"
#include "treadle/dims.hpp"
#include "treadle/dtype.hpp"
#include "treadle/error.hpp"

namespace treadle::detail {

template <class ErrorType, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Args...> message,
                                                 Args&&... args) {
  throw ErrorType(fmt::format(message, std::forward<Args>(args)...));
}

struct ToStringFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

}  // namespace treadle::detail

template <>
struct fmt::formatter<treadle::Dims> : treadle::detail::ToStringFormatter {};
template <>
struct fmt::formatter<treadle::DType> : treadle::detail::ToStringFormatter {};
template <>
struct fmt::formatter<treadle::Device> : treadle::detail::ToStringFormatter {};
template <>
struct fmt::formatter<treadle::DeviceKind> : treadle::detail::ToStringFormatter {};
