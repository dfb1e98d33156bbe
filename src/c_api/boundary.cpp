#include "c_api/boundary.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <new>
#include <utility>

#include "core/unhandled.hpp"
#include "io/source.hpp"
#include "platform/files.hpp"
#include "platform/platform.hpp"
#include "treadle/error.hpp"
#include "treadle/version.hpp"

namespace treadle::detail::c_api {
namespace {

struct Refusal {
  std::string rule;
};

struct PassedOn {
  treadle_status status;
};

/// A plain pointer, so that a call that fails during exit, after the thread's objects are gone,
/// still has somewhere to write.
thread_local std::string* message = nullptr;

struct MessageOwner {
  ~MessageOwner() { delete std::exchange(message, nullptr); }
};

treadle_status keep(treadle_status status, const char* function, const char* text) noexcept {
  thread_local const MessageOwner owner;
  delete std::exchange(message, nullptr);
  try {
    message = new std::string(function != nullptr ? std::string(function) + ": " + text : text);
  } catch (const std::bad_alloc&) {
    return TREADLE_OUT_OF_MEMORY;
  }
  return status;
}

template <class Type>
bool is(const Error& error) {
  return dynamic_cast<const Type*>(&error) != nullptr;
}

treadle_status status_of(const Error& error) {
  if (is<ArgumentError>(error)) return TREADLE_ARGUMENT_ERROR;
  if (is<ShapeError>(error)) return TREADLE_SHAPE_ERROR;
  if (is<DTypeError>(error)) return TREADLE_DTYPE_ERROR;
  if (is<DeviceError>(error)) return TREADLE_DEVICE_ERROR;
  if (is<OutOfMemory>(error)) return TREADLE_OUT_OF_MEMORY;
  if (is<CompileError>(error)) return TREADLE_COMPILE_ERROR;
  if (is<FormatError>(error)) return TREADLE_FORMAT_ERROR;
  return is<FileError>(error) ? TREADLE_FILE_ERROR : TREADLE_ERROR;
}

}  // namespace

void refuse(const std::string& rule) { throw Refusal{rule}; }
void refuse_null(const char* name) { refuse(std::string(name) + " must not be null"); }
void pass_on(treadle_status status) { throw PassedOn{status}; }

treadle_status status_of_exception(const char* function) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return keep(status_of(error), nullptr, error.what());
  } catch (const Refusal& refusal) {
    return keep(TREADLE_ARGUMENT_ERROR, function, refusal.rule.c_str());
  } catch (const PassedOn& passed) {
    return passed.status;
  } catch (const std::bad_alloc&) {
    return keep(TREADLE_OUT_OF_MEMORY, function, "the host has no memory left");
  } catch (const std::exception& error) {
    return keep(TREADLE_ERROR, function, error.what());
  } catch (...) {
    return keep(TREADLE_ERROR, function, "an exception of an unknown type");
  }
}

std::filesystem::path path_argument(const char* path) {
  const std::string_view text = &required(path, "path");
  if (on_windows && !io::is_utf8(text)) {
    refuse("path must be UTF-8, got " + io::quote(text));
  }
  return path_of(text);
}

const Operand& operand_of(const treadle_operand* x) {
  static const Operand& none = *new Operand;
  return x != nullptr ? x->value : none;
}

const Tensor& optional_tensor(const treadle_tensor* x) {
  if (operand_of(x).is_scalar()) refuse("expected a tensor, got a plain number");
  return operand_of(x).tensor();
}

const Tensor& tensor_of(const treadle_tensor* x) {
  return optional_tensor(&required(x, "a tensor"));
}

std::vector<Tensor> tensors_of(treadle_tensor* const* tensors, std::int64_t count) {
  if (count < 0) refuse("count must not be negative, got " + std::to_string(count));
  std::vector<Tensor> all;
  for (std::int64_t i = 0; i < count; ++i) {
    all.push_back(tensor_of((&required(tensors, "the array of tensors"))[i]));
  }
  return all;
}

void hand_out(const std::vector<Tensor>& tensors, treadle_tensor** results) {
  if (results == nullptr && !tensors.empty()) refuse_null("results");
  std::vector<std::unique_ptr<treadle_tensor>> handles;
  handles.reserve(tensors.size());
  for (const Tensor& x : tensors)
    handles.push_back(std::make_unique<treadle_tensor>(treadle_tensor{x}));
  for (std::size_t i = 0; i < handles.size(); ++i) results[i] = handles[i].release();
}

std::int64_t checked(const char* name, std::int64_t value, std::int64_t last) {
  if (value < 0 || value > last) {
    refuse(std::string(name) + " must be from 0 to " + std::to_string(last) + ", got " +
           std::to_string(value));
  }
  return value;
}

treadle_dtype number_of(DType dtype) {
  switch (dtype) {
    case float32: return TREADLE_FLOAT32;
    case float64: return TREADLE_FLOAT64;
    case float16: return TREADLE_FLOAT16;
    case bfloat16: return TREADLE_BFLOAT16;
    case int32: return TREADLE_INT32;
    case int64: return TREADLE_INT64;
    case uint8: return TREADLE_UINT8;
    case bool_: return TREADLE_BOOL;
    case int8: return TREADLE_INT8;
    case int16: return TREADLE_INT16;
    case uint16: return TREADLE_UINT16;
    case uint32: return TREADLE_UINT32;
    case uint64: return TREADLE_UINT64;
  }
  unhandled();
}

DType dtype_of(treadle_dtype dtype) {
  return *std::ranges::find(all_dtypes, checked("dtype", dtype, std::ssize(all_dtypes) - 1),
                            number_of);
}

Device device_of(treadle_device* device) {
  return device != nullptr ? Device(*reinterpret_cast<DeviceState*>(device)) : default_device();
}

treadle_device* handle_of(Device device) {
  return reinterpret_cast<treadle_device*>(&device.state());
}

Dims dims_of(const std::int64_t* values, std::int32_t count) {
  if (checked("the number of axes", count, max_rank) > 0) required(values, "an array of sizes");
  Dims dims;
  for (std::int32_t i = 0; i < count; ++i) dims.push_back(values[i]);
  return dims;
}

Scalar scalar_for(DType dtype, double value) {
  const bool is_whole = std::trunc(value) == value && value >= -0x1p63 && value < 0x1p64;
  if (!is_integer(dtype) || !is_whole) return value;
  return value < 0 ? Scalar(static_cast<std::int64_t>(value))
                   : Scalar(static_cast<std::uint64_t>(value));
}

}  // namespace treadle::detail::c_api

int32_t treadle_c_version() { return TREADLE_C_VERSION; }
const char* treadle_version() { return treadle::version(); }

const char* treadle_last_error() {
  const std::string* message = treadle::detail::c_api::message;
  return message != nullptr ? message->c_str() : "";
}
