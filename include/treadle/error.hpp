// Every failure is one of these. A message gives the operation, the rule and what was passed.
#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

#include "treadle/detail/export.hpp"

namespace treadle {

class TREADLE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A shape, axis or index that does not fit.
class TREADLE_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// A type that the operation or the device does not take.
class TREADLE_API DTypeError : public Error {
 public:
  using Error::Error;
};

/// Any other argument that is out of range or missing.
class TREADLE_API ArgumentError : public Error {
 public:
  using Error::Error;
};

/// A device that is absent, unusable or has failed.
class TREADLE_API DeviceError : public Error {
 public:
  using Error::Error;
};

class TREADLE_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A kernel that the device's compiler refused.
class TREADLE_API CompileError : public Error {
 public:
  using Error::Error;
};

/// A file whose contents are not what its format allows.
class TREADLE_API FormatError : public Error {
 public:
  using Error::Error;
};

/// A file that the operating system could not open, read or write.
class TREADLE_API FileError : public Error {
 public:
  FileError(const std::string& message, std::error_code code) : Error(message), code_(code) {}
  std::error_code code() const { return code_; }

 private:
  std::error_code code_;
};

}  // namespace treadle
