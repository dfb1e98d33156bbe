// A stable radix sort of entries in memory, from the lowest byte of their keys to the highest.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "core/shapes.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {

/// Up to this length, insertion beats the upkeep of the counts.
inline constexpr std::int64_t longest_insertion = 48;
/// What one task of a long sort takes.
inline constexpr std::int64_t sort_span = 64 << 10;

template <class Entry, class OrderOf>
void insertion_sort(Entry* entries, std::int64_t length, OrderOf order_of) {
  for (std::int64_t next = 1; next < length; ++next) {
    const Entry entry = entries[next];
    std::int64_t place = next;
    for (; place > 0 && order_of(entry) < order_of(entries[place - 1]); --place) {
      entries[place] = entries[place - 1];
    }
    entries[place] = entry;
  }
}

/// For each value of a byte: first how many entries have it, then where the next of them goes.
using ByteCounts = std::array<std::int64_t, 256>;

/// Turns the counts of each span into its places. False if the entries all have the same byte.
inline bool find_places(std::span<ByteCounts> spans, std::int64_t length) {
  std::int64_t place = 0;
  for (std::size_t byte = 0; byte < 256; ++byte) {
    const std::int64_t first = place;
    for (ByteCounts& counts : spans) place += std::exchange(counts[byte], place);
    if (place - first == length) return false;
  }
  return true;
}

/// Sorts by the low `bytes` of `order_of(entry)`. The result is in `entries` or in `spare`, and it
/// gives that one.
template <class Entry, class OrderOf>
Entry* radix_sort(Entry* entries, Entry* spare, std::int64_t length, std::int64_t bytes,
                  OrderOf order_of) {
  if (length <= longest_insertion) {
    insertion_sort(entries, length, order_of);
    return entries;
  }
  const std::int64_t spans =
      std::min(ceil_div(length, sort_span), 4 * std::int64_t{thread_count()});
  const std::int64_t span_size = ceil_div(length, spans);
  const Scratch scratch(spans * std::int64_t{sizeof(ByteCounts)});
  auto* const counts = scratch.as<ByteCounts>();
  const auto entries_of = [&](std::int64_t span) {
    return std::span<const Entry>(entries + span * span_size,
                                  entries + std::min(length, (span + 1) * span_size));
  };
  for (int shift = 0; shift < 8 * bytes; shift += 8) {
    const auto byte_of = [=](const Entry& entry) { return order_of(entry) >> shift & 255U; };
    parallel_for(spans, [&, byte_of](std::int64_t span) {
      ByteCounts own{};
      for (const Entry entry : entries_of(span)) ++own[byte_of(entry)];
      counts[span] = own;
    });
    if (!find_places({counts, counts + spans}, length)) continue;
    parallel_for(spans, [&](std::int64_t span) {
      // Local copies, which the stores cannot be taken to change.
      const auto own_byte_of = byte_of;
      ByteCounts places = counts[span];
      Entry* const to = spare;
      for (const Entry entry : entries_of(span)) to[places[own_byte_of(entry)]++] = entry;
    });
    std::swap(entries, spare);
  }
  return entries;
}

}  // namespace treadle::detail::cpu
