// Each line becomes entries with unsigned keys, which a radix sort orders. When only the first few
// are wanted, a pass that keeps a falling threshold drops nearly all the others first.
#include <vector>

#include "core/sort_keys.hpp"
#include "cpu/operands.hpp"
#include "cpu/primitives.hpp"
#include "cpu/sort/radix_sort.hpp"

namespace treadle::detail::cpu {
namespace {

constexpr std::int64_t key_block = 256;
constexpr std::int64_t selection_span = 32 << 10;

/// Calls `visit` with a zero of the unsigned type that has this many bytes, at most those of Key.
template <class Key, class Visit>
void with_stored_type(std::int64_t bytes, Visit visit) {
  if (bytes == 1) return visit(std::uint8_t{});
  if (bytes == 2) return visit(std::uint16_t{});
  if (bytes == 4) return visit(std::uint32_t{});
  visit(Key{});
}

template <class Key>
struct Positioned {
  Key key;
  Key position;
};

template <class Key>
class Sorter {
 public:
  Sorter(const Call& call, const Sort& sort)
      : call_(call),
        plan_(plan_lines(call, call.out.shape().size() - 1)),
        keys_(call.inputs[0].dtype(), sort.descending),
        bytes_(item_bytes(call.inputs[0].dtype())),
        length_(call.inputs[0].shape().back()),
        wanted_(call.out.shape().back()),
        gives_positions_(sort.gives_positions) {}

  void run() const {
    const std::int64_t lines = plan_.lines.count();
    const bool selects = length_ > longest_insertion && wanted_ <= length_ / 16;
    // A few long lines keep the threads busier if each is shared out.
    const bool shares_lines = lines < thread_count() && length_ > lines * sort_span;
    const std::int64_t together = shares_lines ? lines : ceil_div(4096, length_);
    parallel_for(ceil_div(lines, together), [&](std::int64_t task) {
      for (std::int64_t i = task * together; i < std::min(lines, (task + 1) * together); ++i) {
        const PerSlot line = offsets_at(plan_.lines, i);
        if (selects) {
          select(line);
        } else {
          gives_positions_ ? sort_positions(line) : sort_values(line);
        }
      }
    });
  }

 private:
  /// Calls `take(position, key)` for each position in [first, last) of the line.
  template <class Take>
  void read_keys(const PerSlot& line, std::int64_t first, std::int64_t last, Take take) const {
    with_stored_type<Key>(bytes_, [&, keys = keys_, step = plan_.steps[0]](auto zero) {
      const auto* from = data_of<decltype(zero)>(call_.inputs[0]) + line[0];
      for (std::int64_t i = first; i < last; ++i) take(i, keys.key_of(from[i * step]));
    });
  }

  template <class Body>
  static void for_spans(std::int64_t length, std::int64_t span, Body body) {
    parallel_for(ceil_div(length, span), [&](std::int64_t task) {
      body(task * span, std::min(length, (task + 1) * span));
    });
  }

  void write_values(const PerSlot& line, const Key* sorted) const {
    for_spans(wanted_, sort_span, [&](std::int64_t first, std::int64_t last) {
      with_stored_type<Key>(bytes_, [&, keys = keys_, step = plan_.steps[1]](auto zero) {
        auto* to = data_of<decltype(zero)>(call_.out) + line[1];
        for (std::int64_t i = first; i < last; ++i) to[i * step] = keys.bits_of(sorted[i]);
      });
    });
  }

  void write_positions(const PerSlot& line, const Positioned<Key>* sorted) const {
    for_spans(wanted_, sort_span, [&](std::int64_t first, std::int64_t last) {
      std::int64_t* to = data_of<std::int64_t>(call_.out) + line[1];
      const std::int64_t step = plan_.steps[1];
      for (std::int64_t i = first; i < last; ++i) to[i * step] = sorted[i].position;
    });
  }

  void sort_values(const PerSlot& line) const {
    const Scratch scratch(2 * length_ * std::int64_t{sizeof(Key)});
    Key* const entries = scratch.as<Key>();
    for_spans(length_, sort_span, [&](std::int64_t first, std::int64_t last) {
      read_keys(line, first, last, [=](std::int64_t i, Key key) { entries[i] = key; });
    });
    write_values(line, radix_sort(entries, entries + length_, length_, bytes_,
                                  [keys = keys_](Key key) { return keys.order_of(key); }));
  }

