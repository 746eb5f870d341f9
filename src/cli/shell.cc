#include <unistd.h>

#include "cli/commands.h"

namespace sandlot::cli {
namespace {

// Built-ins only, so that it works in any image that has a shell.
constexpr const char* kLoginScript = R"(SHELL=/bin/sh
[ -r /etc/passwd ] && while IFS=: read -r name _ _ _ _ _ shell; do
  [ "$name" = "$USER" ] && [ -x "$shell" ] && SHELL=$shell
done </etc/passwd
export SHELL
exec "$SHELL" -l)";

}  // namespace

Task<int> openShell(Api api, std::string reference) {
  CommandOptions command{.arguments = {"/bin/sh", "-c", kLoginScript}};
  command.terminal = isatty(STDIN_FILENO) != 0;
  return execInSandbox(std::move(api), std::move(reference), std::move(command));
}

}  // namespace sandlot::cli
