// What the C functions share: the handles' contents, and turning exceptions into statuses.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "treadle/stream.hpp"
#include "treadle/tensor.hpp"
#include "treadle/treadle.h"

// NOLINTBEGIN(readability-identifier-naming): the C header's names
struct treadle_tensor {
  treadle::Operand value;
};

struct treadle_stream {
  treadle::Stream value;
};

struct treadle_scope {
  std::shared_ptr<void> held;
};
// NOLINTEND(readability-identifier-naming)

namespace treadle::detail::c_api {

/// An argument that only C can get wrong. Its message gains the function's name.
[[noreturn]] void refuse(const std::string& rule);
[[noreturn]] void refuse_null(const char* name);
/// Carries a callback's status out through the library, and leaves this thread's message as it is.
[[noreturn]] void pass_on(treadle_status status);

/// Inside a catch block: keeps the message, and gives the status.
treadle_status status_of_exception(const char* function) noexcept;

template <class Body>
treadle_status guard(const char* function, const Body& body) noexcept {
  try {
    body();
    return TREADLE_OK;
  } catch (...) {
    return status_of_exception(function);
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse_null(name);
  return *pointer;
}

template <class T>
std::optional<T> optional_of(const T* pointer) {
  return pointer != nullptr ? std::optional(*pointer) : std::nullopt;
}

inline const char* text_or(const char* text, const char* otherwise) {
  return text != nullptr ? text : otherwise;
}

/// Stores what `body` gives in `*answer`, which is checked before any work is done.
template <class T, class Body>
treadle_status give(const char* function, T* answer, const Body& body) noexcept {
  return guard(function, [&] {
    T& destination = required(answer, "the result's address");
    destination = body();
  });
}

/// The same for a new handle.
template <class Handle, class Body>
treadle_status make(const char* function, Handle** result, const Body& body) noexcept {
  return give(function, result, [&] { return new Handle{body()}; });
}

const Tensor& tensor_of(const treadle_tensor* x);
/// Undefined for null.
const Tensor& optional_tensor(const treadle_tensor* x);
std::filesystem::path path_argument(const char* path);
const Operand& operand_of(const treadle_operand* x);
std::vector<Tensor> tensors_of(treadle_tensor* const* tensors, std::int64_t count);
/// Stores a new handle for each, or none at all.
void hand_out(const std::vector<Tensor>& tensors, treadle_tensor** results);

/// `body` takes the operation's `out`, which is undefined where `*out` is null.
template <class Body>
treadle_status compute(const char* function, treadle_tensor** out, const Body& body) noexcept {
  return guard(function, [&] {
    const Tensor result = body(optional_tensor(required(out, "out")));
    if (*out == nullptr) *out = new treadle_tensor{result};
  });
}

/// `value`, if it is from 0 to `last`. The C constants have the values of the C++ enumerators.
std::int64_t checked(const char* name, std::int64_t value, std::int64_t last);
treadle_dtype number_of(DType dtype);
DType dtype_of(treadle_dtype dtype);
Device device_of(treadle_device* device);
treadle_device* handle_of(Device device);
Dims dims_of(const std::int64_t* values, std::int32_t count);
inline Axes axes_of(const std::int64_t* axes, std::int32_t count) {
  return axes != nullptr ? Axes(dims_of(axes, count)) : Axes();
}
/// A whole number stays exact for an integer type.
Scalar scalar_for(DType dtype, double value);

}  // namespace treadle::detail::c_api
