#include "graph/replay/footprint.hpp"

namespace treadle::detail {
namespace {

/// Equal for tensors whose byte ranges can be compared.
std::uintptr_t space_of(const Storage& storage) {
  const DeviceState& device = storage.device();
  if (storage.memory().address == 0)
    return reinterpret_cast<std::uintptr_t>(storage.memory().handle);
  const bool has_own = !device.is_cpu() && !device.info().has_unified_addresses;
  return has_own ? reinterpret_cast<std::uintptr_t>(&device) : 0;
}

}  // namespace

Footprint::Span::Span(const Tensor& tensor, bool is_written) : is_written(is_written) {
  const Extent bytes = byte_range(tensor);
  first = {space_of(storage_of(tensor)), bytes.first};
  last = {first.first, bytes.last};
}

Footprint::Footprint(const Trace& trace) {
  StorageSet written;
  for (const RecordedStep& step : trace.steps) {
    const Tensor& out = step.out();
    const bool is_first = written.insert(&storage_of(out)).second;
    if (storage_of(out).is_symbolic()) continue;
    captured_written_.emplace_back(out, true);
    if (is_first) written_storages_.push_back(out.impl().storage);
  }
  for (const Tensor& argument : trace.graph.arguments) {
    writes_argument_.push_back(written.contains(&storage_of(argument)));
    writes_any_argument_ = writes_any_argument_ || writes_argument_.back();
  }
  // The graph knows how views of one storage relate, but not that two storages share memory.
  std::unordered_map<const Storage*, Spans> by_storage;
  for (const Tensor& tensor : trace.captured) {
    captured_.emplace_back(tensor, written.contains(&storage_of(tensor)));
    by_storage[&storage_of(tensor)].push_back(captured_.back());
  }
  Spans all;
  for (const auto& [storage, spans] : by_storage) {
    for (const Span& span : merged(spans)) all.push_back(span);
  }
  captures_overlap_ = written_one_meets_another(std::move(all));
  captured_ = merged(std::move(captured_));
  captured_written_ = merged(std::move(captured_written_));
}

bool Footprint::has_overlap(std::span<const Tensor> arguments) const {
  if (captures_overlap_ || (!writes_any_argument_ && captured_written_.empty())) {
    return captures_overlap_;
  }
  Spans spans;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].size() == 0) continue;
    const Span span(arguments[i], writes_argument_[i]);
    if (meets(span, span.is_written ? captured_ : captured_written_)) return true;
    if (writes_any_argument_) spans.push_back(span);
  }
  return written_one_meets_another(std::move(spans));
}

Footprint::Spans Footprint::merged(Spans spans) {
  std::ranges::sort(spans, {}, &Span::first);
  Spans joined;
  for (const Span& span : spans) {
    if (joined.empty() || joined.back().last < span.first) joined.push_back(span);
    joined.back().last = std::max(joined.back().last, span.last);
  }
  return joined;
}

bool Footprint::meets(const Span& span, const Spans& merged) {
  const auto next = std::ranges::upper_bound(merged, span.first, {}, &Span::last);
  return next != merged.end() && next->first < span.last;
}

bool Footprint::written_one_meets_another(Spans spans) {
  std::ranges::sort(spans, {}, &Span::first);
  decltype(Span::last) end_of_any{};
  decltype(Span::last) end_of_written{};
  for (const Span& span : spans) {
    if (span.first < (span.is_written ? end_of_any : end_of_written)) return true;
    end_of_any = std::max(end_of_any, span.last);
    if (span.is_written) end_of_written = std::max(end_of_written, span.last);
  }
  return false;
}

}  // namespace treadle::detail
