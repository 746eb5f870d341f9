#pragma once

#include <atomic>

#include "image/oci/manifest.h"
#include "image/oci/reference.h"
#include "image/oci/web.h"

namespace sandlot::image {

// Reads one repository, with one login. Everything blocks, retries, and verifies digests.
class Registry {
 public:
  struct Access {
    Reference reference;
    std::optional<RegistryLogin> login;
    std::vector<std::string> plainHttp;
    AddressCheck mayDial;
    std::stop_token stop;
    std::string authorization;  // What the registry last asked for.
  };

  explicit Registry(Access access);

  // For another thread's Registry, which then need not log in again.
  const Access& access() const { return access_; }
  // What the registry has asked to have shown to the user.
  const std::set<std::string>& warnings() const { return warnings_; }

  Manifest manifest();
  std::string document(const Descriptor& blob);
  // Adds to `received` as the bytes arrive.
  void download(const Descriptor& blob, const fs::path& target, std::atomic<uint64_t>& received);

 private:
  std::string manifestText(const std::string& tagOrDigest);
  std::string urlOf(std::string_view kind, std::string_view name) const;
  void retry(const std::function<void()>& action) const;
  WebResponse fetch(WebRequest request);
  bool logIn(const WebResponse& refusal);
  std::string token(const StringMap& challenge);
  [[noreturn]] void fail(const WebResponse& response) const;

  Access access_;
  WebClient web_;
  std::set<std::string> warnings_;
};

}  // namespace sandlot::image
