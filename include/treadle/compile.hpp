// Fuses and replays whole functions. See docs/compile.md.
#pragma once

#include <any>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle {
namespace detail {

/// What a function gave: its tensors, and a note on how they were arranged.
struct Returned {
  std::vector<Tensor> tensors;
  std::any arrangement{};
};

/// One call of a compiled function, with its tensors laid flat.
struct Invocation {
  std::vector<Tensor> arguments;
  /// Stands for the other arguments: calls that differ here are traced apart.
  std::string settings;
  std::function<Returned(const std::vector<Tensor>&)> function;
};

/// The traces of one function.
class TREADLE_API Traces {
 public:
  Traces();
  Returned call(const Invocation& invocation) const;
  std::string plan(const Invocation& invocation) const;
  void profile(const Invocation& invocation, const std::filesystem::path& path) const;

 private:
  class Cache;
  std::shared_ptr<Cache> cache_;
};

template <class Result>
std::vector<Tensor> flattened(const Result& result) {
  if constexpr (std::is_same_v<Result, Tensor>) {
    return {result};
  } else if constexpr (std::is_same_v<Result, std::vector<Tensor>>) {
    return result;
  } else {
    return std::apply([](const auto&... each) { return std::vector<Tensor>{each...}; }, result);
  }
}

template <class Result>
Result arranged(std::vector<Tensor> tensors) {  // NOLINT(performance-unnecessary-value-param)
  if constexpr (std::is_same_v<Result, Tensor>) {
    return tensors.front();
  } else if constexpr (std::is_same_v<Result, std::vector<Tensor>>) {
    return tensors;
  } else if constexpr (!std::is_void_v<Result>) {
    Result result;
    auto next = tensors.begin();
    std::apply([&](auto&... each) { ((each = *next++), ...); }, result);
    return result;
  }
}

}  // namespace detail

/// What `compile` gives. Copies share their traces.
template <class Function>
class Compiled {
 public:
  explicit Compiled(Function function) : function_(std::move(function)) {}

  template <std::same_as<Tensor>... Tensors>
  auto operator()(const Tensors&... arguments) const {
    return detail::arranged<Result<Tensors...>>(traces_.call(invocation(arguments...)).tensors);
  }

  /// What a call with such arguments runs, as text. It runs none of it.
  template <std::same_as<Tensor>... Tensors>
  std::string plan(const Tensors&... arguments) const {
    return traces_.plan(invocation(arguments...));
  }

  /// Makes one call, and saves the time of each kernel as a Chrome trace.
  template <std::same_as<Tensor>... Tensors>
  void profile(const std::filesystem::path& path, const Tensors&... arguments) const {
    traces_.profile(invocation(arguments...), path);
  }

 private:
  template <class... Tensors>
  using Result = std::decay_t<std::invoke_result_t<const Function&, Tensors&...>>;

  template <class... Tensors>
  detail::Invocation invocation(const Tensors&... arguments) const {
    return {{arguments...}, {}, [this](const std::vector<Tensor>& traced) -> detail::Returned {
              auto each = detail::arranged<std::tuple<Tensors...>>(traced);
              if constexpr (std::is_void_v<Result<Tensors...>>) {
                std::apply(function_, each);
                return {};
              } else {
                return {detail::flattened(std::apply(function_, each))};
              }
            }};
  }

  Function function_;
  detail::Traces traces_;
};

/// `function` takes tensors, and returns nothing, a tensor, or a vector, array, pair or tuple of
/// them. It runs once for each new layout of its arguments; later calls replay what it did.
template <class Function>
Compiled<Function> compile(Function function) {
  return Compiled<Function>(std::move(function));
}

}  // namespace treadle
