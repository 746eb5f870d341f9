#include "image/oci/registry.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>

#include "base/crypto.h"
#include "base/text.h"
#include "image/layers/tar_file.h"

namespace sandlot::image {
namespace {

constexpr unsigned kTries = 5;
constexpr auto kFirstPause = 250ms;
constexpr uint32_t kLongestPauseSeconds = 30;
constexpr std::string_view kRetryAfterDetail = "registry_retry_after";
constexpr size_t kMaxWarnings = 10;
constexpr long kPartialContent = 206;
constexpr const char* kAcceptManifests =
    "Accept: application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json";

auto into(std::string& text) {
  text.clear();
  return [&text](long, std::string_view bytes) {
    if (text.size() + bytes.size() > kMaxDocumentBytes) {
      refuseImage(fmt::format("the registry sent a document over {} MiB", kMaxDocumentBytes >> 20));
    }
    text += bytes;
  };
}

// Reads: realm="https://...",service="...",scope="repository:a:pull,push"
StringMap parametersOf(std::string_view text) {
  StringMap parameters;
  for (size_t equals = 0; (equals = text.find('=')) != std::string_view::npos;) {
    const std::string_view before = trim(text.substr(0, equals));
    const std::string name = lowerCase(before.substr(before.find_last_of(", ") + 1));
    text = trim(text.substr(equals + 1));
    const bool quoted = text.starts_with('"');
    if (quoted) text.remove_prefix(1);
    const size_t end = std::min(text.find(quoted ? '"' : ','), text.size());
    parameters.emplace(name, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parameters;
}

std::string basic(const std::optional<RegistryLogin>& login) {
  return login ? "Basic " + toBase64(login->username + ":" + login->password) : "";
}

void requireSize(std::string_view what, const Descriptor& blob, uint64_t size) {
  if (size == blob.size) return;
  refuseImage(fmt::format("{} has {} bytes, and its manifest says {}", what, size, blob.size));
}

// A blob on its way into a file. It survives a broken connection.
class Download {
 public:
  Download(const Descriptor& blob, const fs::path& target, std::atomic<uint64_t>& received)
      : blob_(blob), file_(openFile(target, O_WRONLY | O_CREAT | O_EXCL)), received_(received) {}

  void resume(WebRequest& request) {
    fresh_ = true;
    if (size_ > 0) request.headers.push_back(fmt::format("Range: bytes={}-", size_));
    request.take = [this](long status, std::string_view bytes) { take(status, bytes); };
  }

  // A connection may break after the last byte, and no range begins there.
  bool isWhole() const { return size_ > 0 && size_ == blob_.size; }

  void verify() {
    requireDigest("a layer", blob_.digest, "sha256:" + toHex(hash_.finish()));
    requireSize("a layer", blob_, size_);
  }

 private:
  void take(long status, std::string_view bytes) {
    if (std::exchange(fresh_, false) && status != kPartialContent) {
      received_ -= std::exchange(size_, 0);
      hash_ = Sha256();
    }
    if (size_ + bytes.size() > blob_.size) {
      refuseImage(fmt::format("the layer {} is larger than its manifest says", blob_.digest));
    }
    file_.writeAt(size_, bytes);
    hash_.add(bytes);
    size_ += bytes.size();
    received_ += bytes.size();
  }

  const Descriptor& blob_;
  Fd file_;
  std::atomic<uint64_t>& received_;
  Sha256 hash_;
  uint64_t size_ = 0;
  bool fresh_ = true;
};

}  // namespace

Registry::Registry(Access access)
    : access_(std::move(access)), web_(access_.plainHttp, access_.mayDial, access_.stop) {}

Manifest Registry::manifest() {
  const Reference& reference = access_.reference;
  const std::string top = manifestText(reference.digest.empty() ? reference.tag : reference.digest);
  return resolveManifest(parseImageJson(top, "the registry's answer"),
                         [this](const std::string& digest) { return manifestText(digest); });
}

std::string Registry::manifestText(const std::string& tagOrDigest) {
  std::string text;
  std::string expected = tagOrDigest;
  retry([&] {
    const WebResponse response = fetch({.url = urlOf("manifests", tagOrDigest),
                                        .headers = {kAcceptManifests},
                                        .take = into(text)});
    if (!isDigest(tagOrDigest)) expected = response.header("docker-content-digest");
  });
  // The digest of a signed manifest of schema 1 is of only a part of it. It is refused later.
  const bool signedManifest = !isDigest(tagOrDigest) && text.find("\"fsLayers\"") != text.npos;
  if (isDigest(expected) && !signedManifest)
    requireDigest("the manifest", expected, digestOf(text));
  return text;
}

std::string Registry::document(const Descriptor& blob) {
  std::string text;
  retry([&] { fetch({.url = urlOf("blobs", blob.digest), .take = into(text)}); });
  requireDigest("the image's configuration", blob.digest, digestOf(text));
  requireSize("the image's configuration", blob, text.size());
  return text;
}

void Registry::download(const Descriptor& blob, const fs::path& target,
                        std::atomic<uint64_t>& received) {
  Download download(blob, target, received);
  retry([&] {
    if (download.isWhole()) return;
    WebRequest request{.url = urlOf("blobs", blob.digest)};
    download.resume(request);
    fetch(std::move(request));
  });
  download.verify();
}

std::string Registry::urlOf(std::string_view kind, std::string_view name) const {
  const std::string host = access_.reference.apiHost();
  return fmt::format("{}://{}/v2/{}/{}/{}", web_.speaksPlainHttp(host) ? "http" : "https", host,
                     access_.reference.repository, kind, name);
}

void Registry::retry(const std::function<void()>& action) const {
  for (unsigned tries = 1;; ++tries) {
    Duration pause = kFirstPause * (1 << (tries - 1));
    try {
      return action();
    } catch (const Error& error) {
      if (error.code() != Code::ServiceUnavailable) throw;
      if (tries == kTries) {
        throw Error(error.code(), fmt::format("{} (tried {} times)", error.what(), tries));
      }
      const uint32_t asked = parseNumber<uint32_t>(error.detail(kRetryAfterDetail)).value_or(0);
      if (asked > kLongestPauseSeconds) {
        throw Error(error.code(), fmt::format("{}; try again in {} s", error.what(), asked));
      }
      pause = std::max<Duration>(pause, 1s * asked);
    }
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, access_.stop, pause, [] { return false; });
    throwIfStopped(access_.stop);
  }
}

WebResponse Registry::fetch(WebRequest request) {
  request.authorization = access_.authorization;
  WebResponse response = web_.get(request);
  // Only the registry itself may say where the login goes. A token may also have expired.
  if (response.status == 401 && response.fromOrigin && logIn(response)) {
    request.authorization = access_.authorization;
    response = web_.get(request);
  }
  for (const auto& [name, value] : response.headers) {
    constexpr std::string_view kPrefix = "299 - \"";
    if (name == "warning" && value.starts_with(kPrefix) && warnings_.size() < kMaxWarnings) {
      warnings_.insert(value.substr(kPrefix.size(), value.size() - kPrefix.size() - 1));
    }
  }
  if (response.status / 100 != 2) fail(response);
  return response;
}

bool Registry::logIn(const WebResponse& refusal) {
  std::string authorization;
  for (const auto& [name, challenge] : refusal.headers) {
    if (name != "www-authenticate") continue;
    const std::string scheme = lowerCase(challenge.substr(0, challenge.find(' ')));
    if (scheme == "basic") authorization = basic(access_.login);
    if (scheme == "bearer") {
      authorization = "Bearer " + token(parametersOf(challenge));
      break;
    }
  }
  access_.authorization = authorization;
  return !authorization.empty();
}

std::string Registry::token(const StringMap& challenge) {
  if (!challenge.contains("realm")) refuseImage("the registry wants a token, and names no server");
  std::string url = challenge.at("realm");
  // A registry may know the repository by another name than the one in its URL.
  const std::string scopes = challenge.contains("scope") && !challenge.at("scope").empty()
                                 ? challenge.at("scope")
                                 : "repository:" + access_.reference.repository + ":pull";
  for (const std::string_view scope : split(scopes, ' ')) {
    const char separator = url.find('?') == std::string::npos ? '?' : '&';
    url += fmt::format("{}scope={}", separator, percentEncoded(scope));
  }
  if (challenge.contains("service")) url += "&service=" + percentEncoded(challenge.at("service"));

  std::string text;
  const WebResponse response =
      web_.get({.url = url, .authorization = basic(access_.login), .take = into(text)});
  if (response.status / 100 != 2) fail(response);
  json::error_code malformed;
  const json::value answer = json::parse(text, malformed);
  std::string granted = textAt(answer, "/token");
  if (granted.empty()) granted = textAt(answer, "/access_token");
  if (granted.empty() || std::ranges::any_of(granted, [](char letter) { return letter < ' '; })) {
    refuseImage(fmt::format("{} gave no token that can be used", response.host));
  }
  return granted;
}

void Registry::fail(const WebResponse& response) const {
  json::error_code malformed;
  const std::string said = textAt(json::parse(response.complaint, malformed), "/errors/0/message");
  const std::string answer = fmt::format("{} answered {}{}", response.host, response.status,
                                         said.empty() ? "" : ", " + quote(said));
  const long status = response.status;
  if (status == 401 || status == 403) {
    throw Error(
        Code::Forbidden,
        answer + (access_.login ? "; check the user name, the password and the image's name"
                                : "; the image is private and needs a login, or is absent"));
  }
  if (status == 404) throw Error(Code::NotFound, answer + "; check the image's name and tag");
  const bool mayPass = status == 408 || status == 429 || status >= 500;
  if (!mayPass) throw Error(Code::InvalidRequest, answer);
  throw Error(Code::ServiceUnavailable, answer)
      .with(std::string(kRetryAfterDetail), response.header("retry-after"));
}

}  // namespace sandlot::image
