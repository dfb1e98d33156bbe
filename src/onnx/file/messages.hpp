// The parts of onnx.proto that a model needs. Their text and data point into the mapped file, and
// nothing in them has been checked but the limits.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/disk.hpp"
#include "treadle/model.hpp"

namespace treadle::detail::onnx {

using TextPairs = std::vector<std::pair<std::string_view, std::string_view>>;
/// A version for each domain. The standard operators' domain is empty.
using Opsets = std::map<std::string_view, std::int64_t>;

struct TensorProto {
  std::string_view name;
  std::int64_t data_type = 0;
  std::vector<std::int64_t> dims;
  std::optional<std::string_view> raw_data;
  bool is_external = false;
  TextPairs external_data;
  /// The whole message, which holds the elements as a list of numbers if nothing else does.
  std::string_view message;
};

struct ValueInfoProto {
  std::string_view name;
  /// "sequence", "map" and so on. Empty for a tensor.
  std::string_view other_kind;
  std::int64_t elem_type = 0;
  std::optional<std::vector<Dimension>> shape;
};

/// An attribute's numbers or text. A lone value is a list of one.
struct Attribute {
  enum class Kind : std::uint8_t { other, integers, reals, texts };

  Kind kind = Kind::other;
  bool is_list = false;
  std::vector<std::int64_t> integers{};
  std::vector<double> reals{};
  std::vector<std::string> texts{};
};

struct GraphProto;

struct AttributeProto {
  std::string_view name;
  /// In a function's body, the attribute of the call that it stands for.
  std::string_view reference;
  /// It outlives the file.
  std::shared_ptr<Attribute> value = std::make_shared<Attribute>();
  std::unique_ptr<TensorProto> tensor;
  std::unique_ptr<GraphProto> graph;
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;
  std::string_view overload;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  bool has_sparse_initializers = false;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> defaults;
  std::vector<NodeProto> nodes;
  Opsets opsets;
};

struct ModelProto {
  std::string_view producer_name;
  std::string_view producer_version;
  std::optional<GraphProto> graph;
  Opsets opsets;
  TextPairs metadata;
  std::vector<FunctionProto> functions;
};

/// `bytes` are the whole of `file`.
ModelProto parse_model(const io::Source& file, std::string_view bytes);

/// The elements that a tensor lists as numbers, packed as `dtype`.
std::string listed_elements(const io::Source& file, const TensorProto& tensor, DType dtype);

}  // namespace treadle::detail::onnx
