#pragma once

#include <string>
#include <string_view>
#include <vector>

// How templates and tags are spelled. Letter case never matters.
namespace sandlot::control {

inline constexpr std::string_view kLatestTag = "latest";
inline constexpr size_t kMaxTagsAtOnce = 100;

// "[organization/]name[:tag|@digest]", in its canonical spelling.
struct TemplateReference {
  static TemplateReference parse(std::string_view text);

  std::string organization;  // By name, as E2B's clients may put it.
  std::string name;
  std::string tag;     // Empty if none was given.
  std::string digest;  // Its beginning, with "sha256:".
};

// These give the canonical spelling, or throw Code::InvalidRequest.
std::string checkedTemplateName(std::string_view name);
std::string checkedTag(std::string_view tag);
// Without repeats.
std::vector<std::string> checkedTags(const std::vector<std::string>& tags);

}  // namespace sandlot::control
