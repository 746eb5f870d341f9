#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sandlot::image {

// The patterns of a .dockerignore file. Paths are relative to the context, as "src/main.c".
class IgnoreRules {
 public:
  explicit IgnoreRules(std::string_view text);

  // The last pattern that matches the path, or a folder above it, decides.
  bool ignores(std::string_view path) const;
  // Whether a pattern with "!" might bring back something inside this folder.
  bool mayKeepInside(std::string_view folder) const;

 private:
  struct Rule {
    std::vector<std::string> parts;
    bool keeps = false;
  };
  std::vector<Rule> rules_;
};

}  // namespace sandlot::image
