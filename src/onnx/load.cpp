// From a file to a Model.
#include <fmt/format.h>

#include <new>

#include "core/tensor_impl.hpp"
#include "onnx/file/model_file.hpp"
#include "onnx/file/types.hpp"
#include "onnx/resolve.hpp"
#include "onnx/weight_layouts.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/model_reports.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle {
namespace detail::onnx {
namespace {

/// A constant with no more elements may take part in shape arithmetic.
constexpr std::int64_t most_host_elements = 64;

Metadata metadata_of(const ModelProto& model) {
  Metadata metadata;
  for (const auto& [key, value] : model.metadata) metadata[std::string(key)] = value;
  return metadata;
}

/// Those of a type that the library has.
std::vector<const TensorProto*> stored_weights(const Resolved& resolved) {
  std::vector<const TensorProto*> weights;
  for (const auto& [id, source] : resolved.constants) {
    const auto* const* stored = std::get_if<const TensorProto*>(&source);
    if (stored != nullptr && find_dtype((*stored)->data_type)) weights.push_back(*stored);
  }
  return weights;
}

std::int64_t weight_bytes(const ModelFile& file, const Resolved& resolved) {
  std::int64_t total = 0;
  for (const TensorProto* tensor : stored_weights(resolved))
    total += std::min(file.describe(*tensor).bytes(), INT64_MAX - total);
  return total;
}

Tensor tensor_of(const Attribute& numbers) {
  const Tensor list = numbers.kind == Attribute::Kind::integers
                          ? tensor(numbers.integers, {int64, "cpu"})
                          : tensor(numbers.reals, {float32, "cpu"});
  return numbers.is_list ? list : list(0);
}

/// One at a time, so that the host never holds a GPU's weights all at once.
void read_constants(ModelFile& file, const Resolved& resolved, const std::vector<bool>& is_read,
                    Program& program) {
  program.constants.resize(resolved.value_count);
  read_rearranged_weights(file, resolved, program);
  for (const auto& [id, source] : resolved.constants) {
    if (!is_read[id] || program.is_constant(id)) continue;
    const auto* const* stored = std::get_if<const TensorProto*>(&source);
    const Tensor values =
        stored != nullptr ? file.read(**stored) : tensor_of(*std::get<const Attribute*>(source));
    if (values.size() <= most_host_elements) {
      program.constants[id].on_host = values;
    } else {
      program.constants[id].on_device = values.to(program.device);
    }
  }
}

/// Gives each constant a copy wherever a node reads it, so that no call has to make one.
void copy_constants_to_readers(Program& program) {
  for_each_node(program.graph, [&](const Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == no_value || !program.is_constant(node.inputs[i])) continue;
      Value& value = program.constants[node.inputs[i]];
      const Use use = node.op->input(i).use;
      if (use == Use::host && !value.on_host.defined()) value.on_host = value.on_device.to("cpu");
      if (use == Use::elements && !node.is_on_host && !value.on_device.defined() &&
          program.device.supports(value.on_host.dtype())) {
        value.on_device = value.on_host.to(program.device);
      }
    }
  });
  for (const Value& value : program.constants) {
    if (value.on_device.defined()) {
      program.constant_storages.insert(value.on_device.impl().storage.get());
    }
  }
}

Program load_program(ModelFile& file, Device device) {
  Resolved resolved = resolve(file.source(), file.model());
  if (!resolved.unsupported.empty()) {
    file.source().refuse("it uses what Treadle does not support: {}",
                         fmt::join(resolved.unsupported, ", "));
  }
  io::require_room(file.source(), weight_bytes(file, resolved), device);
  const std::size_t value_count = resolved.value_count;
  Program program{device, std::move(resolved.graph), resolved.inputs, metadata_of(file.model())};
  bypass_identities(program.graph, value_count);
  read_constants(file, resolved, remove_dead_nodes(program.graph, value_count), program);
  place_nodes(program);
  join_size_lists(program);
  recognise_patterns(program);
  merge_repeats(program);
  remove_dead_nodes(program.graph, value_count);
  prepare_integer_products(program);
  remove_dead_nodes(program.graph, program.constants.size());
  pack_small_weights(file.source(), program);
  form_chains(program);
  copy_constants_to_readers(program);
  schedule(program);
  return program;
}

template <class Read>
auto with_model_file(std::string_view op, const std::filesystem::path& path, Read read) {
  turn_eager("loads a file");
  try {
    ModelFile file(op, path);
    return read(file);
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("{}: there is not enough memory to read it", io::file_label(op, path));
  }
}

}  // namespace
}  // namespace detail::onnx

Model load_model(const std::filesystem::path& path, std::optional<Device> device) {
  using namespace detail::onnx;
  const Device destination = device ? *device : default_device();
  return with_model_file("load_model", path, [&](ModelFile& file) {
    return Model(std::make_shared<const Program>(load_program(file, destination)));
  });
}

detail::ModelSummary detail::inspect_model(const std::filesystem::path& path) {
  using namespace onnx;
  return with_model_file("inspect", path, [](ModelFile& file) {
    const ModelProto& model = file.model();
    const Resolved resolved = resolve(file.source(), model);
    for (const TensorProto* tensor : stored_weights(resolved)) file.check_external(*tensor);
    std::map<std::string, std::int64_t> opsets;
    for (const auto& [domain, version] : model.opsets) {
      opsets[domain.empty() ? "ai.onnx" : std::string(domain)] = version;
    }
    return ModelSummary{
        fmt::format("{}{}{}", model.producer_name, model.producer_version.empty() ? "" : " ",
                    model.producer_version),
        opsets,
        resolved.inputs,
        resolved.graph.output_infos,
        metadata_of(model),
        resolved.operator_counts,
        weight_bytes(file, resolved),
        {resolved.unsupported.begin(), resolved.unsupported.end()}};
  });
}

}  // namespace treadle
