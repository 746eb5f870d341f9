#include "image/dockerfile/ignore.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "image/dockerfile/instructions.h"

namespace sandlot::image {
namespace {

constexpr std::string_view kAnyFolders = "**";

std::vector<std::string> partsOfPattern(std::string_view pattern) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(pattern, '/')) {
    if (part.empty() || part == ".") continue;
    if (part == ".." && !parts.empty()) {
      parts.pop_back();
      continue;
    }
    // "**.log" reaches into folders too.
    if (part.starts_with(kAnyFolders) && part != kAnyFolders) parts.emplace_back(kAnyFolders);
    parts.emplace_back(part);
  }
  // "logs/**" is what the folder holds, and not the folder.
  if (!parts.empty() && parts.back() == kAnyFolders) parts.back() = "*";
  return parts;
}

enum class Match { No, Yes, PerhapsInside };

Match match(const std::vector<std::string>& pattern, std::string_view path) {
  std::set<size_t> reached = {0};
  for (const std::string_view part : split(path, '/')) {
    const std::string name(part);
    std::set<size_t> next;
    for (const size_t at : reached) {
      if (pattern[at] == kAnyFolders) {
        reached.insert(at + 1);
        next.insert(at);
      } else if (fnmatch(pattern[at].c_str(), name.c_str(), 0) == 0) {
        next.insert(at + 1);
      }
    }
    if (next.contains(pattern.size())) return Match::Yes;
    reached = std::move(next);
  }
  return reached.empty() ? Match::No : Match::PerhapsInside;
}

}  // namespace

IgnoreRules::IgnoreRules(std::string_view text) {
  for (std::string_view line : linesOf(text, ".dockerignore")) {
    if (line.starts_with('#')) continue;
    line = trim(line);
    const bool keeps = line.starts_with('!');
    auto parts = partsOfPattern(trim(line.substr(keeps ? 1 : 0)));
    if (!parts.empty()) rules_.push_back({std::move(parts), keeps});
  }
}

bool IgnoreRules::ignores(std::string_view path) const {
  for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
    if (match(rule->parts, path) == Match::Yes) return !rule->keeps;
  }
  return false;
}

bool IgnoreRules::mayKeepInside(std::string_view folder) const {
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    return rule.keeps && match(rule.parts, folder) == Match::PerhapsInside;
  });
}

}  // namespace sandlot::image
