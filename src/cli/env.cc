#include "cli/commands.h"
#include "cli/output.h"

namespace sandlot::cli {

Task<int> printEnvironment(Settings settings, bool asJson) {
  const auto server = findServer(settings.dataDir);
  if (!server) throw noServer(settings.dataDir);
  json::object variables;
  variables["SANDLOT_URL"] = server->publicUrl;
  variables["SANDLOT_API_KEY"] = server->apiKey;
  variables["SPACE_API_URL"] = server->publicUrl;
  variables["SPACE_DATA_PLANE_URL"] = server->publicDataUrl;
  variables["SPACE_API_TOKEN"] = server->apiKey;
  variables["E2B_API_URL"] = server->publicUrl;
  variables["E2B_SANDBOX_URL"] = server->publicDataUrl;
  variables["E2B_VOLUME_API_URL"] = server->publicDataUrl;
  variables["E2B_DOMAIN"] = server->domain;
  variables["E2B_API_KEY"] = server->e2bApiKey;
  if (asJson) {
    printJson(variables);
    co_return 0;
  }
  std::string exports;
  for (const auto& [name, value] : variables) {
    exports += "export " + std::string(name) + "=" + shellQuote(value.as_string()) + "\n";
  }
  print(exports);
  co_return 0;
}

}  // namespace sandlot::cli
