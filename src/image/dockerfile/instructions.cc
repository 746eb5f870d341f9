#include "image/dockerfile/instructions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/text.h"
#include "image/dockerfile/words.h"

namespace sandlot::image {
namespace {

constexpr std::string_view kBlanks = " \t";

std::string_view withoutLeading(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

bool isBlankOrComment(std::string_view line) {
  return trim(line).empty() || trim(line).starts_with('#');
}

class Reader {
 public:
  explicit Reader(std::string_view text) : lines_(linesOf(text, "the Dockerfile")) {}

  Instructions read() {
    while (next_ < lines_.size() && readDirective(trim(lines_[next_]))) ++next_;
    Instructions result{.escape = escape_};
    while (next_ < lines_.size()) {
      if (isBlankOrComment(lines_[next_])) {
        ++next_;
      } else {
        result.list.push_back(readInstruction());
      }
    }
    return result;
  }

 private:
  bool readDirective(std::string_view line) {
    const size_t equals = line.find('=');
    if (!line.starts_with('#') || equals == std::string_view::npos) return false;
    const std::string key = lowerCase(trim(line.substr(1, equals - 1)));
    const std::string_view value = trim(line.substr(equals + 1));
    if (key == "escape") {
      if (value != "\\" && value != "`") throw errorAt(next_ + 1, "the escape must be \\ or `");
      escape_ = value[0];
    } else if (key == "syntax" && value.find("docker/dockerfile") == std::string_view::npos) {
      throw errorAt(next_ + 1, fmt::format("the syntax {} is not supported; only the standard "
                                           "one, docker/dockerfile, is",
                                           quote(value)));
    }
    return key == "escape" || key == "syntax" || key == "check";
  }

  std::string readLogicalLine() {
    std::string joined;
    while (next_ < lines_.size()) {
      const std::string_view line = lines_[next_++];
      if (isBlankOrComment(line)) continue;
      std::string_view body = line.substr(0, line.find_last_not_of(kBlanks) + 1);
      const bool continues = body.ends_with(escape_) && !body.ends_with(std::string(2, escape_));
      if (continues) body.remove_suffix(1);
      joined += body;
      if (!continues) break;
    }
    return joined;
  }

  Instruction readInstruction() {
    Instruction instruction{.line = next_ + 1};
    const std::string line = readLogicalLine();
    std::string_view rest = trim(line);
    for (const char letter : rest.substr(0, rest.find_first_of(kBlanks))) {
      instruction.name += static_cast<char>(std::toupper(static_cast<uint8_t>(letter)));
    }
    rest = trim(rest.substr(instruction.name.size()));
    for (const std::string_view word : splitWords(rest, escape_)) {
      if (!word.starts_with("--")) break;
      rest = trim(rest.substr(word.size()));
      if (word == "--") break;
      const size_t equals = std::min(word.find('='), word.size());
      instruction.flags.emplace_back(lowerCase(word.substr(0, equals)),
                                     word.substr(std::min(equals + 1, word.size())));
    }
    instruction.rest = rest;
    const std::string& name = instruction.name;
    if (name == "RUN" || name == "COPY" || name == "ADD") readHeredocs(instruction);
    return instruction;
  }

  void readHeredocs(Instruction& instruction) {
    const auto words = splitWords(instruction.rest, escape_);
    for (size_t index = 0; index < words.size(); ++index) {
      if (!opensHeredoc(words[index])) continue;
      std::string_view marker = words[index].substr(words[index].find("<<") + 2);
      const bool stripsTabs = marker.starts_with('-');
      if (stripsTabs) marker.remove_prefix(1);
      // With a space after it, "<<" may also be the shell's shift.
      const bool spaced = marker.empty();
      if (spaced && (instruction.name != "RUN" || index + 1 == words.size())) continue;
      if (spaced) marker = words[index + 1];
      if (std::isdigit(static_cast<uint8_t>(marker[0]))) continue;
      if (auto heredoc = readHeredoc(marker.substr(0, marker.find_first_of(";|&>)")), stripsTabs)) {
        instruction.heredocs.push_back(std::move(*heredoc));
      } else if (!spaced) {
        throw errorAt(instruction.line, fmt::format("no line ends the here-document {}; its name "
                                                    "must stand alone on one, without spaces",
                                                    quote(marker)));
      }
    }
  }

  std::optional<Heredoc> readHeredoc(std::string_view marker, bool stripsTabs) {
    Heredoc heredoc{.name = std::string(marker)};
    heredoc.expands = std::erase_if(heredoc.name, [](char letter) {
                        return letter == '"' || letter == '\'' || letter == '\\';
                      }) == 0;
    for (size_t index = next_; index < lines_.size(); ++index) {
      const std::string_view line = withoutLeading(lines_[index], stripsTabs ? "\t" : "");
      if (line == heredoc.name) {
        next_ = index + 1;
        return heredoc;
      }
      heredoc.content.append(line).push_back('\n');
    }
    if (++unended_ > kMaxUnended) throw errorAt(next_, "too many '<<' open no here-document");
    return std::nullopt;
  }

  // Each costs a search of the whole file.
  static constexpr size_t kMaxUnended = 200;

  std::vector<std::string_view> lines_;
  size_t next_ = 0;
  size_t unended_ = 0;
  char escape_ = '\\';
};

}  // namespace

Instructions readInstructions(std::string_view text) { return Reader(text).read(); }

std::vector<std::string_view> linesOf(std::string_view text, std::string_view fileName) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(Code::InvalidRequest,
                fmt::format("{} is in UTF-16, or is not text; save it as UTF-8", fileName));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  auto lines = split(text, text.find('\n') == std::string_view::npos ? '\r' : '\n');
  for (std::string_view& line : lines) {
    while (line.ends_with('\r')) line.remove_suffix(1);
  }
  return lines;
}

bool opensHeredoc(std::string_view word) {
  word = withoutLeading(word, "0123456789");
  // "1<<2" is a shift, and "<<<" a here-string.
  return word.starts_with("<<") && word.find('<', 2) == std::string_view::npos &&
         (word.size() == 2 || !std::isdigit(static_cast<uint8_t>(word[2])));
}

Error errorAt(size_t line, std::string_view message) {
  return Error(Code::InvalidRequest, fmt::format("Dockerfile, line {}: {}", line, message))
      .with("line", std::to_string(line));
}

}  // namespace sandlot::image
