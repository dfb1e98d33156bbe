// Compares sentences by meaning, with a downloaded ONNX model. README.md has the commands.
#include <cctype>
#include <cstdio>
#include <fstream>
#include <iomanip>
#include <map>
#include <sstream>
#include <string>
#include <treadle/treadle.hpp>
#include <vector>

namespace td = treadle;

namespace {

using Vocabulary = std::map<std::string, std::int64_t>;

/// BERT's WordPiece, for ASCII text: each word is cut into the longest pieces that are known.
std::vector<std::int64_t> tokens_of(const std::string& text, const Vocabulary& vocabulary) {
  std::stringstream words;
  for (const unsigned char letter : text) {
    const char* gap = std::ispunct(letter) != 0 ? " " : "";
    words << gap << static_cast<char>(std::tolower(letter)) << gap;
  }
  std::vector<std::int64_t> tokens{vocabulary.at("[CLS]")};
  for (std::string rest; words >> std::setw(100) >> rest;) {
    for (std::string prefix; !rest.empty(); prefix = "##") {
      std::size_t length = rest.size();
      while (length > 1 && !vocabulary.contains(prefix + rest.substr(0, length))) --length;
      const auto piece = vocabulary.find(prefix + rest.substr(0, length));
      tokens.push_back(piece != vocabulary.end() ? piece->second : vocabulary.at("[UNK]"));
      rest.erase(0, length);
    }
  }
  tokens.resize(std::min<std::size_t>(tokens.size(), 255));
  tokens.push_back(vocabulary.at("[SEP]"));
  return tokens;
}

td::Tensor meaning_of(const std::vector<std::int64_t>& tokens, const td::Model& model) {
  const td::Tensor ids = td::tensor(tokens).reshape({1, -1});
  const td::NamedTensors outputs = model({{"input_ids", ids},
                                          {"attention_mask", td::ones_like(ids)},
                                          {"token_type_ids", td::zeros_like(ids)}});
  return td::normalize(td::mean(outputs.at("last_hidden_state"), 1));
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 5) throw std::runtime_error("usage: embed MODEL.onnx VOCAB.txt SENTENCE SENTENCE...");
  const td::Model model = td::load_model(arguments[1], "auto");
  Vocabulary vocabulary;
  std::ifstream lines(arguments[2]);
  for (std::string line; std::getline(lines, line);) vocabulary.emplace(line, vocabulary.size());
  if (!vocabulary.contains("[CLS]")) throw std::runtime_error("cannot read BERT's vocabulary");

  const td::Tensor first = meaning_of(tokens_of(arguments[3], vocabulary), model);
  for (int i = 4; i < count; ++i) {
    const td::Tensor other = meaning_of(tokens_of(arguments[i], vocabulary), model);
    std::printf("%6.3f  %s\n", td::sum(first * other).item(), arguments[i]);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "embed: %s\n", error.what());
  return 1;
}
