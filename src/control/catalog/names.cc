#include "control/catalog/names.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace sandlot::control {
namespace {

std::string canonicalName(std::string_view text) {
  std::string name = lowerCase(text);
  if (name == "seed") return "base";
  return name == "code-runtime" ? "code-interpreter-v1" : name;
}

std::string canonicalTag(std::string_view text) {
  std::string tag = lowerCase(text);
  return tag == "default" ? std::string(kLatestTag) : tag;
}

void check(std::string_view text, std::string_view what, size_t limit) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789_.-";
  if (text.empty() || text.size() > limit || text[0] == '.' || text[0] == '-' ||
      lowerCase(text).find_first_not_of(kLetters) != std::string::npos) {
    throw Error(Code::InvalidRequest,
                fmt::format("{} cannot be {}; use 1 to {} letters, digits, '_', '.' and '-', and "
                            "begin with neither of the last two",
                            quote(text), what, limit));
  }
}

}  // namespace

TemplateReference TemplateReference::parse(std::string_view text) {
  TemplateReference reference;
  if (const size_t mark = text.find_first_of(":@"); mark != std::string_view::npos) {
    if (text[mark] == ':') reference.tag = canonicalTag(text.substr(mark + 1));
    if (text[mark] == '@') reference.digest = lowerCase(text.substr(mark + 1));
    text = text.substr(0, mark);
  }
  if (const size_t slash = text.rfind('/'); slash != std::string_view::npos) {
    reference.organization = lowerCase(text.substr(0, slash));
    text.remove_prefix(slash + 1);
  }
  reference.name = canonicalName(text);
  return reference;
}

std::string checkedTemplateName(std::string_view name) {
  check(name, "a template's name", 255);
  return canonicalName(name);
}

std::string checkedTag(std::string_view tag) {
  check(tag, "a tag", 128);
  return canonicalTag(tag);
}

std::vector<std::string> checkedTags(const std::vector<std::string>& tags) {
  std::vector<std::string> checked;
  for (const std::string& tag : tags) {
    std::string canonical = checkedTag(tag);
    if (std::ranges::count(checked, canonical) == 0) checked.push_back(std::move(canonical));
  }
  return checked;
}

}  // namespace sandlot::control
