// From a file's messages to a graph.
#pragma once

#include <map>
#include <set>
#include <variant>

#include "onnx/graph.hpp"

namespace treadle::detail::onnx {

struct Resolved {
  /// If anything is unsupported, only its outputs' declarations are of use.
  Graph graph;
  std::vector<TensorInfo> inputs;
  ValueId value_count = 0;
  /// The tensors in the file, and the numbers that Constant nodes hold as attributes.
  std::map<ValueId, std::variant<const TensorProto*, const Attribute*>> constants;
  std::map<std::string, std::int64_t> operator_counts;
  std::set<std::string> unsupported;
};

/// Checks the names, expands the functions and sorts the nodes. It reads no weights.
Resolved resolve(const io::Source& file, const ModelProto& model);

/// A name from a file: as it is if it is plain, else in quotes.
std::string shown(std::string_view name);

}  // namespace treadle::detail::onnx
