// Takes the place of reader.cpp in a build without protozero.
#include "onnx/file/messages.hpp"

namespace treadle::detail::onnx {
namespace {

[[noreturn]] void refuse_without_reader(const io::Source& file) {
  fail<Error>("{}: this build reads no ONNX files; install protozero, and build Treadle again",
              file.label());
}

}  // namespace

ModelProto parse_model(const io::Source& file, std::string_view /*bytes*/) {
  refuse_without_reader(file);
}

std::string listed_elements(const io::Source& file, const TensorProto& /*tensor*/,
                            DType /*dtype*/) {
  refuse_without_reader(file);
}

}  // namespace treadle::detail::onnx
