#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/templates/commands.h"

namespace sandlot::cli {
namespace {

Task<int> buildSystemTemplate(Api api, std::string name, bool asJson) {
  const std::string builds =
      "/admin/api/v1/system-templates/" + http::percentEncode(name) + "/builds";
  json::value job = co_await api->send("POST", builds);
  const std::string path = builds + "/" + getText(job, "job_id");
  while (getText(job, "state") == "running") {
    co_await sleepFor(500ms);
    job = co_await api->get(path);
  }
  if (asJson) printJson(job);
  if (getText(job, "state") != "succeeded") {
    complain("the build failed: " + getOptional<std::string>(job, "error").value_or(""));
    co_return exit_code::kFailure;
  }
  const std::string release = getText(job, "template_name") + "@" + getText(job, "content_hash");
  if (!asJson) print(printable(release) + "\n");
  co_return 0;
}

}  // namespace

void declareSystemTemplateCommands(Commands& commands) {
  commands.family("admin system-template", "Make the built-in templates ahead of need");
  auto build = commands.declare(
      "admin system-template build", "Make a built-in template now, and wait for it",
      "sandlot admin system-template build code-interpreter-v1",
      {.usage = "NAME", .least = 1, .most = 1, .missing = "name base or code-interpreter-v1"},
      [&] { return buildSystemTemplate(commands.api(), commands.operands[0], commands.asJson); });
  commands.addJson(build);
}

}  // namespace sandlot::cli
