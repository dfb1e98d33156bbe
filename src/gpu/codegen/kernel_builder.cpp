#include "gpu/codegen/kernel_builder.hpp"

#include <bit>
#include <limits>

#include "core/fail.hpp"
#include "gpu/codegen/renaming.hpp"
#include "gpu/codegen/spelling.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile common_file{"common", common_kernel};

std::uint64_t bits_of(Scalar value, DType dtype) {
  switch (computed_as(dtype)) {
    case ComputeType::float32: return std::bit_cast<std::uint32_t>(value.as<float>());
    case ComputeType::float64: return std::bit_cast<std::uint64_t>(value.as<double>());
    case ComputeType::int32:
    case ComputeType::uint32: return value.as<std::uint32_t>();
    case ComputeType::int64:
    case ComputeType::uint64: return value.as<std::uint64_t>();
    case ComputeType::bool_: return value.as<bool>() ? 1 : 0;
  }
  unhandled();
}

}  // namespace

std::string Name::text() const {
  std::string spelled = stem;
  for (const std::int64_t number : {first, second}) {
    if (number >= 0) spelled += fmt::format("_{}", number);
  }
  return spelled;
}

KernelBuilder::KernelBuilder(const KernelFile& file, const Grid& grid, bool writes_source)
    : file_(file), is_wide_(grid.is_wide) {
  key_.reserve(512);
  arguments_.reserve(24);  // more would leave the allocator's fast path
  key_ = file.name;
  mark(grid.resident_groups);
  if (writes_source) {
    source_ = KernelSource{
        fmt::format("treadle_{}", file.name), {grid.group_size, 1, 1}, grid.resident_groups};
    common_ = fmt::format("#define Index {0}\n#define to_index to_{0}\n#define to_count to_{1}\n",
                          is_wide_ ? "i64" : "int", is_wide_ ? "u64" : "uint");
    need("helpers");
  }
  define("GROUP_SIZE", grid.group_size);
  index("first_group", 0);
}

void KernelBuilder::include(const KernelFile& file, std::optional<int> tag) {
  key_ += file.name;
  if (source_) included_.push_back({file, tag});
}

void KernelBuilder::need(std::string_view section) {
  if (std::find(needed_.begin(), needed_.end(), section) != needed_.end()) return;
  needed_.push_back(section);
  common_ += expand_section(common_file, section, std::array{IncludedFile{common_file, {}}});
}

void KernelBuilder::write_definition(const Name& name, std::int64_t value) {
  source_->helpers += fmt::format("#define {} {}\n", name.text(), value);
}

void KernelBuilder::define_value_type(DType dtype) {
  const DType type = compute_type(dtype);
  mark(static_cast<std::int64_t>(dtype));
  text([&] {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    // The maximum of no values is stored too, and int32's lowest would wrap to 0 in an int8.
    const bool is_narrow_integer = is_integer(dtype) && dtype != type;
    const double lowest =
        is_narrow_integer ? static_cast<double>(info_of(dtype).lowest()) : -infinity;
    return fmt::format(
        "#define Value {0}\n#define to_value to_{0}\n#define Value4 {1}\n"
        "#define make_value4 make_{1}\n#define ZERO {2}\n#define LOWEST {3}\n#define HIGHEST {4}\n"
        "#define IS_NAN(x) {5}\n",
        value_type_name(type), stored_type_name(type, true), literal(0, type),
        literal(lowest, type), literal(infinity, type), is_float(type) ? "is_nan(x)" : "false");
  });
}

void KernelBuilder::scalar(Name name, Scalar value, DType dtype) {
  const DType type = dtype == bool_ ? int32 : dtype;
  key_ += static_cast<char>(type);
  arguments_.push_back({.value = bits_of(value, dtype)});
  if (!source_) return;
  source_->parameters.push_back({Parameter::Kind::scalar, value_type_name(type),
                                 static_cast<int>(itemsize(type)), name.text()});
}

void KernelBuilder::buffer(Name name, const Tensor& tensor, Parameter::Kind kind, bool as_vectors) {
  const TensorImpl& impl = tensor.impl();
  key_ += static_cast<char>(impl.dtype);
  key_ += static_cast<char>(static_cast<int>(kind) * 2 + (as_vectors ? 1 : 0));
  const std::int64_t bytes = item_bytes(impl.dtype);
  const Extent extent = extent_of(impl.shape, impl.strides);
  if (buffers_ != nullptr) buffers_->push_back({arguments_.size(), tensor, kind});
  arguments_.push_back({impl.storage->memory(),
                        static_cast<std::uint64_t>(impl.offset * bytes),
                        {extent.first * bytes, extent.last * bytes}});
  if (!source_) return;
  source_->parameters.push_back({kind, stored_type_name(impl.dtype, as_vectors),
                                 static_cast<int>(bytes) * (as_vectors ? 4 : 1), name.text()});
}

void KernelBuilder::buffer_of_words(Name name, const Tensor& tensor) {
  key_ += 'w';
  buffer(name, tensor, Parameter::Kind::input, true);
  if (!source_) return;
  source_->parameters.back().type = "int4";
  source_->parameters.back().bytes = 16;
}

void KernelBuilder::tensor_map(Name name, const Tensor& tensor, const TensorMap& map) {
  key_ += 'm';
  buffer(name, tensor, Parameter::Kind::input);
  arguments_.back().map = std::make_shared<TensorMap>(map);
  if (source_) source_->parameters.back().type = "TensorMap";
}

void KernelBuilder::add_included_helpers(const KernelFile& file) {
  included_.push_back({file, {}});
  for (const IncludedFile& included : included_) {
    source_->helpers += expand_section(included.file, "helpers", included_);
  }
}

void KernelBuilder::add_part(const KernelFile& file, std::int64_t end,
                             const std::function<void(KernelBuilder&)>& describe) {
  const int part = parts_++;
  key_ += file.name;
  index({"part_end", part}, end);
  if (!source_) return describe(*this);

  const std::size_t first_parameter = source_->parameters.size();
  const std::string earlier = std::exchange(
      source_->helpers, fmt::format("#define GROUP (LAUNCH_GROUP - {})\n",
                                    part > 0 ? Name("part_end", part - 1).text() : "0"));
  describe(*this);
  add_included_helpers(file);
  const std::string body = expand_section(file, "body", included_);
  if (std::string shared = expand_section(file, "shared", included_); !shared.empty())
    source_->shared = std::move(shared);
  included_.clear();

  const std::string suffix = fmt::format("_of_{}", part);
  Words own;
  collect_macros(source_->helpers + body, own);
  collect_functions(source_->helpers, own);
  for (Parameter& parameter : std::span(source_->parameters).subspan(first_parameter)) {
    own.insert(parameter.name);
    parameter.name += suffix;
  }
  source_->helpers = earlier + with_suffix(source_->helpers, own, suffix);
  source_->body += fmt::format("{}if (LAUNCH_GROUP < part_end_{}) {{\n{}\n}}",
                               part > 0 ? " else " : "", part, with_suffix(body, own, suffix));
}

KernelSource KernelBuilder::finish_source() {
  add_included_helpers(file_);
  source_->helpers.insert(0, common_);
  source_->shared += expand_section(file_, "shared", included_);
  source_->body += expand_section(file_, "body", included_);
  return std::move(*source_);
}

}  // namespace treadle::detail::gpu
