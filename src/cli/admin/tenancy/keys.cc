#include "cli/admin/tenancy/common.h"
#include "cli/output.h"
#include "control/tenancy/directory.h"

namespace sandlot::cli::tenancy {
namespace {

struct KeyOptions {
  std::string organization;
  std::optional<std::string> user;
  bool withoutUser = false;
  Words surfaces;
  Words scopes;
  std::optional<std::string> lifetime;
};

const Columns kKeyColumns{{"NAME", "/name"},
                          {"SURFACES", "/allowed_surfaces"},
                          {"SCOPES", "/scopes"},
                          {"EXPIRES", "/expires_at"},
                          {"REVOKED", "/revoked_at"},
                          {"USER", "/user_id"},
                          {"ID", "/id"}};

// The secret alone is on standard output, for $(...).
void printIssuedKey(const json::value& issued, bool asJson) {
  if (asJson) return printJson(issued);
  print(printable(getText(issued, "secret")) + "\n");
  complain(fmt::format("this is the secret of {}; it is not shown again",
                       getText(issued.at("api_key"), "id")));
}

Task<int> listKeys(const Commands& line, KeyOptions options) {
  const Api api = line.api();
  const std::string path = co_await organizationPath(api, options.organization);
  const json::array keys = co_await api->listAll(path + "/api-keys");
  printRecords(keys, kKeyColumns, line.asJson);
  co_return 0;
}

Task<json::value> ownerOfNewKey(Api api, std::string organizationId, KeyOptions options) {
  if (options.withoutUser) co_return nullptr;
  if (options.user) {
    const std::string id = co_await findUser(api, organizationId, *options.user);
    co_return json::value(id);
  }
  const json::value me = co_await api->get("/auth/v1/me");
  Options::require(!me.at("user").is_null() && getText(me.at("org"), "id") == organizationId,
                   "say whose key it is with --user, or pass --no-user for one that only reads");
  co_return me.at("user").at("id");
}

Task<int> createKey(const Commands& line, KeyOptions options) {
  const Api api = line.api();
  const std::string id = co_await findOrganization(api, options.organization);
  const json::value owner = co_await ownerOfNewKey(api, id, options);
  if (options.surfaces.empty()) options.surfaces.emplace_back("native");
  json::object request{{"name", line.operands[0]},
                       {"user_id", owner},
                       {"allowed_surfaces", json::value_from(options.surfaces)},
                       {"expires_in", orNull(options.lifetime)}};
  if (!options.scopes.empty()) request["scopes"] = json::value_from(options.scopes);
  const json::value issued =
      co_await api->send("POST", kAdmin + "/orgs/" + id + "/api-keys", request);
  printIssuedKey(issued, line.asJson);
  co_return 0;
}

Task<int> revokeKey(const Commands& line, KeyOptions options) {
  const Api api = line.api();
  const std::string path = co_await organizationPath(api, options.organization);
  const json::value key =
      co_await api->send("DELETE", path + "/api-keys/" + http::percentEncode(line.operands[0]));
  printRecords(key, kKeyColumns, line.asJson);
  co_return 0;
}

Task<int> replaceMasterKey(const Commands& line, KeyOptions options) {
  const Api api = line.api();
  const std::string path = co_await organizationPath(api, options.organization);
  const json::value issued = co_await api->send("POST", path + "/master-key");
  printIssuedKey(issued, line.asJson);
  co_return 0;
}

std::unique_ptr<store::Database> openServersDatabase(const Settings& settings) {
  if (settings.isInFleet()) return store::openPostgres(settings.postgres);
  const fs::path file = settings.dataDir / kDatabaseFileName;
  Options::require(fs::exists(file),
                   file.string() + " does not exist; pass the server's --data-dir or --config");
  return store::openSqlite(file);
}

Task<int> recoverAccess(Settings settings, bool asJson) {
  const auto database = co_await offload([&] { return openServersDatabase(settings); });
  control::Directory directory(*database);
  const control::IssuedKey issued = co_await directory.recoverAccess();
  json::object answer{{"secret", issued.secret}};
  answer["api_key"].emplace_object()["id"] = issued.key.id;
  printIssuedKey(answer, asJson);
  co_return 0;
}

}  // namespace

void declareKeyCommands(Commands& line) {
  line.family("admin key", "Manage an organization's API keys");
  auto& options = line.keep<KeyOptions>();
  const auto declare = [&](const std::string& verb, const char* summary, const std::string& example,
                           const Operands& operands,
                           Task<int> (*start)(const Commands&, KeyOptions)) {
    auto declared =
        line.declare("admin key " + verb, summary, "sandlot admin key " + verb + example, operands,
                     [&line, &options, start] { return start(line, options); });
    addOrganizationOption(declared, options.organization);
    line.addJson(declared);
    return declared;
  };
  declare("ls", "List keys, without their secrets", " --org acme", {}, listKeys);
  auto create = declare("create", "Issue a key and print its secret",
                        " ci --scope sandboxes:write --expires-in 90d",
                        exactly(1, "NAME", "give the key a name"), createKey);
  create.text("--user", "USER", options.user, "Whom it acts as, by email or id (you)");
  create.flag("--no-user", options.withoutUser, "Tie it to nobody, so that it only reads");
  create.excludeEachOther("--user", "--no-user");
  create.words("--surface", "API", options.surfaces,
               "native (default), or ecw for E2B; repeatable");
  create.words("--scope", "SCOPE", options.scopes, "Allow only this; repeatable");
  create.text("--expires-in", "TIME", options.lifetime, "How long it lasts, such as 90d (for ever)",
              Options::requireDuration);
  declare("revoke", "Revoke a key", " key_01900000-0000-7000-8000-000000000000",
          exactly(1, "KEY", "name a key by its id"), revokeKey);
  declare("master", "Issue an organization's master key, and revoke the last", " --org acme", {},
          replaceMasterKey);

  auto recover = line.declare("admin key recover",
                              "Write a new operator's key straight into the server's database",
                              "sandlot admin key recover --data-dir /var/lib/sandlot", {},
                              [&] { return recoverAccess(line.settings(), line.asJson); });
  line.addJson(recover);
}

}  // namespace sandlot::cli::tenancy
