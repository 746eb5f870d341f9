#include "image/dockerfile/words.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace sandlot::image {
namespace {

constexpr unsigned kMaxNesting = 32;
constexpr size_t kMaxResult = 1 << 20;
constexpr size_t kBudgetBytes = 64 << 20;
// Patterns are tried on every part of a value.
constexpr size_t kMaxMatchedValue = 1024;

bool matches(const std::string& pattern, const std::string& text, ExpansionBudget& budget) {
  // At worst, all of the pattern is tried at each of the text's places.
  budget.spend((pattern.size() + 1) * (text.size() + 1));
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string withoutAffix(const std::string& value, const std::string& pattern, bool suffix,
                         bool longest, ExpansionBudget& budget) {
  for (size_t step = 0; step <= value.size(); ++step) {
    const size_t length = longest ? value.size() - step : step;
    const size_t cut = suffix ? value.size() - length : length;
    if (matches(pattern, value.substr(suffix ? cut : 0, length), budget)) {
      return suffix ? value.substr(0, cut) : value.substr(cut);
    }
  }
  return value;
}

class Expander {
 public:
  enum class Mode { Word, Heredoc, Check };

  Expander(std::string_view text, const Variables& variables, ExpansionBudget& budget, char escape,
           Mode mode)
      : whole_(text),
        rest_(text),
        variables_(variables),
        budget_(budget),
        escape_(escape),
        mode_(mode) {}

  // Stops before the first of `ends` that is not quoted, or else at the end of the text.
  std::string until(std::string_view ends) {
    std::string result;
    while (!rest_.empty() && ends.find(rest_[0]) == std::string_view::npos) {
      const char next = take();
      if (next == '$') {
        append(result, variable());
      } else if (mode_ == Mode::Heredoc) {
        if (next != escape_ || !skip('\n')) result += escapedIfOneOf(next, "$`");
      } else if (next == '\'') {
        result += singleQuoted();
      } else if (next == '"') {
        append(result, doubleQuoted());
      } else if (next != escape_) {
        result += next;
      } else if (!rest_.empty()) {
        result += take();
      }
    }
    return result;
  }

 private:
  char take() {
    const char next = rest_[0];
    rest_.remove_prefix(1);
    return next;
  }

  bool skip(char wanted) { return rest_.starts_with(wanted) && take() == wanted; }

  char escapedIfOneOf(char next, std::string_view special) {
    if (next != escape_ || rest_.empty()) return next;
    return rest_[0] == escape_ || special.find(rest_[0]) != std::string_view::npos ? take() : next;
  }

  std::string singleQuoted() {
    std::string result;
    while (!skip('\'')) {
      if (rest_.empty()) fail("has a quote that is not closed");
      result += take();
    }
    return result;
  }

  std::string doubleQuoted() {
    std::string result;
    while (!skip('"')) {
      if (rest_.empty()) fail("has a quote that is not closed");
      const char next = take();
      append(result, next == '$' ? variable() : std::string(1, escapedIfOneOf(next, "$\"")));
    }
    return result;
  }

  std::string name() {
    std::string result;
    while (!rest_.empty() && (std::isalnum(static_cast<uint8_t>(rest_[0])) || rest_[0] == '_')) {
      result += take();
    }
    return result;
  }

  std::optional<std::string> valueOf(const std::string& key) const {
    const auto found = variables_.find(key);
    if (found == variables_.end()) return std::nullopt;
    budget_.spend(found->second.size());
    return found->second;
  }

  // What follows a dollar sign.
  std::string variable() {
    const bool braced = skip('{');
    const std::string key = name();
    if (!braced) return key.empty() ? "$" : valueOf(key).value_or("");
    if (key.empty()) fail("has no name after '${'");
    if (++nesting_ > kMaxNesting) fail(fmt::format("nests more than {} variables", kMaxNesting));
    const std::string result =
        rest_.empty() || rest_[0] == '}' ? valueOf(key).value_or("") : modified(key);
    if (!skip('}')) fail("has a '${' that is not closed");
    --nesting_;
    return result;
  }

  std::string modified(const std::string& key) {
    const auto value = valueOf(key);
    const bool colon = skip(':');
    const bool present = value && !(colon && value->empty());
    const char operation = rest_.empty() ? '}' : take();
    if (operation == '-' || operation == '+' || operation == '?') {
      const std::string word = until("}");
      if (operation == '+') return present ? word : "";
      if (present) return *value;
      if (operation == '-' || mode_ == Mode::Check) return word;
      throw Error(Code::InvalidRequest,
                  fmt::format("the variable {} {}", key,
                              word.empty() ? "must be set" : "is not set: " + quote(word)));
    }
    if (colon || (operation != '#' && operation != '%' && operation != '/')) {
      fail("uses a form of '${...}' that Dockerfiles do not have");
    }
    if (value && value->size() > kMaxMatchedValue) {
      fail(fmt::format("applies a pattern to more than {} bytes", kMaxMatchedValue));
    }
    const bool doubled = skip(operation);
    if (operation == '/') return replaced(value.value_or(""), doubled);
    return withoutAffix(value.value_or(""), until("}"), operation == '%', doubled, budget_);
  }

  std::string replaced(const std::string& value, bool everywhere) {
    const std::string pattern = until("/}");
    const std::string replacement = skip('/') ? until("}") : "";
    const size_t longest = pattern.find('*') == std::string::npos ? pattern.size() : value.size();
    std::string result;
    for (size_t start = 0; start < value.size();) {
      size_t length = std::min(longest, value.size() - start);
      while (length > 0 && !matches(pattern, value.substr(start, length), budget_)) --length;
      append(result, length > 0 ? replacement : value.substr(start, 1));
      start += std::max<size_t>(length, 1);
      if (length > 0 && !everywhere) return result + value.substr(start);
    }
    return result;
  }

  void append(std::string& result, std::string_view more) const {
    if (result.size() + more.size() > kMaxResult) fail("expands to more than 1 MiB");
    budget_.spend(more.size());
    result += more;
  }

  [[noreturn]] void fail(std::string_view reason) const {
    throw Error(Code::InvalidRequest, fmt::format("{} {}", quote(whole_, 80), reason));
  }

  std::string_view whole_;
  std::string_view rest_;
  const Variables& variables_;
  ExpansionBudget& budget_;
  char escape_;
  Mode mode_;
  unsigned nesting_ = 0;
};

}  // namespace

void ExpansionBudget::spend(size_t bytes) {
  spent_ += bytes;
  if (spent_ <= kBudgetBytes) return;
  throw Error(Code::InvalidRequest,
              fmt::format("expanding the build's variables takes more than {} MiB; put long values "
                          "in files, and use fewer patterns",
                          kBudgetBytes >> 20));
}

std::string expandWord(std::string_view word, const Variables& variables, ExpansionBudget& budget,
                       char escape) {
  return Expander(word, variables, budget, escape, Expander::Mode::Word).until("");
}

std::string unquoteWord(std::string_view word, char escape) {
  ExpansionBudget budget;
  return expandWord(word, {}, budget, escape);
}

std::string expandHeredoc(std::string_view text, const Variables& variables,
                          ExpansionBudget& budget) {
  return Expander(text, variables, budget, '\\', Expander::Mode::Heredoc).until("");
}

void checkWord(std::string_view word, char escape) {
  const Variables none;
  ExpansionBudget budget;
  Expander(word, none, budget, escape, Expander::Mode::Check).until("");
}

std::vector<std::string_view> splitWords(std::string_view text, char escape) {
  std::vector<std::string_view> words;
  size_t start = 0;
  char open = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (next == escape && open != '\'') {
      ++at;
    } else if (open != 0) {
      if (next == open) open = 0;
    } else if (next == '"' || next == '\'') {
      open = next;
    } else if (next == ' ' || next == '\t') {
      if (at > start) words.push_back(text.substr(start, at - start));
      start = at + 1;
    }
  }
  if (start < text.size()) words.push_back(text.substr(start));
  return words;
}

}  // namespace sandlot::image
