#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "cli/manual/manual.h"

namespace sandlot::cli::manual {
namespace {

constexpr size_t kLongestTypo = 64;

const Command& memberOf(const Manual& manual, const Command& family, const std::string& word) {
  const std::string name = family.name.empty() ? word : family.name + " " + word;
  return *std::ranges::find(manual, name, &Command::name);
}

const Option* optionOf(const Command& command, const std::string& word) {
  for (const Option& option : command.options) {
    if (std::ranges::count(option.names, word) > 0) return &option;
  }
  return nullptr;
}

std::vector<std::string> longOptionsOf(const Command& command) {
  std::vector<std::string> names;
  for (const Option& option : command.options) names.push_back(option.names.back());
  return names;
}

// A placeholder is in capitals, and literal choices are not.
std::vector<std::string> choicesIn(std::string_view value) {
  if (value.empty() || value.starts_with('-') || value != lowerCase(value)) return {};
  const auto choices = split(value, '|');
  return {choices.begin(), choices.end()};
}

Candidates operandCandidates(const Command& command, size_t position) {
  const auto places = split(command.operands, ' ');
  if (position >= places.size() && !places.back().ends_with("...")) return {};
  const std::string_view place = places[std::min(position, places.size() - 1)];
  return {choicesIn(place), place.starts_with("SANDBOX") || place.starts_with("[SANDBOX")};
}

Candidates unfiltered(const Manual& manual, const std::vector<std::string>& words) {
  const Command* command = &manual.front();
  const Option* awaitingValue = nullptr;
  size_t operands = 0;
  for (size_t index = 0; index + 1 < words.size(); ++index) {
    const std::string& word = words[index];
    if (word == "--") return {};
    if (awaitingValue != nullptr) {
      // Bash makes three words of "--name=value".
      if (word != "=") awaitingValue = nullptr;
    } else if (word.starts_with('-')) {
      const Option* option = optionOf(*command, word);
      if (option != nullptr && !option->value.empty()) awaitingValue = option;
    } else if (std::ranges::count(command->members, word) > 0) {
      command = &memberOf(manual, *command, word);
    } else if (word != "help" || index > 0) {
      ++operands;
    }
  }
  if (awaitingValue != nullptr) return {choicesIn(awaitingValue->value)};
  if (words.back().starts_with('-')) return {longOptionsOf(*command)};
  if (!command->members.empty() && operands == 0) return {command->members};
  return operandCandidates(*command, operands);
}

size_t editDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

Candidates candidatesFor(const Manual& manual, const std::vector<std::string>& words) {
  Candidates candidates = unfiltered(manual, words);
  std::erase_if(candidates.words,
                [&](const std::string& word) { return !word.starts_with(words.back()); });
  return candidates;
}

std::string likelyMeant(const Manual& manual, const std::string& command, const std::string& word) {
  const auto found = std::ranges::find(manual, command, &Command::name);
  if (found == manual.end() || word.size() > kLongestTypo) return "";
  const std::string given = lowerCase(word.substr(0, word.find('=')));
  // "list" for ls, and "delete" for rm.
  for (const std::string& member : found->members) {
    if (lowerCase(memberOf(manual, *found, member).summary).starts_with(given + " ")) return member;
  }
  std::vector<std::string> known = longOptionsOf(*found);
  known.insert(known.end(), found->members.begin(), found->members.end());
  std::string best;
  size_t least = given.size() > 3 ? 3 : 2;
  for (const std::string& candidate : known) {
    const bool isBeginning = given.size() > 3 && candidate.starts_with(given);
    const size_t distance = isBeginning ? 1 : editDistance(given, candidate);
    if (distance >= least) continue;
    least = distance;
    best = candidate;
  }
  return best;
}

}  // namespace sandlot::cli::manual
