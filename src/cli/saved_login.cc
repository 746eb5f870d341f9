#include "cli/saved_login.h"

#include "base/json.h"
#include "cli/configuration.h"

namespace sandlot::cli {
namespace {

constexpr int kLoginFormat = 1;

// Empty for a user with no home.
fs::path loginFile() {
  const fs::path folder = xdgFolder("XDG_CONFIG_HOME", ".config");
  return folder.empty() ? folder : folder / "login.json";
}

}  // namespace

std::optional<ServerAddress> loadLogin() {
  // A service's user may have a home that it cannot enter.
  std::error_code ignored;
  if (!fs::exists(loginFile(), ignored)) return std::nullopt;
  const auto saved = readDocument(loginFile(), kLoginFormat);
  if (!saved) return std::nullopt;
  return ServerAddress{.url = getText(*saved, "url"),
                       .dataUrl = getText(*saved, "data_url"),
                       .apiKey = getText(*saved, "token")};
}

void saveLogin(const ServerAddress& login) {
  const fs::path path = loginFile();
  if (path.empty()) {
    throw Error(Code::FailedPrecondition, "there is no folder to keep the login in; set HOME");
  }
  if (!fs::exists(path.parent_path())) makePrivateFolder(path.parent_path());
  writeDocument(path, kLoginFormat,
                {{"url", login.url}, {"data_url", login.dataUrl}, {"token", login.apiKey}});
}

void forgetLogin() { fs::remove(loginFile()); }

}  // namespace sandlot::cli
