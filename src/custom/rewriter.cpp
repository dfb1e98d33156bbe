#include "custom/rewriter.hpp"

#include "core/fail.hpp"
#include "gpu/codegen/tokens.hpp"

namespace treadle::detail::custom {
namespace {

using gpu::is_word;
using Tokens = std::vector<std::string_view>;
using Words = std::set<std::string_view>;

constexpr std::string_view control_words =
    " if else for while do return break continue switch case default const true false defined"
    " UNROLL SHARED ";
constexpr std::string_view type_words =
    " void bool int uint i64 u64 float double uint2 int4 i64x4 float4 double4 ";
/// Each driver's prelude has these.
constexpr std::string_view driver_words =
    " make_uint2 make_int4 make_i64x4 make_float4 make_double4 to_int to_uint to_i64 to_u64"
    " to_float to_double float_bits float_from_bits double_from_bits mul_hi half_bits"
    " half_from_bits sqrt rsqrt exp expm1 log log1p sin cos erf tanh pow fabs fma is_nan floor ceil"
    " trunc min max local_id local_size barrier atomic_add ";
/// These come from user.kernel, or from PortableSource.
constexpr std::string_view own_words =
    " abs clamp fmin fmax rint tan INFINITY NAN GROUP_SIZE group_id group_count global_id ";

bool lists(std::string_view words, std::string_view word) {
  return words.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

std::int64_t line_at(const Tokens& tokens, std::size_t position) {
  const auto before = std::span(tokens).first(position);
  return 1 + std::count_if(before.begin(), before.end(),
                           [](auto token) { return token.ends_with('\n'); });
}

/// Comments become blanks, and lines keep their numbers. The last token is always a line's end.
Tokens tokens_of(std::string_view kernel, std::string_view part, std::string_view text) {
  Tokens tokens;
  const auto refuse = [&](std::string_view problem) {
    fail<CompileError>("{}: {}:{}: {}", kernel, part, line_at(tokens, tokens.size()), problem);
  };
  while (!text.empty()) {
    const std::string_view token = gpu::take_token(text);
    if (token == "\r" || token.starts_with("//")) continue;
    if (token.starts_with("/*")) {
      if (token.size() < 4 || !token.ends_with("*/")) refuse("this comment has no end");
      tokens.emplace_back(" ");
      tokens.insert(tokens.end(), std::count(token.begin(), token.end(), '\n'), "\\\n");
    } else if (token == "\n" && !tokens.empty() && tokens.back() == "\\") {
      tokens.back() = "\\\n";
    } else if (const auto code = static_cast<unsigned char>(token[0]);
               (code < ' ' || code > '~') && !is_blank(token)) {
      refuse(fmt::format("only comments may hold the byte {:#04x}", code));
    } else {
      tokens.push_back(token);
    }
  }
  tokens.insert(tokens.end(), 2, "\n");
  return tokens;
}

/// Rewrites the parts of one kernel in turn.
class Rewriter {
 public:
  Rewriter(std::string_view kernel, const Signature& signature,
           std::initializer_list<const Tokens*> parts)
      : kernel_(kernel), signature_(signature) {
    for (const Parameter& parameter : signature) {
      variables_.insert(parameter.name);
      used.insert(parameter.type->name);
    }
    for (const Tokens* part : parts) note_declarations(*part);
    uses_double = std::any_of(used.begin(), used.end(), [](std::string_view word) {
      return lists(" double double4 make_double4 to_double double_from_bits ", word);
    });
  }

  std::string code(const Tokens& tokens) {
    tokens_ = &tokens;
    return range(0, tokens.size());
  }

  /// Declarations need not start with SHARED, and `type name[]` is the array that a launch sizes.
  std::string shared(const Tokens& tokens) {
    tokens_ = &tokens;
    std::string text;
    for (std::size_t first = 0, last = 0; first < tokens.size(); first = last) {
      last = first + 1;
      if (tokens[first] == "#") {
        while (tokens[last] != "\n") ++last;
      }
      if (!is_word(tokens[first])) {
        text += range(first, last);
      } else if (tokens[first] != "SHARED") {
        while (last < tokens.size() - 1 && tokens[last] != ";" && tokens[last] != "#") ++last;
        text += shared_declaration(first, last) + (tokens[last] == ";" ? "" : ";\n");
      }
    }
    return text;
  }

  /// Pointers would work on some APIs only.
  void check_buffers_are_indexed(const Tokens& body) {
    tokens_ = &body;
    for (const Parameter& parameter : signature_) {
      for (std::size_t i = 0; i < body.size() && parameter.role != Role::number; ++i) {
        if (body[i] != parameter.name || before(i) == "." || lists(" [ ( ", at(next(i)))) continue;
        fail<CompileError>("{0}: body:{1}: the buffer {2} can only be used as {2}[index]", kernel_,
                           line_at(body, i), parameter.name);
      }
    }
  }

  Words used;
  bool uses_double = false;
  int launch_shared_item = 0;
  int temporaries = 0;

 private:
  std::string_view at(std::size_t position) const {
    return position < tokens_->size() ? (*tokens_)[position] : ";";
  }
  std::size_t next(std::size_t position) const {
    while (is_blank(at(++position))) {
    }
    return position;
  }
  std::string_view before(std::size_t position) const {
    while (is_blank(at(--position))) {
    }
    return at(position);
  }

  /// A kernel may take a built-in's name for a variable, function or macro of its own.
  void note_declarations(const Tokens& tokens) {
    tokens_ = &tokens;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (!is_word(tokens[i])) continue;
      used.insert(tokens[i]);
      if (before(i) == "define") {
        functions_.insert(tokens[i]);
      } else if (lists(type_words, before(i))) {
        (at(next(i)) == "(" ? functions_ : variables_).insert(tokens[i]);
      }
    }
  }

  std::string spell(std::size_t position) const {
    std::string word(at(position));
    const bool is_member = before(position) == "." && lists(" x y z w ", word);
    if (is_keyword(word) || is_member || (before(position) == "#" && is_directive(position))) {
      return word;
    }
    const bool is_declared =
        functions_.contains(word) || (variables_.contains(word) && at(next(position)) != "(");
    if (!is_declared && lists(driver_words, word)) return word;
    return (!is_declared && lists(own_words, word) ? word_prefix : name_prefix) + word;
  }

  /// Whether only `#` comes before it on its line.
  bool is_directive(std::size_t position) const {
    int marks = 0;
    while (position > 0 && at(--position) != "\n") marks += is_blank(at(position)) ? 0 : 1;
    return marks == 1;
  }

  bool is_in_directive(std::size_t position) const {
    while (position > 0 && at(position - 1) != "\n") --position;
    return at(next(position - 1)) == "#";
  }

  /// Where the expression that starts at `first` ends.
  std::size_t end_of_expression(std::size_t first) const {
    const bool ends_with_line = is_in_directive(first);
    std::size_t last = first;
    for (int depth = 0; at(last) != ";" && !(ends_with_line && at(last) == "\n"); ++last) {
      depth += lists(" ( [ ", at(last)) ? 1 : lists(" ) ] } ", at(last)) ? -1 : 0;
      if (depth < 0 || (depth == 0 && at(last) == ",")) break;
    }
    return last;
  }

  /// The type of a buffer that is indexed here, if its elements are stored as another type.
  const Type* narrow_buffer_at(std::size_t position) const {
    for (const Parameter& parameter : signature_) {
      if (parameter.name == at(position) && !parameter.type->store.empty() &&
          at(next(position)) == "[") {
        return parameter.type;
      }
    }
    return nullptr;
  }

  // NOLINTBEGIN(misc-no-recursion): an index may hold other elements, to a bounded depth
  /// Converts a narrow element as it is read or assigned, and moves `position` past that.
  std::string narrow_element(const Type& type, std::size_t& position, std::size_t limit) {
    constexpr int deepest = 64;
    if (++depth_ > deepest) fail<CompileError>("{}: an expression is nested too deeply", kernel_);
    const std::string name = stored_prefix + std::string(at(position));
    const std::size_t open = next(position);
    const std::size_t close = std::min(end_of_expression(open + 1), limit - 1);
    const std::string index = lines_in(position, open) + range(open + 1, close);
    std::size_t sign = next(close);
    std::string op;
    while (op.size() < 2 && lists(" + - * / % & | ^ < > ", at(sign))) op += at(sign++);
    std::string text;
    if (at(sign) != "=" || at(sign + 1) == "=" || op == "<" || op == ">" || sign >= limit) {
      text = fmt::format("{}[{}]", name, index);
      position = close + 1;
    } else {
      position = std::min(end_of_expression(sign + 1), limit);
      const std::string value = lines_in(close, sign) + range(sign + 1, position);
      text =
          op.empty()
              ? fmt::format("{}[{}] = {}({})", name, index, type.store, value)
              : fmt::format(
                    "(td_at{0} = to_i64({1}), {2}[td_at{0}] = {3}({4}({2}[td_at{0}]) {5} ({6})))",
                    temporaries++, index, name, type.store, type.load, op, value);
    }
    --depth_;
    return fmt::format("{}({})", type.load, text);
  }

  std::string range(std::size_t first, std::size_t last) {
    std::string text;
    for (std::size_t i = first; i < last;) {
      if (const Type* type = narrow_buffer_at(i)) {
        text += narrow_element(*type, i, last);
        continue;
      }
      const std::string_view token = at(i);
      text += is_word(token) ? spell(i) : std::string(token);
      // As a double, it would make a GPU slow and `pow(x, 2.0)` ambiguous.
      if (!uses_double && gpu::is_bare_fraction(token)) text += 'f';
      ++i;
    }
    return text;
  }
  // NOLINTEND(misc-no-recursion)

  /// The ends of lines among tokens that are dropped.
  std::string lines_in(std::size_t first, std::size_t last) const {
    std::string text;
    for (std::size_t i = first; i < last; ++i) text += at(i).ends_with('\n') ? at(i) : "";
    return text;
  }

  std::string shared_declaration(std::size_t first, std::size_t last) {
    const std::size_t name = next(first);
    const std::size_t close = next(next(name));
    if (at(next(name)) != "[" || at(close) != "]") return "SHARED " + range(first, last);
    const std::string_view type = at(first);
    const int bytes = lists(" int uint float ", type)         ? 4
                      : lists(" i64 u64 double uint2 ", type) ? 8
                      : lists(" int4 float4 ", type)          ? 16
                                                              : 0;
    if (launch_shared_item != 0 || bytes == 0 || next(close) < last) {
      fail<CompileError>(
          "{}: one shared array may leave its size to the launch, if it has one axis and a type "
          "such as float or int4, got {} {}[]{}",
          kernel_, type, at(name), launch_shared_item != 0 ? " as a second" : "");
    }
    launch_shared_item = bytes;
    return fmt::format("LAUNCH_SHARED({}, {}){}", type, spell(name), lines_in(first, last));
  }

  std::string_view kernel_;
  const Signature& signature_;
  const Tokens* tokens_ = nullptr;
  Words variables_;
  Words functions_;
  int depth_ = 0;
};

}  // namespace

bool is_keyword(std::string_view word) {
  return lists(control_words, word) || lists(type_words, word);
}

bool is_blank(std::string_view token) {
  return token.find_first_of(" \t\r\n") == 0 || token == "\\\n" || token.starts_with("//") ||
         token.starts_with("/*");
}

Rewritten rewrite(std::string_view kernel, const Signature& signature, const Texts& texts) {
  const Tokens helpers = tokens_of(kernel, "helpers", texts.helpers);
  const Tokens shared = tokens_of(kernel, "shared", texts.shared);
  const Tokens body = tokens_of(kernel, "body", texts.body);
  Rewriter rewriter(kernel, signature, {&helpers, &shared, &body});
  rewriter.check_buffers_are_indexed(body);
  Texts rewritten{rewriter.code(helpers), rewriter.shared(shared), rewriter.code(body)};
  return {std::move(rewritten),
          std::move(rewriter.used),
          !std::all_of(body.begin(), body.end(), is_blank),
          rewriter.uses_double,
          rewriter.launch_shared_item,
          rewriter.temporaries};
}

}  // namespace treadle::detail::custom
