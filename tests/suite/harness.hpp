// Tests that run once on each device under test.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <string>
#include <typeinfo>
#include <vector>

#include "treadle/treadle.hpp"

namespace treadle::suite {

using Floats = std::vector<float>;
using Integers = std::vector<std::int64_t>;

enum class Scope : std::uint8_t { each_device, cpu_only };

bool register_test(const char* name, Scope scope, void (*body)(Device), const char* file, int line);

#define TREADLE_REGISTER_TEST(group, name, scope)                                        \
  void group##_##name(Device);                                                           \
  const bool group##_##name##_is_registered =                                            \
      register_test(#group "/" #name, Scope::scope, group##_##name, __FILE__, __LINE__); \
  void group##_##name([[maybe_unused]] Device device)

/// Runs as "cuda0.Group/Name" and so on. `device` is the default device meanwhile.
#define DEVICE_TEST(group, name) TREADLE_REGISTER_TEST(group, name, each_device)
/// For what does not depend on the device.
#define CPU_TEST(group, name) TREADLE_REGISTER_TEST(group, name, cpu_only)

const std::vector<Device>& devices_under_test();

/// An environment variable; empty if it is not set.
std::string setting(const char* name);
inline std::uint64_t number_setting(const char* name, std::uint64_t otherwise) {
  return setting(name).empty() ? otherwise : std::stoull(setting(name));
}

inline Floats floats(const Tensor& x) { return x.to_vector<float>(); }
inline Integers integers(const Tensor& x) { return x.to_vector<std::int64_t>(); }

/// 0, 1, 2 and so on in float32, uploaded, so that it costs no kernel.
Tensor counting(const Shape& shape, std::optional<Device> device = {});

void expect_mentions(const std::string& text, const std::vector<std::string>& parts);

/// Also checks that the default device works afterwards.
void expect_error(const char* source, const std::type_info& type, const std::function<void()>& call,
                  const std::vector<std::string>& parts);

/// `expression` must throw exactly `Type`, with a message that holds each further argument.
#define EXPECT_ERROR(Type, expression, ...) \
  expect_error(#expression, typeid(Type), [&] { static_cast<void>(expression); }, {__VA_ARGS__})

}  // namespace treadle::suite