  const Positioned<Key>* sorted(Positioned<Key>* entries, Positioned<Key>* spare,
                                std::int64_t length) const {
    return radix_sort(entries, spare, length, bytes_,
                      [](const Positioned<Key>& entry) { return entry.key; });
  }

  void sort_positions(const PerSlot& line) const {
    const Scratch scratch(2 * length_ * std::int64_t{sizeof(Positioned<Key>)});
    auto* const entries = scratch.as<Positioned<Key>>();
    for_spans(length_, sort_span, [&](std::int64_t first, std::int64_t last) {
      read_keys(line, first, last, [entries, keys = keys_](std::int64_t i, Key key) {
        entries[i] = {keys.order_of(key), static_cast<Key>(i)};
      });
    });
    write_positions(line, sorted(entries, entries + length_, length_));
  }

  /// Drops all but the first `wanted_` in order, and gives the last one's key. Those that stay keep
  /// their order, which the sort after it relies on.
  Key keep_best(std::vector<Positioned<Key>>& entries) const {
    std::vector<Key> keys(entries.size());
    std::ranges::transform(entries, keys.begin(), &Positioned<Key>::key);
    const auto last = keys.begin() + wanted_ - 1;
    std::nth_element(keys.begin(), last, keys.end());
    std::int64_t ties = std::count(keys.begin(), last + 1, *last);
    std::size_t kept = 0;
    for (const Positioned<Key> entry : entries) {
      if (entry.key < *last || (entry.key == *last && ties-- > 0)) entries[kept++] = entry;
    }
    entries.resize(kept);
    return *last;
  }

  /// Entries of [first, last) among which are its first `wanted_` in order.
  std::vector<Positioned<Key>> candidates(const PerSlot& line, std::int64_t first,
                                          std::int64_t last) const {
    std::vector<Positioned<Key>> found;
    std::optional<Key> threshold;
    for (std::int64_t start = first; start < last; start += key_block) {
      const std::int64_t end = std::min(last, start + key_block);
      std::array<Key, key_block> block;
      read_keys(line, start, end, [&, keys = keys_](std::int64_t i, Key key) {
        block[i - start] = keys.order_of(key);
      });
      for (std::int64_t i = start; i < end; ++i) {
        const Key key = block[i - start];
        if (!threshold || key < *threshold) found.push_back({key, static_cast<Key>(i)});
      }
      if (std::ssize(found) >= 2 * wanted_) threshold = keep_best(found);
    }
    return found;
  }

  void select(const PerSlot& line) const {
    const std::int64_t span =
        std::max({selection_span, 16 * wanted_, ceil_div(length_, thread_count())});
    std::vector<std::vector<Positioned<Key>>> found(ceil_div(length_, span));
    for_spans(length_, span, [&](std::int64_t first, std::int64_t last) {
      found[first / span] = candidates(line, first, last);
    });
    std::vector<Positioned<Key>>& all = found[0];
    for (std::size_t i = 1; i < found.size(); ++i) {
      all.insert(all.end(), found[i].begin(), found[i].end());
    }
    keep_best(all);
    all.resize(2 * wanted_);
    const Positioned<Key>* best = sorted(all.data(), all.data() + wanted_, wanted_);
    if (gives_positions_) return write_positions(line, best);
    std::vector<Key> keys(wanted_);
    for (std::int64_t i = 0; i < wanted_; ++i) {
      const auto position = static_cast<std::int64_t>(best[i].position);
      read_keys(line, position, position + 1, [&](std::int64_t, Key key) { keys[i] = key; });
    }
    write_values(line, keys.data());
  }

  const Call& call_;
  const LineLoops plan_;
  const SortKeys<Key> keys_;
  std::int64_t bytes_;
  std::int64_t length_;
  std::int64_t wanted_;
  bool gives_positions_;
};

}  // namespace

void run(const Call& call, const Sort& sort) {
  const Tensor& input = call.inputs[0];
  if (item_bytes(input.dtype()) == 8 || input.shape().back() > UINT32_MAX) {
    return Sorter<std::uint64_t>(call, sort).run();
  }
  Sorter<std::uint32_t>(call, sort).run();
}

}  // namespace treadle::detail::cpu
