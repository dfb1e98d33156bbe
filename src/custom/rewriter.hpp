// Rewrites a user's text, token by token. Every name that is not a word of the dialect gets a
// prefix. So none can clash with an API's own, and none works on one API only.
#pragma once

#include <set>

#include "custom/signature.hpp"

namespace treadle::detail::custom {

inline constexpr const char* name_prefix = "tdu_";
inline constexpr const char* word_prefix = "tdw_";
/// For a parameter that arrives as another type. The user's text cannot reach it unconverted.
inline constexpr const char* stored_prefix = "tds_";

bool is_keyword(std::string_view word);
/// White space or a comment.
bool is_blank(std::string_view token);

struct Texts {
  std::string helpers;
  std::string shared;
  std::string body;
};

struct Rewritten {
  /// Each has its lines where the user's had them.
  Texts texts;
  /// Every word in the user's text.
  std::set<std::string_view> words;
  bool has_body = false;
  bool uses_double = false;
  /// The bytes in an element of the shared array that a launch sizes; 0 if there is none.
  int launch_shared_item = 0;
  /// The body needs this many variables of type i64, named td_at0 and on.
  int temporaries = 0;
};

/// It also finds the few mistakes that not every compiler would, or would explain well.
Rewritten rewrite(std::string_view kernel, const Signature& signature, const Texts& texts);

}  // namespace treadle::detail::custom
