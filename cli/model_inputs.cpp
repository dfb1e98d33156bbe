#include "model_inputs.hpp"

#include <charconv>
#include <map>
#include <set>

#include "platform/files.hpp"
#include "treadle/creation.hpp"

namespace treadle::cli {
namespace {

/// Both a name and a path may hold '=', so the longest name of an input wins.
std::size_t end_of_name(const std::string& argument, const Model& model) {
  std::size_t end = 0;
  for (const TensorInfo& info : model.inputs()) {
    if (argument.starts_with(info.name + '=')) end = std::max(end, info.name.size());
  }
  if (end > 0) return end;
  std::error_code absent;
  return std::filesystem::exists(detail::path_of(argument), absent) ? std::string::npos
                                                                    : argument.find('=');
}

std::map<std::string, std::int64_t> symbol_sizes(const Request& request, const Model& model) {
  std::set<std::string> symbols;
  for (const TensorInfo& info : model.inputs()) {
    for (const Dimension& size : info.shape.value_or(std::vector<Dimension>())) {
      if (const auto* symbol = std::get_if<std::string>(&size)) symbols.insert(*symbol);
    }
  }
  std::map<std::string, std::int64_t> sizes;
  for (const std::string& argument : request.sizes) {
    const std::size_t equals = argument.rfind('=');
    const std::string symbol = argument.substr(0, equals);
    const char* const end = argument.data() + argument.size();
    const auto [stop, error] = std::from_chars(argument.data() + (equals + 1), end, sizes[symbol]);
    if (equals == std::string::npos || error != std::errc() || stop != end || sizes[symbol] < 0) {
      throw UsageError("--size takes SYMBOL=COUNT, got " + in_quotes(argument));
    }
    if (!symbols.contains(symbol)) {
      std::string known;
      for (const std::string& each : symbols) {
        if (!each.empty()) known += (known.empty() ? "; there is " : ", ") + in_quotes(each);
      }
      throw UsageError("no input has a size called " + in_quotes(symbol) + known);
    }
  }
  return sizes;
}

}  // namespace

NamedTensors read_inputs(const Request& request, const Model& model) {
  NamedTensors inputs;
  for (const std::string& argument : request.inputs) {
    const std::size_t end = end_of_name(argument, model);
    if (end == std::string::npos && argument.ends_with(".npy")) {
      throw UsageError("a .npy file has no name in it, so write --input NAME=" + argument);
    }
    const auto path =
        detail::path_of(end == std::string::npos ? argument : argument.substr(end + 1));
    const NamedTensors read =
        end == std::string::npos
            ? load_all(path, model.device())
            : NamedTensors{{argument.substr(0, end), load(path, model.device())}};
    for (const auto& entry : read) {
      if (!inputs.insert(entry).second) {
        throw UsageError("the input " + in_quotes(entry.first) + " is given twice");
      }
    }
  }
  return inputs;
}

void make_up_inputs(const Request& request, const Model& model, NamedTensors& inputs) {
  const std::map<std::string, std::int64_t> sizes = symbol_sizes(request, model);
  for (const TensorInfo& info : model.inputs()) {
    if (inputs.contains(info.name)) continue;
    if (!info.dtype || !info.shape) {
      throw UsageError("the file gives no type or shape for " + to_string(info) + "; use --input");
    }
    Shape shape;
    for (const Dimension& size : *info.shape) {
      const auto* symbol = std::get_if<std::string>(&size);
      shape.push_back(symbol == nullptr         ? std::get<std::int64_t>(size)
                      : sizes.contains(*symbol) ? sizes.at(*symbol)
                                                : 1);
    }
    inputs[info.name] =
        detail::is_float(*info.dtype)
            ? rand(shape, {.dtype = info.dtype, .device = model.device(), .seed = inputs.size()})
            : ones(shape, {info.dtype, model.device()});
  }
}

TensorInfo info_of(const std::string& name, const Tensor& x) {
  return {name, x.dtype(), std::vector<Dimension>(x.shape().begin(), x.shape().end())};
}

Json json_of(const TensorInfo& info) {
  Json shape = info.shape ? Json::array() : Json();
  for (const Dimension& size : info.shape.value_or(std::vector<Dimension>())) {
    const auto* symbol = std::get_if<std::string>(&size);
    shape.push_back(symbol == nullptr ? Json(std::get<std::int64_t>(size))
                    : symbol->empty() ? Json()
                                      : Json(*symbol));
  }
  return {{"name", info.name},
          {"dtype", info.dtype ? Json(to_string(*info.dtype)) : Json()},
          {"shape", shape}};
}

}  // namespace treadle::cli
