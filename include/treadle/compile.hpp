// Fuses and replays whole functions. See docs/guide/compile.md.
#pragma once

#include <any>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle {
namespace detail {

/// What a function gave: its tensors, and a note that comes back with each replay of that trace.
struct Returned {
  std::vector<Tensor> tensors;
  std::any note{};
};

/// The language that a call comes from, which alone can watch the function's own state.
class TREADLE_API Caller {
 public:
  virtual ~Caller() = default;
  static Caller& without_state();

  /// A variable that the trace with this note read, and that has changed since. Empty if none has.
  virtual std::string changed_state(const std::any& /*note*/) { return {}; }
  /// Whether something that it read is gone for good.
  virtual bool is_obsolete(const std::any& /*note*/) { return false; }
  /// Drops the tensors that only unreachable objects hold.
  virtual void collect_garbage() {}
  /// What follows may take long, or wait for another thread.
  virtual void prepare_to_wait() {}
  /// The call is no plain replay, since the function does what `reason` says.
  virtual void report_miss(const std::string& /*reason*/) {}
};

/// One call of a compiled function, with its tensors laid flat.
struct Invocation {
  std::vector<Tensor> arguments;
  /// Stands for the other arguments: calls that differ here are traced apart.
  std::string settings;
  /// It runs at most once a call, and only to be traced.
  std::function<Returned(const std::vector<Tensor>&)> function;
  Caller* caller = &Caller::without_state();
};

/// The traces of one function.
class TREADLE_API Traces {
 public:
  Traces();
  /// Nothing if the caller is to run the function itself.
  std::optional<Returned> call(const Invocation& given) const;
  std::string plan(const Invocation& invocation) const;
  void profile(const Invocation& given, const std::filesystem::path& path) const;

 private:
  class Shared;
  std::shared_ptr<Shared> shared_;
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

template <class T>
concept CompiledArgument = OneOf<T, Tensor, std::vector<Tensor>>;

inline void add_argument(Invocation& invocation, const Tensor& tensor) {
  invocation.arguments.push_back(tensor);
}

inline void add_argument(Invocation& invocation, const std::vector<Tensor>& tensors) {
  std::vector<Tensor>& flat = invocation.arguments;
  invocation.settings += std::to_string(flat.size()) + "+" + std::to_string(tensors.size()) + " ";
  flat.insert(flat.end(), tensors.begin(), tensors.end());
}

/// The argument that starts at `next` in a flat list. `next` moves past it.
inline Tensor next_argument(const Tensor*& next, const Tensor& /*like*/) { return *next++; }

inline std::vector<Tensor> next_argument(const Tensor*& next, const std::vector<Tensor>& like) {
  next += like.size();
  return {next - like.size(), next};
}

}  // namespace detail

/// What `compile` gives. Copies share their traces.
template <class Function>
class Compiled {
 public:
  explicit Compiled(Function function) : function_(std::move(function)) {}

  template <detail::CompiledArgument... Arguments>
  auto operator()(const Arguments&... arguments) const {
    const detail::Invocation flat = invocation(arguments...);
    std::optional<detail::Returned> returned = traces_.call(flat);
    if (!returned) returned = flat.function(flat.arguments);
    return detail::arranged<Result<Arguments...>>(std::move(returned->tensors));
  }

  /// `f({a, b})`, for a function that takes one vector.
  template <std::same_as<Tensor> Item>
  auto operator()(std::initializer_list<Item> tensors) const {
    return (*this)(std::vector<Item>(tensors));
  }

  /// What a call with such arguments runs, as text. It runs none of it.
  template <detail::CompiledArgument... Arguments>
  std::string plan(const Arguments&... arguments) const {
    return traces_.plan(invocation(arguments...));
  }

  /// Makes one call, and saves the time of each kernel as a Chrome trace.
  template <detail::CompiledArgument... Arguments>
  void profile(const std::filesystem::path& path, const Arguments&... arguments) const {
    traces_.profile(invocation(arguments...), path);
  }

 private:
  // A vector is const, since a replay could not repeat a change to its length or its handles.
  template <class Argument>
  using Given = std::conditional_t<std::same_as<Argument, Tensor>, Tensor, const Argument>;
  template <class... Arguments>
  using Result = std::decay_t<std::invoke_result_t<const Function&, Given<Arguments>&...>>;

  /// It refers to `arguments`, and must not outlive them.
  template <class... Arguments>
  detail::Invocation invocation(const Arguments&... arguments) const {
    detail::Invocation flat;
    flat.arguments.reserve(sizeof...(Arguments));
    (detail::add_argument(flat, arguments), ...);
    flat.function = [this, &arguments...](const std::vector<Tensor>& traced) {
      [[maybe_unused]] const Tensor* next = traced.data();
      std::tuple<Given<Arguments>...> each{detail::next_argument(next, arguments)...};
      if constexpr (std::is_void_v<Result<Arguments...>>) {
        std::apply(function_, each);
        return detail::Returned{};
      } else {
        return detail::Returned{detail::flattened(std::apply(function_, each))};
      }
    };
    return flat;
  }

  Function function_;
  detail::Traces traces_;
};

/// `function` takes tensors and vectors of them. It returns nothing, a tensor, or a vector, array,
/// pair or tuple of them. It runs once for each new layout of its arguments; later calls replay it.
/// Its captures are not watched: a number, or which tensor a name refers to, is fixed at tracing.
template <class Function>
Compiled<Function> compile(Function function) {
  return Compiled<Function>(std::move(function));
}

}  // namespace treadle
