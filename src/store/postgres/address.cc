#include "store/postgres/address.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sandlot::store::postgres {
namespace {

// Failures that take this long are time-outs.
constexpr Duration kSlowFailure = 2s;

std::string inOneLine(std::string_view text) {
  std::vector<std::string_view> lines = split(trim(text), '\n');
  for (std::string_view& line : lines) line = trim(line);
  return fmt::to_string(fmt::join(lines, " "));
}

// An "@" in these is the end of a password that was not percent-encoded, and errors quote them.
bool leaksPassword(const PQconninfoOption& option) {
  const std::string_view name = option.keyword;
  return (name == "host" || name == "port" || name == "dbname") && option.val != nullptr &&
         std::string_view(option.val).find('@', 1) != std::string_view::npos;
}

bool isWellFormed(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!parsed) return false;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (leaksPassword(*option)) return false;
  }
  return true;
}

}  // namespace

Unreachable::Unreachable(std::string_view reason, bool silent)
    : std::runtime_error(inOneLine(reason)), isSilent(silent) {}

Address::Address(PostgresOptions options) : options_(std::move(options)) {
  // libpq's own complaint would quote the URL, with any password in it.
  if (!isWellFormed(options_.url)) {
    throw Error(Code::InvalidRequest,
                "postgres.url is malformed; write it as postgresql://USER@HOST:PORT/DATABASE, and "
                "put the password in the file that postgres.password_file names");
  }
}

template <typename Call>
auto Address::withParameters(const std::string& password, Call call) const {
  // The URL overrides what comes before it. Empty values count as absent.
  const std::pair<const char*, const char*> parameters[] = {
      {"fallback_application_name", "sandlot"},
      {"target_session_attrs", "read-write"},
      {"connect_timeout", "4"},
      {"tcp_user_timeout", "10000"},
      {"keepalives_idle", "5"},
      {"keepalives_interval", "2"},
      {"dbname", options_.url.c_str()},
      {"password", password.c_str()},
      {"client_encoding", "UTF8"},
      {nullptr, nullptr}};
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : parameters) {
    names.push_back(name);
    values.push_back(value);
  }
  return call(names.data(), values.data(), 1);
}

Handle Address::connect() const {
  std::string password;
  try {
    if (!options_.passwordFile.empty()) password = trim(readFile(options_.passwordFile));
  } catch (const Error& error) {
    throw Error(Code::FailedPrecondition,
                fmt::format("{}; check postgres.password_file", error.what()));
  }
  const Deadline slowFrom = after(kSlowFailure);
  Handle handle(withParameters(password, PQconnectdbParams), PQfinish);
  if (PQstatus(handle.get()) != CONNECTION_OK) {
    throw Unreachable(PQerrorMessage(handle.get()), Deadline::clock::now() >= slowFrom);
  }
  return handle;
}

PGPing Address::ping() const { return withParameters("", PQpingParams); }

}  // namespace sandlot::store::postgres
