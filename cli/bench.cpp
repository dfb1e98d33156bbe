// `treadle bench`. A row's ideal time is what its bytes take at the speed of a copy, or its
// arithmetic at the speed of a large matmul, whichever is longer. Both are measured first.
#include <algorithm>
#include <bit>
#include <map>

#include "devices.hpp"
#include "treadle/treadle.hpp"
#include "workloads.hpp"

namespace treadle::cli {
namespace {

/// No row starts after this long on one device.
constexpr double device_seconds = 60;
/// Sizes stop growing once a call takes this long.
constexpr double call_seconds = 0.01;
/// Calls run back to back for this long between waits, which hides a wait's latency.
constexpr double batch_seconds = 0.005;
constexpr double row_seconds = 0.25;
constexpr std::size_t most_batches = 7;

struct Measurement {
  std::string name;
  /// Of the first input.
  Shape shape{};
  DType dtype = float32;
  double seconds = 0;
  double bytes = 0;
  double flops = 0;
};

double bytes_of(const Tensor& x) { return static_cast<double>(x.size() * itemsize(x.dtype())); }

Tensor random_input(const Workload::Input& input, Device device, std::uint64_t seed) {
  const Tensor x = rand(input.shape, {.device = device, .seed = seed});
  if (input.dtype == bool_) return x < 0.5;
  return input.dtype == float32 ? x : (x * input.below).astype(input.dtype);
}

/// The median of a few batches of calls. Each result is dropped at once, as in a program's loop.
Measurement measure(const Workload& workload, Device device) {
  Workload::Tensors inputs;
  double bytes = 0;
  for (const Workload::Input& input : workload.inputs) {
    inputs.push_back(random_input(input, device, inputs.size()));
    bytes += bytes_of(inputs.back());
  }
  bytes += bytes_of(workload.call(inputs));  // which also compiles its kernels
  synchronize(device);

  const Stopwatch watch;
  std::vector<double> samples;
  for (int calls = 1;
       samples.empty() || (samples.size() < most_batches && watch.seconds() < row_seconds);) {
    const Stopwatch batch;
    for (int call = 0; call < calls; ++call) workload.call(inputs);
    synchronize(device);
    const double seconds = batch.seconds();
    if (seconds < batch_seconds && samples.empty()) {
      calls *= 2;
    } else {
      samples.push_back(seconds / calls);
    }
  }
  std::ranges::sort(samples);
  const Tensor& first = inputs.front();
  return {workload.name, first.shape(), first.dtype(), samples[(samples.size() - 1) / 2],
          bytes,         workload.flops};
}

/// Doubles the side while the device keeps up and has room.
Measurement measure_largest(const std::function<Workload(std::int64_t)>& workload_of,
                            std::int64_t largest, Device device) {
  // A row holds a few matrices at once, and its result may be as large as two.
  const std::int64_t room =
      std::min(device.memory() / 16, device.limits().max_allocation_bytes / 2);
  for (std::int64_t side = 128;; side *= 2) {
    Measurement measured = measure(workload_of(side), device);
    const auto next_bytes = static_cast<std::int64_t>(4 * side * side * sizeof(float));
    if (side >= largest || next_bytes > room || measured.seconds > call_seconds) {
      return measured;
    }
  }
}

struct Limits {
  explicit Limits(Device device) {
    const bool is_cpu = device.kind() == DeviceKind::cpu;
    copy = measure_largest(copy_workload, is_cpu ? 4096 : 8192, device);
    for (const DType dtype : {float32, float16}) {
      const auto workload_of = [dtype](std::int64_t side) { return matmul_workload(side, dtype); };
      matmul[dtype] = measure_largest(workload_of, is_cpu ? 2048 : 4096, device);
    }
  }

  Sizes sizes() const {
    // A convolution's or attention's arithmetic for one item of the batch, roughly.
    constexpr double item_flops = 2.5e8;
    const Measurement& product = matmul.at(float32);
    const double affordable = product.flops / product.seconds * 2 * call_seconds / item_flops;
    const auto fitting = static_cast<double>(copy.shape[0] * copy.shape[0] >> 20);
    const auto batch = static_cast<std::uint64_t>(std::max(std::min(affordable, fitting), 1.0));
    return {copy.shape[0], product.shape[0], static_cast<std::int64_t>(std::bit_floor(batch))};
  }

  /// The limit that holds the row back, and the share of it that the row reaches.
  std::pair<std::string, double> share_of(const Measurement& row) const {
    const double moving = row.bytes / copy.bytes * copy.seconds;
    if (row.flops > 0) {
      const Measurement& product = matmul.at(row.dtype);
      const double computing = row.flops / product.flops * product.seconds;
      if (computing > moving) return {product.name, computing / row.seconds};
    }
    return {copy.name, moving / row.seconds};
  }

