// Which devices a subcommand works on, and how every report names them.
#pragma once

#include <string>
#include <vector>

#include "commands.hpp"
#include "output.hpp"
#include "treadle/device.hpp"

namespace treadle::cli {

struct Selection {
  std::vector<Device> usable;
  std::vector<UnusableDevice> unusable;
  /// Whether the user named them. Only then does one that is unusable change the exit status.
  bool is_named = false;

  ExitStatus status(bool any_failed, bool any_ran_nothing) const;
};

/// With names, it loads no other driver.
Selection select_devices(const std::vector<std::string>& names);

/// "cuda:0 (NVIDIA H200)"
std::string heading(Device device);
/// The fields that open a device's entry.
Json identity(Device device);

/// Prints `entries`, one for each usable device, and the unusable ones. As text, it prints only the
/// unusable ones, after `verdict`.
void finish_report(const Request& request, const Selection& selection, const Json& entries,
                   std::string_view verdict);

}  // namespace treadle::cli
