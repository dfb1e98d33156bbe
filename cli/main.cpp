// The `treadle` command: see docs/reference/command-line.md. Its flags and JSON keys are kept for
// good.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <iostream>

#include "commands.hpp"
#include "output.hpp"
#include "treadle/version.hpp"

namespace treadle::cli {
namespace {

constexpr const char* statuses =
    "Exit status: 0 success, 1 failure, 2 bad usage, 3 a named device was absent or ran nothing.";

/// A device's name has no dot or slash, so a first word that has one is a model.
ExitStatus bench_either(const Request& given) {
  if (given.devices.empty() || given.devices[0].find_first_of("./") == std::string::npos) {
    if (given.layers || !given.inputs.empty() || !given.sizes.empty()) {
      throw UsageError(
          "--input, --size and --layers need a model, as in: treadle bench MODEL.onnx");
    }
    return bench(given);
  }
  if (!given.only.empty()) throw UsageError("--only is for the operations, and not for a model");
  Request request = given;
  request.model = given.devices[0];
  request.devices.erase(request.devices.begin());
  return bench_model(request);
}

ExitStatus parse_and_run(int argc, char** argv) {
  Request request;
  ExitStatus (*action)(const Request&) = nullptr;

  CLI::App app("Lists, checks and times the devices that Treadle can use, and runs ONNX models.",
               "treadle");
  app.footer(statuses);
  // A path may start with a slash on Windows too.
  app.allow_windows_style_options(false);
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
  const auto add_inputs = [&](CLI::App* command) {
    command->add_option("--input", request.inputs, "NAME=FILE.npy, or a file of named tensors")
        ->allow_extra_args(false);
    return command;
  };
  CLI::App* timing = add_inputs(add_selection(
      add_command(&app, "bench", bench_either,
                  "Time each operation against the device's limits, or time MODEL.onnx"),
      "Only the rows whose names hold this text"));
  timing->add_option("--size", request.sizes, "SYMBOL=COUNT, for a model's inputs; by default 1")
      ->allow_extra_args(false);
  timing->add_flag("--layers", request.layers, "Time each of a model's layers too");
  add_command(&app, "inspect", inspect, "Describe an ONNX model, and what in it is unsupported")
      ->add_option("model", request.model, "An .onnx file")
      ->required();
  CLI::App* run = add_inputs(add_command(&app, "run", run_model, "Run an ONNX model once"));
  run->add_option("model", request.model, "An .onnx file")->required();
  run->add_option("--output", request.output, "An .npz or .safetensors file for the outputs");
  run->add_option("--device", request.devices, "By default auto")
      ->expected(1)
      ->allow_extra_args(false);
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
    print_error("cannot write the output");
  } catch (const UsageError& error) {
    print_error(error.what() + std::string("\nRun with --help for the usage."));
    return ExitStatus::usage;
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return ExitStatus::failure;
}

}  // namespace
}  // namespace treadle::cli

int main(int argc, char** argv) {
  return static_cast<int>(treadle::cli::run_and_report(argc, argv));
}
