// Parses the messages. Each case is the number of a field in onnx.proto, and fields that a model
// does not need are skipped.
#include <protozero/pbf_reader.hpp>

#include "onnx/file/limits.hpp"
#include "onnx/file/messages.hpp"

namespace treadle::detail::onnx {
namespace {

/// The fields of one message, in turn. protozero itself only asserts a field's wire type.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() { return reader_.next(); }
  std::uint32_t number() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  std::int64_t integer() { return expect(Wire::varint).get_int64(); }
  std::string_view bytes() {
    const protozero::data_view view = expect(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  // A repeated number comes packed in one field, or as a field for each.
  template <class Add>
  void each_integer(Add add) {
    if (reader_.wire_type() != Wire::length_delimited) return add(integer());
    for (const std::int64_t value : reader_.get_packed_int64()) add(value);
  }
  template <class Add>
  void each_float(Add add) {
    if (reader_.wire_type() != Wire::length_delimited)
      return add(expect(Wire::fixed32).get_float());
    for (const float value : reader_.get_packed_float()) add(value);
  }
  template <class Add>
  void each_double(Add add) {
    if (reader_.wire_type() != Wire::length_delimited)
      return add(expect(Wire::fixed64).get_double());
    for (const double value : reader_.get_packed_double()) add(value);
  }

 private:
  using Wire = protozero::pbf_wire_type;

  protozero::pbf_reader& expect(Wire type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    return reader_;
  }

  protozero::pbf_reader reader_;
};

template <class Parse>
auto refusing_damage(const io::Source& file, Parse parse) {
  try {
    return parse();
  } catch (const protozero::end_of_buffer_exception&) {
    file.refuse("the file is cut off or damaged: a field runs past the end of its message");
  } catch (const protozero::exception&) {
    file.refuse(
        "the file is damaged: a field has a number, type or length that ONNX does not allow");
  }
}

std::string_view domain_of(std::string_view name) { return name == "ai.onnx" ? "" : name; }

class Parser {
 public:
  explicit Parser(const io::Source& file) : file_(file) {}

  void parse(std::string_view message, ModelProto& model) {
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 2: model.producer_name = field.bytes(); break;
        case 3: model.producer_version = field.bytes(); break;
        case 7: parse(field.bytes(), model.graph ? *model.graph : model.graph.emplace()); break;
        case 8: parse(field.bytes(), model.opsets); break;
        case 14: parse(field.bytes(), model.metadata); break;
        case 25: parse(field.bytes(), add(model.functions)); break;
        default: field.skip();
      }
    }
  }

 private:
  void count_entry() {
    if (++entries_ > entry_limit) {
      file_.refuse("a model has at most {} nodes, attributes, tensors and names", entry_limit);
    }
  }

  template <class Item>
  Item& add(std::vector<Item>& items) {
    count_entry();
    return items.emplace_back();
  }

