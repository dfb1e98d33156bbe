// Classifies a photo with a pretrained ResNet, on every device found. `make demo` runs this.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <treadle/treadle.hpp>
#include <vector>

#include "image.hpp"
#include "resnet.hpp"

namespace td = treadle;

namespace {

using Network = std::function<td::Tensor(const td::Tensor&)>;

struct Options {
  std::string image;
  std::string weights;
  std::string labels;
  std::vector<std::string> devices;
  std::string save;
};

/// The class names in a Hugging Face config.json, each without its synonyms.
std::vector<std::string> read_labels(const std::string& path) {
  const nlohmann::json names = nlohmann::json::parse(std::ifstream(path)).at("id2label");
  std::vector<std::string> labels;
  while (labels.size() < names.size()) {
    const std::string name = names.at(std::to_string(labels.size()));
    labels.push_back(name.substr(0, name.find(',')));
  }
  return labels;
}

void print_top_five(const td::Tensor& logits, const std::vector<std::string>& labels) {
  const std::vector<float> scores = td::softmax(logits, -1).to_vector<float>();
  if (scores.size() != labels.size()) throw std::runtime_error("the labels do not fit the model");
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](auto a, auto b) { return scores[a] > scores[b]; });
  order.resize(std::min<std::size_t>(order.size(), 5));
  for (const std::size_t i : order) fmt::print("  {:5.1f}%  {}\n", 100 * scores[i], labels[i]);
}

double milliseconds_for(const Network& network, const td::Tensor& input) {
  const auto start = std::chrono::steady_clock::now();
  network(input);
  td::synchronize(input.device());  // on a GPU, the call above has only queued the work
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

void print_times(const char* label, const Network& network, const td::Tensor& input) {
  const double first = milliseconds_for(network, input);
  std::vector<double> warm;
  for (double total = 0; warm.size() < 50 && total < 500; total += warm.back()) {
    warm.push_back(milliseconds_for(network, input));
  }
  std::sort(warm.begin(), warm.end());
  fmt::print("  {:8} {:8.2f} ms warm (median of {}), {:.0f} ms for the first call\n", label,
             warm[warm.size() / 2], warm.size(), first);
}

/// False if any device failed.
bool classify(Options options) {
  const std::vector<std::string> labels = read_labels(options.labels);
  const td::Tensor input = preprocess(read_image(options.image));
  if (options.devices.empty()) {
    for (const td::Device& device : td::devices()) {
      // An emulated GPU takes minutes to compile the network, and then is slower than the CPU.
      if (device.is_software()) {
        fmt::print("Leaving out {0}, which is emulated; --device {0} runs it\n", to_string(device));
      } else {
        options.devices.push_back(to_string(device));
      }
    }
  }

  fmt::print("Classifying {}\n", options.image);
  td::NamedTensors results{{"input", input}};
  bool all_ran = true;
  for (const std::string& name : options.devices) {
    try {
      const td::Device device = td::device(name);
      fmt::print("\n{}: {}{}\n", to_string(device), device.name(),
                 device.is_software() ? " (emulated on the CPU)" : "");
      std::fflush(stdout);

      const ResNet network(td::load_all(options.weights, device));
      const td::Tensor x = input.to(device);
      const auto compiled = td::compile(network);
      print_times("eager", network, x);
      print_times("compiled", compiled, x);
      const td::Tensor logits = compiled(x).to("cpu");
      print_top_five(logits, labels);
      results[to_string(device) + " compiled"] = logits;
      if (!options.save.empty()) results[to_string(device) + " eager"] = network(x).to("cpu");
    } catch (const std::exception& error) {
      fmt::print("  {} failed: {}\n", name, error.what());
      all_ran = false;
    }
  }
  if (!options.save.empty()) td::save_all(options.save, results);
  return all_ran;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  CLI::App app("Classifies a photo with a pretrained ResNet.");
  const auto add_file = [&](const char* name, std::string& path, const char* help) {
    app.add_option(name, path, help)->required()->check(CLI::ExistingFile);
  };
  add_file("image", options.image, "A JPEG or PNG");
  add_file("--weights", options.weights, "A timm ResNet's model.safetensors");
  add_file("--labels", options.labels, "A config.json with id2label");
  app.add_option("--device", options.devices, "May be repeated; by default, the CPU and each GPU")
      ->allow_extra_args(false);
  app.add_option("--save", options.save, "Write the input and each device's logits to this .npz");
  CLI11_PARSE(app, argc, argv);

  try {
    return classify(options) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "classify: {}\n", error.what());
    return 1;
  }
}
