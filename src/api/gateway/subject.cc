#include "api/gateway/subject.h"

#include <algorithm>
#include <span>

#include "api/e2b/destination.h"
#include "api/e2b/envd/envd.h"
#include "base/ids.h"

namespace sandlot::api::gateway {
namespace {

using Kind = Subject::Kind;
using Segments = std::span<const std::string>;

// Takes the prefix off the path, if the path begins with it.
bool skipPrefix(Segments& path, std::initializer_list<std::string_view> prefix) {
  if (path.size() < prefix.size() || !std::ranges::equal(prefix, path.first(prefix.size()))) {
    return false;
  }
  path = path.subspan(prefix.size());
  return true;
}

bool skipNativeRoot(Segments& path) {
  return skipPrefix(path, {"v1"}) || skipPrefix(path, {"api", "v1"});
}

Subject nativeSubject(Segments path, bool reads) {
  if (path.size() < 2) return {};
  const std::string id = path[1].substr(0, path[1].find(':'));
  if (path[0] == "operations" && isId(id, "op_")) {
    return {.kind = Kind::Operation, .id = id, .readsRecord = reads};
  }
  if (path[0] != "sandboxes" || !isId(id, "sbx_")) return {};
  // It makes a new sandbox, and is asked for just when the old one's owner is gone.
  if (path[1].ends_with(":recover")) return {};
  return {.kind = Kind::Sandbox, .id = id, .readsRecord = reads && path.size() == 2};
}

Subject e2bSubject(Segments path, bool reads) {
  skipPrefix(path, {"v2"});
  Subject subject{.isE2b = true};
  if (path.size() >= 2 && path[0] == "sandboxes") subject.id = e2b::fromE2bId(path[1]);
  if (subject.id.empty()) return subject;
  subject.kind = Kind::Sandbox;
  subject.readsRecord = reads && path.size() == 2;
  return subject;
}

Subject managementSubject(const std::string& method, Segments path) {
  if (method == "OPTIONS") return {};
  const bool reads = method == "GET" || method == "HEAD";
  const bool isNative = skipNativeRoot(path) || skipPrefix(path, {"admin", "api", "v1"});
  return isNative ? nativeSubject(path, reads) : e2bSubject(path, reads);
}

Subject dataSubject(const http::RequestHead& request, const http::Target& target,
                    std::string_view domain) {
  if (const auto destination = e2b::destinationOf(request.headers, domain)) {
    const std::string& id = destination->sandboxId;
    return {.kind = id.empty() ? Kind::Other : Kind::Sandbox, .id = id, .isE2b = true};
  }
  if (e2b::envd::isSignedUrl(target)) {
    return {.kind = request.method == "OPTIONS" ? Kind::Other : Kind::SignedUrl, .isE2b = true};
  }
  Segments path = target.segments;
  const bool namesSession = skipNativeRoot(path) && skipPrefix(path, {"sessions"}) &&
                            !path.empty() && control::isSessionId(path[0]);
  return namesSession ? Subject{.kind = Kind::Session, .id = path[0]} : Subject();
}

}  // namespace

Subject subjectOf(Plane plane, const http::RequestHead& request, const http::Target& target,
                  std::string_view domain) {
  if (plane == Plane::Management) return managementSubject(request.method, target.segments);
  try {
    return dataSubject(request, target, domain);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace sandlot::api::gateway
