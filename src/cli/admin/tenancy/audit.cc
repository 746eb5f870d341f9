#include "cli/admin/tenancy/common.h"

namespace sandlot::cli::tenancy {
namespace {

constexpr size_t kAuditPage = 1000;

struct AuditOptions {
  std::string organization;
  std::optional<std::string> user;
  StringMap filters;
  size_t limit = 100;
};

const Columns kAuditColumns{{"TIME", "/created_at"}, {"USER", "/email"},
                            {"FROM", "/address"},    {"STATUS", "/status"},
                            {"ACTION", "/action"},   {"TARGETS", "/targets"}};

std::string readMoment(const std::string& given) {
  if (const auto ago = parseDuration(given)) return formatTime(now() - *ago);
  Options::require(parseTime(given).has_value(),
                   quote(given) + " is neither an RFC 3339 time nor a span such as 2h");
  return given;
}

Task<int> listAuditEvents(const Commands& line, AuditOptions options) {
  const Api api = line.api();
  if (!options.organization.empty()) {
    const std::string id = co_await findOrganization(api, options.organization);
    options.filters["org_id"] = id;
  }
  if (options.user) {
    const std::string id = co_await findUser(api, options.organization, *options.user);
    options.filters["user_id"] = id;
  }
  json::array events;
  while (events.size() < options.limit) {
    std::string path = fmt::format("{}/audit-events?limit={}", kAdmin,
                                   std::min(kAuditPage, options.limit - events.size()));
    for (const auto& [name, value] : options.filters) {
      path += "&" + name + "=" + http::percentEncode(value);
    }
    const json::value page = co_await api->get(path);
    for (const json::value& event : page.at("data").as_array()) events.push_back(event);
    if (page.at("next_cursor").is_null()) break;
    options.filters["cursor"] = getText(page, "next_cursor");
  }
  printRecords(events, kAuditColumns, line.asJson);
  co_return 0;
}

}  // namespace

void declareAuditCommand(Commands& line) {
  auto& options = line.keep<AuditOptions>();
  auto audit = line.declare("admin audit", "Show who changed what, newest first",
                            "sandlot admin audit --org acme --since 2h --outcome failed", {},
                            [&] { return listAuditEvents(line, options); });
  const auto filter = [&](const char* name, const char* value, const char* parameter,
                          const char* help, bool isMoment = false) {
    audit.add(name, value, help, [&options, parameter, isMoment](const std::string& given) {
      options.filters[parameter] = isMoment ? readMoment(given) : given;
    });
  };
  audit.text("--org", "ORG", options.organization, "Only this organization's, by name or id");
  audit.text("--user", "USER", options.user, "Only by this user, by email or id");
  filter("--key", "ID", "key_id", "Only with this key");
  filter("--target", "ID", "target", "Only those that name this id or name");
  filter("--outcome", "succeeded|failed", "outcome", "Only those that ended so");
  filter("--since", "TIME", "since", "From this time, or this long ago", true);
  filter("--until", "TIME", "until", "Before this time, or this long ago", true);
  audit.number("--limit", "N", options.limit, "At most this many (100)");
  line.addJson(audit);
}

}  // namespace sandlot::cli::tenancy
