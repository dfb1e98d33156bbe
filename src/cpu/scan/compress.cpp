// Counts what each span of the mask selects, and then each span writes from its own place.
#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/operands.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace {

constexpr std::int64_t compress_span = 64 << 10;
constexpr std::int64_t compress_block = 1024;

/// `value_at(position)` gives what is kept for a position of the mask.
template <class T, class ValueAt>
void compress_as(const Call& call, ValueAt value_at) {
  const auto* const mask = data_of<std::uint8_t>(call.inputs[0]);
  const std::int64_t mask_step = call.inputs[0].strides()[0];
  const std::int64_t length = call.inputs[0].size();
  const std::int64_t spans = ceil_div(length, compress_span);
  const Scratch scratch((spans + 1) * std::int64_t{sizeof(std::int64_t)});
  auto* const starts = scratch.as<std::int64_t>();
  starts[0] = 0;
  parallel_for(spans, [=](std::int64_t span) {
    const std::int64_t end = std::min(length, (span + 1) * compress_span);
    std::uint32_t count = 0;
    for (std::int64_t i = span * compress_span; i < end; ++i) {
      count += mask[i * mask_step] != 0 ? 1 : 0;
    }
    starts[span + 1] = count;
  });
  std::partial_sum(starts, starts + spans + 1, starts);

  T* const out = data_of<T>(call.out);
  const std::int64_t out_step = call.out.strides()[0];
  const std::int64_t room = call.out.size();
  parallel_for(spans, [=](std::int64_t span) {
    const std::int64_t last_place = std::min(starts[span + 1], room);
    std::int64_t place = starts[span];
    for (std::int64_t first = span * compress_span; place < last_place; first += compress_block) {
      // Writing every value, and moving on only past a selected one, needs no branch.
      std::array<T, compress_block> kept;
      std::int64_t count = 0;
      for (std::int64_t i = first; i < std::min(length, first + compress_block); ++i) {
        kept[count] = value_at(i);
        count += mask[i * mask_step] != 0 ? 1 : 0;
      }
      count = std::min(count, last_place - place);
      for (std::int64_t i = 0; i < count; ++i) out[(place + i) * out_step] = kept[i];
      place += count;
      if (first + compress_block >= length) break;
    }
  });
  for (std::int64_t place = starts[spans]; place < room; ++place) out[place * out_step] = 0;
}

template <class T>
void compress_values(const Call& call) {
  const T* const values = data_of<T>(call.inputs[1]);
  const std::int64_t step = call.inputs[1].strides()[0];
  compress_as<T>(call, [=](std::int64_t position) { return values[position * step]; });
}

}  // namespace

void run(const Call& call, const Compress& compress) {
  if (!compress.has_values) {
    return compress_as<std::int64_t>(call, [](std::int64_t position) { return position; });
  }
  switch (item_bytes(call.out.dtype())) {
    case 1: return compress_values<std::uint8_t>(call);
    case 2: return compress_values<std::uint16_t>(call);
    case 4: return compress_values<std::uint32_t>(call);
    case 8: return compress_values<std::uint64_t>(call);
  }
  unhandled();
}

}  // namespace treadle::detail::cpu
