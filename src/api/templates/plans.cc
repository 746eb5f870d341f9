#include "api/templates/plans.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "control/catalog/names.h"

namespace sandlot::api::templates {

std::vector<std::string> readTags(const Field& tags) {
  std::vector<std::string> read;
  if (!tags) return read;
  for (const Field& tag : tags.items(0, control::kMaxTagsAtOnce)) read.emplace_back(tag.anyText());
  return read;
}

std::string stepTitle(std::string_view instruction, std::string_view argument) {
  constexpr size_t kMostShown = 200;
  argument = trim(argument);
  const std::string_view shown = argument.substr(0, std::min(argument.find('\n'), kMostShown));
  return fmt::format("{} {}{}", instruction, validUtf8(trim(shown)),
                     shown.size() < argument.size() ? " ..." : "");
}

void checkVariableName(std::string_view name, const Field& field) {
  if (name.empty() || name.find_first_of(std::string_view("=\0", 2)) != std::string_view::npos) {
    field.refuse(fmt::format("names the variable {}, which is empty or holds '='", quote(name)));
  }
}

std::string checkedUploadKey(std::string_view key) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789._:-";
  if (key.empty() || key.size() > 128 ||
      lowerCase(key).find_first_not_of(kLetters) != std::string::npos) {
    throw Error(Code::InvalidRequest,
                fmt::format("{} cannot be an upload's key; use 1 to 128 letters, digits, '.', '_', "
                            "':' and '-'",
                            quote(key)));
  }
  return std::string(key);
}

std::vector<std::string> uploadsOf(const image::BuildPlan& plan) {
  std::vector<std::string> keys;
  const auto note = [&](const auto& source) {
    if constexpr (requires { source.upload; }) {
      if (std::ranges::count(keys, source.upload) == 0) keys.push_back(source.upload);
    }
  };
  for (const image::Stage& stage : plan.stages) {
    std::visit(note, stage.origin);
    for (const image::Step& step : stage.steps) {
      if (const auto* copy = std::get_if<image::CopyStep>(&step.action))
        std::visit(note, copy->from);
    }
  }
  return keys;
}

}  // namespace sandlot::api::templates
