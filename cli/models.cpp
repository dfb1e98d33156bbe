// `treadle inspect`, `treadle run`, and `treadle bench` on a model.
#include <algorithm>

#include "devices.hpp"
#include "model_inputs.hpp"
#include "platform/files.hpp"
#include "treadle/detail/model_reports.hpp"
#include "treadle/running.hpp"

namespace treadle::cli {
namespace {

/// A shape is traced on its third call, and recorded on its fourth.
constexpr int warm_up_calls = 4;
constexpr double model_seconds = 1;
constexpr std::size_t fewest_timed_calls = 3;

/// Prints a line for each, unless JSON is wanted, and gives their JSON.
Json list_tensors(const Request& request, std::string_view role,
                  const std::vector<TensorInfo>& infos) {
  Json list = Json::array();
  for (const TensorInfo& info : infos) {
    list.push_back(json_of(info));
    if (!request.json) print_line(fmt::format("{:<12} {}", role, to_string(info)));
  }
  return list;
}

std::vector<TensorInfo> infos_of(const NamedTensors& tensors) {
  std::vector<TensorInfo> infos;
  for (const auto& [name, x] : tensors) infos.push_back(info_of(name, x));
  return infos;
}

double seconds_for_call(const Model& model, const NamedTensors& inputs) {
  const Stopwatch watch;
  model(inputs);
  synchronize(model.device());
  return watch.seconds();
}

double median_seconds(const Model& model, const NamedTensors& inputs) {
  for (int call = 0; call < warm_up_calls; ++call) seconds_for_call(model, inputs);
  std::vector<double> samples;
  for (const Stopwatch watch;
       samples.size() < fewest_timed_calls || watch.seconds() < model_seconds;) {
    samples.push_back(seconds_for_call(model, inputs));
  }
  std::ranges::sort(samples);
  return samples[(samples.size() - 1) / 2];
}

Json list_layers(const Request& request, const Model& model, const NamedTensors& inputs) {
  Json list = Json::array();
  for (const auto& [name, op, shape, seconds] : detail::time_layers(model, inputs)) {
    list.push_back({{"name", name},
                    {"op", op},
                    {"shape", std::vector<std::int64_t>(shape.begin(), shape.end())},
                    {"seconds", seconds}});
    if (request.json) continue;
    print_line(fmt::format("    {:>9}  {:<22} {:<22} {}", time_text(seconds), op, to_string(shape),
                           in_quotes(name)));
  }
  return list;
}

void time_model(const Request& request, Device device, Json& entry) {
  const auto report = [&](const char* key, const char* label, double seconds) {
    entry[key] = seconds;
    if (!request.json) print_line(fmt::format("  {:<10} {:>9}", label, time_text(seconds)));
  };
  const Stopwatch watch;
  const Model model = load_model(detail::path_of(request.model), device);
  synchronize(device);
  const double load_seconds = watch.seconds();
  NamedTensors inputs = read_inputs(request, model);
  const std::size_t given = inputs.size();
  make_up_inputs(request, model, inputs);
  entry["inputs"] = list_tensors(request, "  input", infos_of(inputs));
  report("load_seconds", "load", load_seconds);
  synchronize(device);
  try {
    report("first_call_seconds", "first call", seconds_for_call(model, inputs));
  } catch (const Error& error) {
    if (inputs.size() == given) throw;
    throw Error(error.what() + std::string("; some inputs were made up, so try --size or --input"));
  }
  report("seconds", "each call", median_seconds(model, inputs));
  if (request.layers) entry["layers"] = list_layers(request, model, inputs);
}

}  // namespace

ExitStatus inspect(const Request& request) {
  const detail::ModelSummary summary = detail::inspect_model(detail::path_of(request.model));
  const auto say = [&](std::string_view role, const std::string& text) {
    if (!request.json) print_line(fmt::format("{:<12} {}", role, text));
  };
  say("producer", in_quotes(summary.producer));
  for (const auto& [domain, version] : summary.opsets) {
    say("opset", fmt::format("{} {}", in_quotes(domain), version));
  }
  say("weights", size_text(summary.weight_bytes));
  const Json inputs = list_tensors(request, "input", summary.inputs);
  const Json outputs = list_tensors(request, "output", summary.outputs);
  for (const auto& [key, value] : summary.metadata)
    say("metadata", in_quotes(key) + " " + in_quotes(value));
  for (const auto& [name, count] : summary.operators) {
    say("operator", fmt::format("{:>5} {}", count, name));
  }
  for (const std::string& what : summary.unsupported) say("UNSUPPORTED", what);
  if (request.json) {
    print_json({{"producer", summary.producer},
                {"opsets", summary.opsets},
                {"weight_bytes", summary.weight_bytes},
                {"inputs", inputs},
                {"outputs", outputs},
                {"metadata", std::map<std::string, std::string>(summary.metadata)},
                {"operators", summary.operators},
                {"unsupported", summary.unsupported}});
  }
  return summary.unsupported.empty() ? ExitStatus::success : ExitStatus::failure;
}

ExitStatus run_model(const Request& request) {
  const Selection selection =
      select_devices(request.devices.empty() ? std::vector<std::string>{"auto"} : request.devices);
  if (selection.usable.empty()) {
    finish_report(request, selection, Json::array(), "skipped");
    return ExitStatus::skipped;
  }
  const Device device = selection.usable.front();
  const Model model = load_model(detail::path_of(request.model), device);
  const NamedTensors outputs = model(read_inputs(request, model));
  synchronize(device);
  if (!request.output.empty()) save_all(detail::path_of(request.output), outputs);
  if (!request.json) print_line(heading(device));
  Json entry = identity(device);
  entry["outputs"] = list_tensors(request, "  output", infos_of(outputs));
  finish_report(request, selection, Json::array({entry}), "skipped");
  return ExitStatus::success;
}

ExitStatus bench_model(const Request& request) {
  // A bad file is reported once, and not for each device.
  detail::inspect_model(detail::path_of(request.model));
  const Selection selection = select_devices(request.devices);
  Json entries = Json::array();
  bool any_failed = false;
  for (const Device device : selection.usable) {
    if (!request.json) print_line(heading(device));
    Json entry = identity(device);
    try {
      time_model(request, device, entry);
      trim(device);
    } catch (const Error& error) {
      entry["failure"] = error.what();
      if (!request.json) print_line(fmt::format("  FAILED: {}", error.what()));
      any_failed = true;
    }
    entries.push_back(entry);
  }
  finish_report(request, selection, entries, "skipped");
  return selection.status(any_failed, false);
}

}  // namespace treadle::cli
