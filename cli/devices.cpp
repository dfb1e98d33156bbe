#include "devices.hpp"

#include <algorithm>

#include "cases/case_list.hpp"

namespace treadle::cli {
namespace {

/// The API of "cuda" or "cuda:1". This tells a mistyped name from a device that is absent.
DeviceKind kind_named(std::string_view text) {
  const std::string_view api = text.substr(0, text.find(':'));
  const std::string_view index = api == text ? "0" : text.substr(api.size() + 1);
  if (!index.empty() && index.find_first_not_of("0123456789") == std::string_view::npos) {
    using enum DeviceKind;
    for (const DeviceKind kind : {cpu, cuda, opencl, vulkan, metal}) {
      if (api == to_string(kind)) return kind;
    }
  }
  throw UsageError(fmt::format(
      "a device is auto, cpu, cuda, opencl, vulkan or metal, with an optional index as in "
      "\"cuda:1\", got \"{}\"",
      text));
}

Json describe(Device device) {
  Json types = Json::array();
  for (const DType dtype : cases::all_types) {
    if (device.supports(dtype)) types.push_back(to_string(dtype));
  }
  const DeviceLimits& limits = device.limits();
  Json entry = identity(device);
  entry["uuid"] = device.uuid();
  entry["memory"] = device.memory();
  entry["types"] = types;
  entry["limits"] = {{"max_allocation_bytes", limits.max_allocation_bytes},
                     {"max_group_size", limits.max_group_size},
                     {"max_group_count", limits.max_group_count},
                     {"shared_bytes", limits.shared_bytes},
                     {"subgroup_size", limits.subgroup_size}};
  return entry;
}

std::string summary(Device device, bool is_auto) {
  std::string line =
      fmt::format("{:<9} {}, {}", to_string(device), device.name(), size_text(device.memory()));
  if (device.is_software()) line += ", software";
  for (const DType dtype : cases::all_types) {
    if (!device.supports(dtype)) line += ", no " + to_string(dtype);
  }
  return is_auto ? line + " (auto)" : line;
}

}  // namespace

ExitStatus Selection::status(bool any_failed, bool any_ran_nothing) const {
  if (any_failed) return ExitStatus::failure;
  return is_named && (any_ran_nothing || !unusable.empty()) ? ExitStatus::skipped
                                                            : ExitStatus::success;
}

Selection select_devices(const std::vector<std::string>& names) {
  if (names.empty()) return {devices(), unusable_devices()};
  Selection selection{{}, {}, true};
  for (const std::string& name : names) {
    const DeviceKind kind = name == "auto" ? DeviceKind::cpu : kind_named(name);
    try {
      const Device named = device(name);
      if (std::ranges::count(selection.usable, named) == 0) selection.usable.push_back(named);
    } catch (const DeviceError& error) {
      std::string_view reason = error.what();
      if (constexpr std::string_view call = "device: "; reason.starts_with(call)) {
        reason.remove_prefix(call.size());
      }
      selection.unusable.push_back({kind, "", std::string(reason)});
    }
  }
  return selection;
}

std::string heading(Device device) {
  return fmt::format("{} ({}{})", device, device.name(), device.is_software() ? ", software" : "");
}

Json identity(Device device) {
  return {{"device", to_string(device)},
          {"name", device.name()},
          {"is_software", device.is_software()}};
}

void finish_report(const Request& request, const Selection& selection, const Json& entries,
                   std::string_view verdict) {
  Json unusable = Json::array();
  for (const auto& [kind, name, reason] : selection.unusable) {
    unusable.push_back({{"kind", to_string(kind)}, {"name", name}, {"reason", reason}});
    if (request.json) continue;
    print_line(fmt::format("{:<9} {}: {}{}{}", to_string(kind), verdict, name,
                           name.empty() ? "" : ": ", reason));
  }
  if (request.json) print_json({{"devices", entries}, {"unusable", unusable}});
}

ExitStatus list_devices(const Request& request) {
  const Selection selection = select_devices({});
  const Device best = device("auto");
  Json entries = Json::array();
  for (const Device each : selection.usable) {
    entries.push_back(describe(each));
    entries.back()["is_auto"] = each == best;
    if (!request.json) print_line(summary(each, each == best));
  }
  finish_report(request, selection, entries, "unusable");
  return ExitStatus::success;
}

}  // namespace treadle::cli