  Measurement copy;
  std::map<DType, Measurement> matmul;
};

/// One device's report, which is printed as it grows unless JSON is wanted.
class DeviceReport {
 public:
  DeviceReport(Device device, bool is_text) : bar_(to_string(device)), is_text_(is_text) {
    entry_ = identity(device);
    entry_.update({{"limits", Json::array()},
                   {"rows", Json::array()},
                   {"failures", Json::object()},
                   {"not_run", 0}});
    say(heading(device));
  }

  const Json& entry() const { return entry_; }
  const ProgressBar& bar() const { return bar_; }

  void add_limit(const Measurement& limit) {
    entry_["limits"].push_back(fields(limit));
    say(columns(limit, limit.flops > 0) + "  limit");
  }

  void add_row(const Measurement& row, const Limits& limits) {
    const auto [limit, share] = limits.share_of(row);
    entry_["rows"].push_back(fields(row));
    entry_["rows"].back().update({{"limit", limit}, {"share", share}});
    say(fmt::format("{}  {:4.0f}% of {}", columns(row, limit != limits.copy.name), 100 * share,
                    limit));
  }

  void add_failure(const std::string& name, const char* message) {
    entry_["failures"][name] = message;
    say(fmt::format("  FAILED {}: {}", name, message));
  }

  void run_out_of_time(std::size_t left) {
    entry_["not_run"] = left;
    say(fmt::format("  {} rows were not run, for lack of time; --only picks some", left));
  }

 private:
  static Json fields(const Measurement& row) {
    return {{"name", row.name},
            {"shape", std::vector<std::int64_t>(row.shape.begin(), row.shape.end())},
            {"seconds", row.seconds},
            {"bytes", static_cast<std::int64_t>(row.bytes)},
            {"flops", static_cast<std::int64_t>(row.flops)}};
  }

  static std::string columns(const Measurement& row, bool is_arithmetic) {
    return fmt::format("  {:<23} {:<20} {:>9} {:9.1f} {:<7}", row.name, to_string(row.shape),
                       time_text(row.seconds),
                       (is_arithmetic ? row.flops : row.bytes) / row.seconds / 1e9,
                       is_arithmetic ? "GFLOP/s" : "GB/s");
  }

  void say(std::string_view line) const {
    bar_.wipe();
    if (is_text_) print_line(line);
  }

  ProgressBar bar_;
  bool is_text_;
  Json entry_;
};

std::vector<Workload> chosen_workloads(const Request& request, const Sizes& sizes) {
  std::vector<Workload> chosen = workloads(sizes);
  std::erase_if(chosen, [&](const Workload& each) {
    return each.name.find(request.only) == std::string::npos;
  });
  return chosen;
}

void bench_device(const Request& request, Device device, DeviceReport& report) {
  const Stopwatch watch;
  report.bar().show(0, "limits");
  const Limits limits(device);
  report.add_limit(limits.copy);
  for (const auto& [dtype, product] : limits.matmul) report.add_limit(product);

  const std::vector<Workload> chosen = chosen_workloads(request, limits.sizes());
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (watch.seconds() > device_seconds) return report.run_out_of_time(chosen.size() - i);
    report.bar().show(static_cast<double>(i) / chosen.size(), chosen[i].name);
    try {
      report.add_row(measure(chosen[i], device), limits);
    } catch (const Error& error) {
      report.add_failure(chosen[i].name, error.what());
    }
  }
}

/// The limits are rows too, and are measured whatever is asked for.
void require_some_row(const Request& request) {
  for (const Workload& limit :
       {copy_workload(1), matmul_workload(1, float32), matmul_workload(1, float16)}) {
    if (limit.name.find(request.only) != std::string::npos) return;
  }
  if (chosen_workloads(request, {1, 1, 1}).empty()) {
    throw UsageError(fmt::format("no row has \"{}\" in its name", request.only));
  }
}

}  // namespace

ExitStatus bench(const Request& request) {
  require_some_row(request);
  const Selection selection = select_devices(request.devices);
  Json entries = Json::array();
  bool any_failed = false;
  for (const Device device : selection.usable) {
    DeviceReport report(device, !request.json);
    try {
      bench_device(request, device, report);
      // The next device may be the same card, through another API.
      trim(device);
    } catch (const Error& error) {
      report.add_failure("limits", error.what());
    }
    entries.push_back(report.entry());
    any_failed |= !report.entry()["failures"].empty();
  }
  finish_report(request, selection, entries, "skipped");
  return selection.status(any_failed, false);
}

}  // namespace treadle::cli
