#pragma once

#include "cli/options.h"

namespace sandlot::cli {

struct BuildOptions {
  std::string name;
  Words tags;
  std::optional<std::string> context;
  std::optional<std::string> dockerfile;  // A path, or "-".
  StringMap arguments;
  std::optional<std::string> target;
  std::optional<std::string> image;
  std::optional<std::string> archive;
  std::optional<std::string> parent;  // A template.
  std::optional<std::string> username;
  std::optional<std::string> registry;
  std::optional<std::string> startCommand;
  std::optional<std::string> readyCommand;
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memoryMib;
  std::optional<int64_t> diskMib;
  bool force = false;

  bool namesDockerfile() const { return context || dockerfile || target || !arguments.empty(); }
  bool namesOrigin() const { return image || archive || parent; }
};

std::string templatePath(const std::string& name);

// Reads and checks what the options name, uploads the files, and returns the body of the request.
Task<json::object> prepareBuild(Api api, BuildOptions options);

// Shows the log as it grows. A stop signal cancels the build.
Task<int> buildTemplate(Api api, BuildOptions options, bool asJson);

}  // namespace sandlot::cli
