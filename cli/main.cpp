// The `treadle` command: see docs/reference/command-line.md. Its flags and JSON keys are kept for
// good.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <iostream>

#include "commands.hpp"
#include "treadle/version.hpp"

namespace treadle::cli {
namespace {

constexpr const char* statuses =
    "Exit status: 0 success, 1 failure, 2 bad usage, 3 a named device was absent or ran nothing.";

ExitStatus parse_and_run(int argc, char** argv) {
  Request request;
  ExitStatus (*action)(const Request&) = nullptr;

  CLI::App app("Lists, checks and times the devices that Treadle can use.", "treadle");
  app.footer(statuses);
  app.set_version_flag("--version", std::string("treadle ") + version(),
                       "Print the version and exit");
  app.require_subcommand(0, 1);
  const auto add_json = [&](CLI::App* command) {
    command->add_flag("--json", request.json, "Print one JSON object in place of text");
  };
  const auto add_command = [&](CLI::App* parent, const char* name, decltype(action) chosen,
                               const char* description) {
    CLI::App* command = parent->add_subcommand(name, description);
    command->preparse_callback([&action, chosen](std::size_t) { action = chosen; });
    add_json(command);
    return command;
  };
  const auto add_selection = [&](CLI::App* command, const char* only_description) {
    command->add_option("device", request.devices,
                        "cpu, cuda, opencl:1, auto and so on; by default every usable one");
    command->add_option("--only", request.only, only_description);
    return command;
  };

  add_json(&app);
  add_command(&app, "devices", list_devices, "List the devices, and why any other is unusable");
  add_selection(add_command(&app, "check", check, "Compare each operation with a reference"),
                "Only the cases whose names hold this text")
      ->add_flag("--all", request.all, "Run every case, however long that takes");
  add_selection(
      add_command(&app, "bench", bench, "Time each operation against the device's limits"),
      "Only the rows whose names hold this text");
  CLI::App* cache = add_command(&app, "cache", show_cache, "Show or clear the kernel cache");
  cache->require_subcommand(0, 1);
  add_command(cache, "show", show_cache, "Print its folder and size (the default)");
  add_command(cache, "clear", clear_cache, "Delete the files that Treadle wrote there");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return ExitStatus::success;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (action != nullptr) return action(request);
  std::cerr << app.help();
  return ExitStatus::usage;
}

ExitStatus run_and_report(int argc, char** argv) {
  try {
    const ExitStatus status = parse_and_run(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    std::cerr << "treadle: cannot write the output\n";
  } catch (const UsageError& error) {
    std::cerr << "treadle: " << error.what() << "\nRun with --help for the usage.\n";
    return ExitStatus::usage;
  } catch (const std::exception& error) {
    std::cerr << "treadle: " << error.what() << "\n";
  }
  return ExitStatus::failure;
}

}  // namespace
}  // namespace treadle::cli

int main(int argc, char** argv) {
  return static_cast<int>(treadle::cli::run_and_report(argc, argv));
}
