#include "cli/secrets/commands.h"

#include <unistd.h>

#include <array>

#include "base/files.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/terminal.h"

namespace sandlot::cli {
namespace {

// Above the server's limit, which gives the exact figure.
constexpr size_t kMaxInputBytes = 1 << 20;

std::string readUnseen(std::string_view what) {
  constexpr char kInterrupt = 3;
  constexpr char kEndOfFile = 4;
  constexpr char kDelete = 127;
  std::string typed;
  const RawMode raw;
  writeOutput(STDERR_FILENO, std::string(what) + " (not shown): ");
  for (char key = 0; readInput(std::span(&key, 1)) == 1;) {
    if (key == '\r' || key == '\n' || key == kEndOfFile) break;
    if (key == kInterrupt) throw Error(Code::InvalidRequest, "interrupted; nothing was stored");
    if (key != kDelete && key != '\b') {
      typed += key;
    } else if (!typed.empty()) {
      typed.pop_back();
    }
  }
  writeOutput(STDERR_FILENO, "\r\n");
  return typed;
}

std::string readAll(const std::optional<std::string>& path) {
  const Fd file = path ? openFile(*path) : Fd();
  std::string content;
  std::array<char, 4096> buffer{};
  while (const size_t count = file ? file.read(buffer) : readInput(buffer)) {
    content.append(buffer.data(), count);
    Options::require(content.size() <= kMaxInputBytes, "the value is far too long for a header");
  }
  return content;
}

std::string readValue(const std::optional<std::string>& path) {
  std::string value = readSecretInput("Value", path);
  Options::require(!value.empty(), "the value is empty; give it on standard input or with --file");
  return value;
}

std::string pathOf(const std::string& name) { return "/secrets/" + http::percentEncode(name); }

Task<int> setSecret(Api api, std::string name, std::optional<std::string> path, bool asJson) {
  const json::value body = json::object{{"value", readValue(path)}};
  const json::value secret = co_await api->send("PUT", pathOf(name), body);
  print(asJson ? formatJson(secret) + "\n" : printable(getText(secret, "name")) + "\n");
  co_return 0;
}

Task<int> listSecrets(Api api, bool asJson) {
  json::array secrets;
  for (std::optional<std::string> position = ""; position;) {
    const json::value page = co_await api->get("/secrets?limit=1000" + *position);
    for (const json::value& secret : page.at("data").as_array()) secrets.push_back(secret);
    position = getOptional<std::string>(page, "next_cursor");
    if (position) position = "&cursor=" + http::percentEncode(*position);
  }
  std::vector<Words> rows{{"NAME", "VERSION", "UPDATED"}};
  for (const json::value& secret : secrets) {
    rows.push_back({getText(secret, "name"), json::serialize(secret.at("version")),
                    getText(secret, "updated_at")});
  }
  print(asJson ? formatJson(secrets) + "\n" : formatTable(rows));
  co_return 0;
}

Task<int> removeSecrets(Api api, Words names) {
  int status = 0;
  for (const std::string& name : names) {
    try {
      const auto call = co_await api->start("DELETE", pathOf(name), 0);
      co_await call->end();
      co_await api->awaitSuccess(*call);
    } catch (const Error& error) {
      complain(error.what());
      status = exit_code::kFailure;
    }
  }
  co_return status;
}

}  // namespace

std::string readSecretInput(std::string_view what, const std::optional<std::string>& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string value = !path && isatty(STDIN_FILENO) == 1 ? readUnseen(what) : readAll(path);
  if (value.starts_with(kByteOrderMark)) value.erase(0, kByteOrderMark.size());
  while (value.ends_with('\n') || value.ends_with('\r')) value.pop_back();
  Options::require(validUtf8(value) == value, "the value is not UTF-8 text");
  return value;
}

void declareSecretCommands(Commands& line) {
  line.family("secret", "Keep keys that sandboxes can use but not see");

  auto& path = line.keep<std::optional<std::string>>();
  // The usual complaint about an extra word would repeat it.
  const auto refuseValue = [](const Words& words) {
    Options::require(
        words.size() <= 1 && (words.empty() || words[0].find('=') == std::string::npos),
        "give the value on standard input or with --file; other users can read a "
        "command line");
  };
  auto set =
      line.declare("secret set", "Store a secret, or a new value for it, from standard input",
                   "sandlot secret set openai <key.txt",
                   {.usage = "NAME",
                    .least = 1,
                    .most = SIZE_MAX,
                    .missing = "name the secret",
                    .check = refuseValue},
                   [&] { return setSecret(line.api(), line.operands[0], path, line.asJson); });
  set.text("--file", "PATH", path, "Read the value from this file", Options::requirePath);
  line.addJson(set);

  auto list = line.declare("secret ls", "List secrets, without their values", "sandlot secret ls",
                           {}, [&] { return listSecrets(line.api(), line.asJson); });
  line.addJson(list);

  line.declare("secret rm", "Delete secrets", "sandlot secret rm openai",
               {.usage = "NAME...", .least = 1, .most = SIZE_MAX, .missing = "name a secret"},
               [&] { return removeSecrets(line.api(), line.operands); });
}

}  // namespace sandlot::cli
