#include "guest/trust.h"

#include <glob.h>
#include <sys/stat.h>

#include "base/defer.h"
#include "base/files.h"
#include "link/trust_protocol.h"

namespace sandlot::guest {
namespace {

constexpr std::string_view kPemStart = "-----BEGIN CERTIFICATE-----";
constexpr uint64_t kMaxBundleBytes = 16 << 20;
constexpr const char* kAuthorityFile = "/usr/local/share/ca-certificates/sandlot.crt";

// Debian's, Alpine's and Arch's; Red Hat's; SUSE's; LibreSSL's.
constexpr const char* kSystemBundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
// The tools that rebuild those bundles read these folders, and that of kAuthorityFile.
constexpr const char* kAnchorFolders[] = {"/etc/pki/ca-trust/source/anchors",
                                          "/etc/pki/trust/anchors",
                                          "/etc/ca-certificates/trust-source/anchors"};
// Each of these replaces a program's own roots with a file's.
constexpr const char* kBundleVariables[] = {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE",
                                            "CURL_CA_BUNDLE"};
constexpr const char* kNodeVariable = "NODE_EXTRA_CA_CERTS";
// A template may point these, too, at a bundle of its own.
constexpr const char* kOtherVariables[] = {kNodeVariable, "PIP_CERT", "GIT_SSL_CAINFO",
                                           "AWS_CA_BUNDLE"};
// Where Python and its virtual environments usually are. Searching the whole disk is too slow.
constexpr std::string_view kPythonFolders =
    "{/usr,/usr/local,/opt/*,/opt/*/envs/*,{,/app,/code,/root,/home/*}/{.local,.venv,venv}}"
    "/lib/python3*";

std::vector<std::string> pathsMatching(const std::string& pattern) {
  glob_t found{};
  const Defer release([&] { globfree(&found); });
  glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

// Empty unless it is a file of certificates: a user's link must not lead root's write elsewhere.
std::string readBundle(const fs::path& path) {
  std::error_code absent;
  if (!fs::is_regular_file(path, absent) || fs::file_size(path, absent) > kMaxBundleBytes)
    return {};
  std::string content = openFile(path, O_RDONLY | O_NONBLOCK).readToEnd();
  return content.find(kPemStart) == std::string::npos ? std::string() : content;
}

class TrustInstaller {
 public:
  explicit TrustInstaller(const link::TrustRequest& request) : request_(request) {}

  link::Environment install(const link::Environment& ofSandbox) {
    tolerating([&] { place(kAuthorityFile); });
    for (const fs::path folder : kAnchorFolders) {
      tolerating([&] { fs::is_directory(folder) ? place(folder / "sandlot.crt") : void(); });
    }
    tolerating([&] { place("/etc/ssl/certs/" + request_.subjectHash + ".0"); });
    link::Environment environment = extendSystemBundles();
    environment[kNodeVariable] = kAuthorityFile;
    extendCertifi();
    const auto extendNamed = [&](const char* name) {
      if (ofSandbox.contains(name)) tolerating([&] { extend(ofSandbox.at(name)); });
    };
    std::ranges::for_each(kBundleVariables, extendNamed);
    std::ranges::for_each(kOtherVariables, extendNamed);
    return environment;
  }

 private:
  // A full disk or an odd image must not keep the sandbox from waking.
  static void tolerating(const Action& step) {
    try {
      step();
    } catch (const std::exception& failure) {
      report(std::string("cannot trust the host's certificate authority: ") + failure.what());
    }
  }

  void place(const fs::path& path) const {
    if (readBundle(path) == request_.certificate) return;
    fs::create_directories(path.parent_path());
    fs::remove(path);
    writeFile(path, request_.certificate, 0644);
  }

  // Whether the file is a bundle with other certificates than this one.
  bool extend(const fs::path& path) const {
    const std::string content = readBundle(path);
    if (content.empty()) return false;
    if (content.find(request_.certificate) == std::string::npos) {
      const Fd file = openFile(path, O_WRONLY | O_APPEND | O_NONBLOCK);
      // Half a certificate would make the whole bundle unreadable.
      Defer undo([&] { tolerating([&] { file.resize(content.size()); }); });
      file.write("\n" + request_.certificate);
      undo.dismiss();
    }
    return content.find(kPemStart) != content.rfind(kPemStart);
  }

  link::Environment extendSystemBundles() const {
    link::Environment environment;
    for (const char* bundle : kSystemBundles) {
      tolerating([&] {
        // Without the public roots in it, a bundle would be worse than a program's own.
        if (!extend(bundle)) return;
        for (const char* name : kBundleVariables) environment.emplace(name, bundle);
      });
    }
    tolerating([&] { fs::exists(kSystemBundles[0]) ? void() : place(kSystemBundles[0]); });
    return environment;
  }

  // For code that asks certifi itself, and for processes that are running already.
  void extendCertifi() const {
    for (const std::string& python : pathsMatching(std::string(kPythonFolders) + "/*-packages")) {
      for (const char* copy : {"/certifi/cacert.pem", "/pip/_vendor/certifi/cacert.pem"}) {
        tolerating([&] { extend(python + copy); });
      }
    }
  }

  const link::TrustRequest& request_;
};

}  // namespace

void serveTrust(Dispatcher& dispatcher, Machine& machine) {
  const auto serve = [&](link::TrustRequest request, const Reply& reply) {
    const auto result = std::make_shared<link::Environment>();
    offload(
        [result, request = std::move(request), ofSandbox = machine.identity().environment] {
          *result = TrustInstaller(request).install(ofSandbox);
        },
        [result, reply, &machine](const std::exception_ptr& failure) {
          if (failure) return reply.fail(Error::from(failure));
          machine.addDefaults(*result);
          reply.succeed();
        });
  };
  dispatcher.onDeferred<link::TrustRequest>(link::Method::Trust, serve);
}

}  // namespace sandlot::guest
