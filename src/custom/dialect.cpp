#include "custom/dialect.hpp"

#include <charconv>

#include "core/fail.hpp"
#include "gpu/codegen/kernel_text.hpp"
#include "gpu/codegen/tokens.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::custom {
namespace {

std::string section(std::string_view name) {
  return gpu::expand_section({"user", gpu::user_kernel}, name, {});
}

std::string used_maths(const Rewritten& rewritten) {
  std::string text;
  std::string on_reals;
  for (const char* word : {"abs", "clamp", "fmin", "fmax", "rint", "tan"}) {
    if (!rewritten.words.contains(word)) continue;
    on_reals += section(word);
    text += section(std::string("integer_") + word);
  }
  text += "#define Real float\n" + on_reals;
  if (rewritten.uses_double) text += "#undef Real\n#define Real double\n" + on_reals;
  return text;
}

std::string numbered(std::string_view part, const std::string& text) {
  return fmt::format("#line 1 \"{}\"\n{}#line 1 \"generated\"\n", part, text);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

/// The line of `text` that a log's line names, as `part(7)` or `part:7`; empty if it names none.
std::string quote(std::string_view message, std::string_view part, std::string_view text) {
  const std::size_t at = message.find(part);
  if (at == std::string_view::npos || at + part.size() >= message.size()) return {};
  int number = 0;
  std::from_chars(message.data() + at + part.size() + 1, message.data() + message.size(), number);
  for (int line = 1; !text.empty(); ++line) {
    const std::string_view written = take_line(text);
    if (line == number) return fmt::format("  {} line {}: {}\n", part, number, written);
  }
  return {};
}

}  // namespace

PortableSource::PortableSource(std::string_view kernel, const Signature& signature, Texts texts)
    : written_(std::move(texts)) {
  const Rewritten rewritten = rewrite(kernel, signature, written_);
  rewritten_.helpers = used_maths(rewritten) + numbered("helpers", rewritten.texts.helpers);
  rewritten_.shared = numbered("shared", rewritten.texts.shared);
  for (int i = 0; i < rewritten.temporaries; ++i)
    rewritten_.body += fmt::format("i64 td_at{};\n", i);
  for (const Parameter& parameter : signature) {
    const bool is_converted = !parameter.type->load.empty();
    names_.push_back((is_converted ? stored_prefix : name_prefix) + parameter.name);
    if (parameter.role != Role::number || !is_converted) continue;
    rewritten_.body += fmt::format("{0} {1}{2} = {3}({4}{2});\n", parameter.type->name, name_prefix,
                                   parameter.name, parameter.type->load, stored_prefix);
  }
  rewritten_.body += numbered("body", rewritten.texts.body);
  has_body_ = rewritten.has_body;
  uses_double_ = rewritten.uses_double;
  launch_shared_item_ = rewritten.launch_shared_item;
}

void PortableSource::complete(gpu::KernelSource& source, const Variant& variant) const {
  for (std::size_t i = 0; i < names_.size(); ++i) source.parameters[i].name = names_[i];
  source.helpers = fmt::format("#define {}GROUP_SIZE {}u\n", word_prefix, source.group_size()) +
                   section("helpers") + section(variant.is_folded ? "folded_grid" : "plain_grid") +
                   rewritten_.helpers;
  source.shared = rewritten_.shared;
  if (variant.is_folded) {
    source.parameters.push_back({gpu::Parameter::Kind::scalar, "uint", 4, "td_groups"});
    source.body = fmt::format("if ({}group_id(0) >= td_groups) return;\n", word_prefix);
  }
  source.body += rewritten_.body;
}

std::string PortableSource::explain(std::string_view log) const {
  std::string plain(log);
  for (const std::string_view prefix : {name_prefix, word_prefix, stored_prefix, "td_"}) {
    for (std::size_t at = 0; (at = plain.find(prefix, at)) != std::string::npos;) {
      const bool starts_word = at == 0 || !gpu::is_word_character(plain[at - 1]);
      if (starts_word) plain.erase(at, prefix.size());
      ++at;
    }
  }
  std::string text;
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view line = take_line(rest);
    std::string_view after = rest;
    // A compiler may echo the rewritten line, with a mark under it.
    if (const std::string_view mark = take_line(after);
        mark.find('^') != std::string_view::npos && mark.find_first_not_of(" ^~") == mark.npos) {
      rest = after;
    } else if (!line.empty()) {
      text +=
          fmt::format("{}\n{}{}{}", line, quote(line, "helpers", written_.helpers),
                      quote(line, "shared", written_.shared), quote(line, "body", written_.body));
    }
  }
  return text.substr(0, text.size() - 1);
}

}  // namespace treadle::detail::custom
