// A line that lies along memory is scanned by one task, or if it is a long sum, in spans of a fixed
// length that start from the totals of those before. Lines that lie across memory advance together.
// Floats accumulate in double.
#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/operands.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace {

constexpr std::int64_t scan_span = 32 << 10;
constexpr std::int64_t scan_columns = 256;

/// The input and the output both have the type T, and may be the same elements.
template <class T, bool multiplies>
class Scanner {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  static constexpr Total neutral = multiplies ? Total{1} : -Total{0};
  static Total join(Total a, Total b) { return multiplies ? a * b : a + b; }

 public:
  Scanner(const Call& call, std::size_t axis)
      : plan_(plan_lines(call, axis)),
        length_(call.out.shape()[axis]),
        source_(data_of<T>(call.inputs[0])),
        target_(data_of<T>(call.out)) {}

  void run() const {
    const bool is_across = plan_.lines.sizes.back() >= 4 &&
                           std::abs(plan_.lines.strides[1].back()) < std::abs(plan_.steps[1]);
    if (is_across) return for_bundles(scan_columns, &Scanner::scan_across);
    // In another order, a product could overflow where the running one does not.
    if (length_ > scan_span && !multiplies) return scan_spans();
    for_bundles(ceil_div(scan_span, length_), &Scanner::scan_along);
  }

 private:
  using Bundle = void (Scanner::*)(const T* from, T* to, std::int64_t lines) const;

  /// Gives each task up to `size` neighbouring lines.
  void for_bundles(std::int64_t size, Bundle scan) const {
    const std::int64_t neighbours = plan_.lines.sizes.back();
    const std::int64_t each = ceil_div(neighbours, size);
    const std::int64_t bundles = plan_.lines.count() / neighbours * each;
    const std::int64_t together = ceil_div(scan_span, length_ * std::min(size, neighbours));
    parallel_for(ceil_div(bundles, together), [&](std::int64_t task) {
      for (std::int64_t i = task * together; i < std::min(bundles, (task + 1) * together); ++i) {
        const std::int64_t line = i % each * size;
        const PerSlot at = offsets_at(plan_.lines, i / each * neighbours + line);
        (this->*scan)(source_ + at[0], target_ + at[1], std::min(size, neighbours - line));
      }
    });
  }

  void scan_across(const T* from, T* to, std::int64_t lines) const {
    const std::int64_t from_step = plan_.lines.strides[0].back();
    const std::int64_t to_step = plan_.lines.strides[1].back();
    std::array<Total, scan_columns> totals;
    std::fill_n(totals.begin(), lines, neutral);
    for (std::int64_t row = 0; row < length_; ++row, from += plan_.steps[0], to += plan_.steps[1]) {
      for (std::int64_t i = 0; i < lines; ++i) {
        totals[i] = join(totals[i], from[i * from_step]);
        to[i * to_step] = static_cast<T>(totals[i]);
      }
    }
  }

  void scan_along(const T* from, T* to, std::int64_t lines) const {
    for (std::int64_t line = 0; line < lines; ++line) {
      scan_line(from + line * plan_.lines.strides[0].back(),
                to + line * plan_.lines.strides[1].back(), length_, neutral);
    }
  }

  void scan_line(const T* from, T* to, std::int64_t length, Total total) const {
    const std::int64_t from_step = plan_.steps[0];
    const std::int64_t to_step = plan_.steps[1];
    for (std::int64_t i = 0; i < length; ++i) {
      total = join(total, from[i * from_step]);
      to[i * to_step] = static_cast<T>(total);
    }
  }

  Total span_total(const T* from) const {
    const std::int64_t step = plan_.steps[0];
    std::array<Total, 8> sums;
    sums.fill(neutral);
    for (std::int64_t i = 0; i < scan_span; i += 8) {
      for (std::int64_t lane = 0; lane < 8; ++lane) sums[lane] += from[(i + lane) * step];
    }
    return std::accumulate(sums.begin(), sums.end(), neutral);
  }

  void scan_spans() const {
    const std::int64_t spans = ceil_div(length_, scan_span);
    const std::int64_t tasks = plan_.lines.count() * spans;
    const Scratch scratch(tasks * std::int64_t{sizeof(Total)});
    auto* const before = scratch.as<Total>();
    const auto start_of = [&](std::int64_t task, std::size_t slot) {
      return offsets_at(plan_.lines, task / spans)[slot] +
             task % spans * scan_span * plan_.steps[slot];
    };
    parallel_for(tasks, [&](std::int64_t task) {
      before[task] = task % spans == 0 ? neutral : span_total(source_ + start_of(task - 1, 0));
    });
    for (Total* line = before; line != before + tasks; line += spans) {
      std::partial_sum(line, line + spans, line);
    }
    parallel_for(tasks, [&](std::int64_t task) {
      scan_line(source_ + start_of(task, 0), target_ + start_of(task, 1),
                std::min(scan_span, length_ - task % spans * scan_span), before[task]);
    });
  }

  const LineLoops plan_;
  std::int64_t length_;
  const T* source_;
  T* target_;
};

template <class T>
void scan_as(const Call& call, const Scan& scan) {
  switch (scan.kind) {
    case Scan::Kind::sum: return Scanner<T, false>(call, scan.axis).run();
    case Scan::Kind::product: return Scanner<T, true>(call, scan.axis).run();
  }
}

}  // namespace

void run(const Call& call, const Scan& scan) {
  const DType dtype = compute_type(call.out.dtype());
  Call wide = call;
  if (call.out.dtype() != dtype) {
    wide.out = allocate_scratch(call.out.shape(), dtype, call.out.device());
  }
  if (call.inputs[0].dtype() != dtype) {
    run(copy_call(call.name, call.inputs[0], wide.out), Map{});
    wide.inputs[0] = wide.out;
  }
  if (is_float(dtype)) {
    dtype == float64 ? scan_as<double>(wide, scan) : scan_as<float>(wide, scan);
  } else {
    item_bytes(dtype) == 8 ? scan_as<std::uint64_t>(wide, scan)
                           : scan_as<std::uint32_t>(wide, scan);
  }
  if (call.out.dtype() != dtype) run(copy_call(call.name, wide.out, call.out), Map{});
}

}  // namespace treadle::detail::cpu
