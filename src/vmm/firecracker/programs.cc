#include "vmm/firecracker/programs.h"

#include <fmt/format.h>

#include "base/process.h"
#include "base/text.h"

namespace sandlot::vmm::firecracker {
namespace {

// `title` is how the program names itself.
fs::path require(const std::string& name, std::string_view title, std::string_view setting) {
  const std::string remedy = fmt::format("run `sandlot install firecracker`, or set {}", setting);
  const auto program = findProgram(name);
  if (!program) {
    throw Error(Code::FailedPrecondition, fmt::format("{} was not found; {}", quote(name), remedy));
  }
  std::string output;
  try {
    output = runTool({*program, "--version"});
  } catch (const Error& error) {
    throw Error(Code::FailedPrecondition, fmt::format("{}; {}", error.what(), remedy));
  }
  if (!output.starts_with(fmt::format("{} v{}.", title, kSupportedVersion))) {
    throw Error(Code::FailedPrecondition,
                fmt::format("{} is {}, and Sandlot needs {} {}; {}", program->string(),
                            quote(split(output, '\n').front()), title, kSupportedVersion, remedy));
  }
  return *program;
}

}  // namespace

fs::path findFirecracker(const Options& options) {
  return require(options.firecrackerPath, "Firecracker", "vmm.firecracker_path");
}

fs::path findJailer(const Options& options, const fs::path& firecracker) {
  std::string name = options.jailerPath;
  if (name.empty())
    name = findProgram((firecracker.parent_path() / "jailer").string()).value_or("jailer");
  return require(name, "Jailer", "vmm.jailer_path");
}

}  // namespace sandlot::vmm::firecracker
