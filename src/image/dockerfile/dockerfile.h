#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "image/build_plan.h"

namespace sandlot::image {

struct DockerfileOptions {
  StringMap arguments;  // For ARG.
  std::string target;   // The stage to build. Empty: the last.
  std::string context;  // The upload that COPY and ADD read. Empty: there is none.
};

// Fills the flavour, the escape, the stages and the warnings. Registries' logins are the caller's
// to add. What is wrong or not supported throws Code::InvalidRequest, with the line in the message
// and as the detail "line".
BuildPlan planDockerfile(std::string_view text, const DockerfileOptions& options);

inline constexpr size_t kMaxDockerfileBytes = 1 << 20;

}  // namespace sandlot::image