  void parse(std::string_view message, Opsets& opsets) {
    std::string_view domain;
    std::int64_t version = 0;
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: domain = domain_of(field.bytes()); break;
        case 2: version = field.integer(); break;
        default: field.skip();
      }
    }
    count_entry();
    opsets[domain] = version;
  }

  void parse(std::string_view message, TextPairs& pairs) {
    auto& [key, value] = add(pairs);
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: key = field.bytes(); break;
        case 2: value = field.bytes(); break;
        default: field.skip();
      }
    }
  }

  void parse(std::string_view message, FunctionProto& function) {
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: function.name = field.bytes(); break;
        case 4: add(function.inputs) = field.bytes(); break;
        case 5: add(function.outputs) = field.bytes(); break;
        case 7: parse(field.bytes(), add(function.nodes)); break;
        case 9: parse(field.bytes(), function.opsets); break;
        case 10: function.domain = domain_of(field.bytes()); break;
        case 11: parse(field.bytes(), add(function.defaults)); break;
        case 13: function.overload = field.bytes(); break;
        default: field.skip();
      }
    }
  }

  void parse(std::string_view message, GraphProto& graph) {
    if (++depth_ > graph_nesting_limit) {
      file_.refuse("graphs and functions nest at most {} deep", graph_nesting_limit);
    }
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: parse(field.bytes(), add(graph.nodes)); break;
        case 5: parse(field.bytes(), add(graph.initializers)); break;
        case 11: parse(field.bytes(), add(graph.inputs)); break;
        case 12: parse(field.bytes(), add(graph.outputs)); break;
        case 15: graph.has_sparse_initializers = true; [[fallthrough]];
        default: field.skip();
      }
    }
    --depth_;
  }

  void parse(std::string_view message, NodeProto& node) {
    if (++nodes_ > node_limit) file_.refuse("a model has at most {} nodes", node_limit);
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: add(node.inputs) = field.bytes(); break;
        case 2: add(node.outputs) = field.bytes(); break;
        case 3: node.name = field.bytes(); break;
        case 4: node.op_type = field.bytes(); break;
        case 5: parse(field.bytes(), add(node.attributes)); break;
        case 7: node.domain = domain_of(field.bytes()); break;
        case 8: node.overload = field.bytes(); break;
        default: field.skip();
      }
    }
  }

  void parse(std::string_view message, AttributeProto& attribute) {
    Attribute& value = *attribute.value;
    std::int64_t type = 0;
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: attribute.name = field.bytes(); break;
        case 2:
        case 7: field.each_float([&](float real) { value.reals.push_back(real); }); break;
        case 3:
        case 8: field.each_integer([&](std::int64_t n) { value.integers.push_back(n); }); break;
        case 4:
        case 9: add(value.texts) = field.bytes(); break;
        case 5: parse(field.bytes(), *(attribute.tensor = std::make_unique<TensorProto>())); break;
        case 6: parse(field.bytes(), *(attribute.graph = std::make_unique<GraphProto>())); break;
        case 20: type = field.integer(); break;
        case 21: attribute.reference = field.bytes(); break;
        default: field.skip();
      }
    }
    // Types 1 to 3 are a real, an integer and a text, and 6 to 8 are lists of them. Some writers
    // leave out a lone value that is 0 or empty.
    value.is_list = type > 5;
    const auto is_of_kind = [&](std::int64_t lone, Attribute::Kind kind, auto& values) {
      if (type == lone) values.resize(1);
      if (type == lone || type == lone + 5) value.kind = kind;
    };
    is_of_kind(1, Attribute::Kind::reals, value.reals);
    is_of_kind(2, Attribute::Kind::integers, value.integers);
    is_of_kind(3, Attribute::Kind::texts, value.texts);
  }

  void parse(std::string_view message, TensorProto& tensor) {
    tensor.message = message;
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: field.each_integer([&](std::int64_t size) { add(tensor.dims) = size; }); break;
        case 2: tensor.data_type = field.integer(); break;
        case 8: tensor.name = field.bytes(); break;
        case 9: tensor.raw_data = field.bytes(); break;
        case 13: parse(field.bytes(), tensor.external_data); break;
        case 14: tensor.is_external = field.integer() == 1; break;
        default: field.skip();
      }
    }
  }

  void parse(std::string_view message, ValueInfoProto& info) {
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: info.name = field.bytes(); break;
        case 2: parse_type(field.bytes(), info); break;
        default: field.skip();
      }
    }
  }

  void parse_type(std::string_view message, ValueInfoProto& info) {
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: parse_tensor_type(field.bytes(), info); continue;
        case 4: info.other_kind = "sequence"; break;
        case 5: info.other_kind = "map"; break;
        case 7: info.other_kind = "opaque"; break;
        case 8: info.other_kind = "sparse tensor"; break;
        case 9: info.other_kind = "optional"; break;
      }
      field.skip();
    }
  }

  void parse_tensor_type(std::string_view message, ValueInfoProto& info) {
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1: info.elem_type = field.integer(); break;
        case 2: parse(field.bytes(), info.shape.emplace()); break;
        default: field.skip();
      }
    }
  }

  void parse(std::string_view message, std::vector<Dimension>& shape) {
    for (Fields field(message); field.next();) {
      field.number() == 1 ? parse(field.bytes(), add(shape)) : field.skip();
    }
  }

  static void parse(std::string_view message, Dimension& dimension) {
    dimension = "";
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1:
          // Some exporters write -1 for a size that may change.
          if (const std::int64_t size = field.integer(); size >= 0) dimension = size;
          break;
        case 2: dimension = std::string(field.bytes()); break;
        default: field.skip();
      }
    }
  }

  const io::Source& file_;
  std::int64_t entries_ = 0;
  std::int64_t nodes_ = 0;
  int depth_ = 0;
};

}  // namespace

ModelProto parse_model(const io::Source& file, std::string_view bytes) {
  ModelProto model;
  refusing_damage(file, [&] { Parser(file).parse(bytes, model); });
  return model;
}

std::string listed_elements(const io::Source& file, const TensorProto& tensor, DType dtype) {
  std::string packed;
  // The narrow types, 16-bit floats too, are the low bytes of integers.
  const auto add = [&](auto value) {
    packed.append(reinterpret_cast<const char*>(&value), std::min(sizeof(value), itemsize(dtype)));
  };
  std::uint32_t list = 5;
  if (dtype == float32) list = 4;
  if (dtype == int64) list = 7;
  if (dtype == float64) list = 10;
  if (dtype == uint32 || dtype == uint64) list = 11;
  refusing_damage(file, [&] {
    for (Fields field(tensor.message); field.next();) {
      if (field.number() != list) {
        field.skip();
      } else if (dtype == float32) {
        field.each_float(add);
      } else if (dtype == float64) {
        field.each_double(add);
      } else {
        field.each_integer(add);
      }
    }
  });
  return packed;
}

}  // namespace treadle::detail::onnx
