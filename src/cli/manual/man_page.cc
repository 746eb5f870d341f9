#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "cli/manual/manual.h"

namespace sandlot::cli::manual {
namespace {

constexpr std::string_view kOpening = R"(.TH SANDLOT 1 "" "Sandlot )" SANDLOT_VERSION R"("
.nh
.ad l
.SH NAME
sandlot \- run untrusted code in microVMs
.SH SYNOPSIS
.B sandlot
.IR COMMAND " [" OPTIONS "] [" OPERANDS ]
.SH DESCRIPTION
Sandlot gives each sandbox a Linux microVM of its own.
The one program is both the server and its client.
.B sandlot run
needs no server; for sandboxes that last, start one with
.BR "sandlot serve" .
.PP
A
.I SANDBOX
is given by its id, its name, or the start of its id.
Every command takes these options:
)";

constexpr std::string_view kClosing = R"(.SH ENVIRONMENT
.TP
.BR SANDLOT_URL ", " SANDLOT_API_KEY ", " SPACE_DATA_PLANE_URL
Another server than the one on the data folder.
.B sandlot env
prints them.
.TP
.BR SANDLOT_DATA_DIR ", " SANDLOT_CACHE_DIR
The data folder and the cache folder.
.TP
.B NO_COLOR
Turns colour off.
.SH FILES
.TP
.I \(ti/.config/sandlot/config.toml
The configuration.
.TP
.I \(ti/.local/share/sandlot
Records, keys, disks and snapshots.
.TP
.I \(ti/.cache/sandlot
What can be built again.
.PP
Each follows its XDG variable.
The system's service has them under
.IR /etc ", " /var/lib " and " /var/cache .
.SH EXIT STATUS
0 for success, 1 for failure, 2 for bad usage, and 128 + N after signal N.
.BR run ", " exec " and " shell
exit as their command did, or with 124 at its timeout, 125 if Sandlot itself failed, and 127 if the
program cannot be run.
)";

// So that it is no request, and can be pasted into a shell.
std::string roffText(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    const size_t special = std::string_view("\\-'`~").find(letter);
    constexpr const char* kEscapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ti"};
    escaped += special == std::string_view::npos ? std::string(1, letter) : kEscapes[special];
  }
  return escaped;
}

std::string roffOption(const Option& option) {
  return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                     roffText(fmt::to_string(fmt::join(option.names, ", "))),
                     roffText(option.value), roffText(option.help));
}

bool isEverywhere(const Manual& manual, const Option& option) {
  return std::ranges::all_of(manual, [&](const Command& command) {
    return !command.members.empty() ||
           std::ranges::count(command.options, option.names, &Option::names) > 0;
  });
}

std::string roffCommand(const Manual& manual, const Command& command) {
  std::string text = fmt::format(".SS \"sandlot {} \\fI{}\\fR\"\n{}.\n", roffText(command.name),
                                 roffText(command.operands), roffText(command.summary));
  for (const Option& option : command.options) {
    if (!isEverywhere(manual, option)) text += roffOption(option);
  }
  text += ".PP\n.EX\n";
  for (const std::string_view line : split(command.example, '\n')) {
    text += roffText(trim(line)) + "\n";
  }
  return text + ".EE\n";
}

}  // namespace

std::string manPage(const Manual& manual) {
  std::string page(kOpening);
  for (const Option& option : manual.back().options) {
    if (isEverywhere(manual, option)) page += roffOption(option);
  }
  std::string heading;
  for (const Command& command : manual) {
    if (!command.members.empty()) continue;
    if (heading != command.heading) {
      heading = command.heading;
      std::string capitals = heading;
      for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
      page += ".SH " + capitals + "\n";
    }
    page += roffCommand(manual, command);
  }
  return page.append(kClosing);
}

}  // namespace sandlot::cli::manual
