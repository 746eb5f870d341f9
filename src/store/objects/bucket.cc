#include "store/objects/bucket.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace sandlot::store {
namespace {

void requireSetting(bool isValid, std::string_view name, std::string_view value,
                    std::string_view rule) {
  if (isValid) return;
  throw Error(Code::InvalidRequest, fmt::format("[s3] {} cannot be {}; {}", name, value, rule));
}

bool hasOnly(std::string_view text, std::string_view marks) {
  return lowerCase(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789" +
                                           std::string(marks)) == std::string::npos;
}

std::string_view withoutSlashes(std::string_view text) {
  while (text.starts_with('/')) text.remove_prefix(1);
  while (text.ends_with('/')) text.remove_suffix(1);
  return text;
}

}  // namespace

Bucket::Bucket(const S3Options& given) : options(given) {
  requireSetting(!given.bucket.empty() && hasOnly(given.bucket, "._-"), "bucket",
                 quote(given.bucket), "give the bucket's name alone");
  requireSetting(!given.region.empty() && hasOnly(given.region, "_-"), "region",
                 quote(given.region), "give one such as us-east-1");
  options.prefix = withoutSlashes(given.prefix);
  const auto isFolder = [](std::string_view part) { return !part.empty() && part[0] != '.'; };
  requireSetting(
      options.prefix.empty() || (hasOnly(options.prefix, "._-/") &&
                                 std::ranges::all_of(split(options.prefix, '/'), isFolder)),
      "prefix", quote(given.prefix),
      "use names of letters, digits, '.', '_' and '-' that begin with no '.', and '/' "
      "between them");
  if (!options.prefix.empty()) options.prefix += '/';

  path = "/" + given.bucket + "/";
  if (given.endpoint.empty()) {
    host = fmt::format("s3.{}.amazonaws.com", given.region);
    if (given.region.starts_with("cn-")) host += ".cn";
    // AWS's certificates do not cover a name with dots.
    if (hasOnly(given.bucket, "-")) {
      host.insert(0, given.bucket + ".");
      path = "/";
    }
    origin = "https://" + host;
    return;
  }
  origin = lowerCase(withoutSlashes(given.endpoint));
  if (origin.starts_with("http://") || origin.starts_with("https://")) {
    host = origin.substr(origin.find("//") + 2);
  }
  // It is not quoted, since it may hold a password.
  requireSetting(!host.empty() && hasOnly(host, "._-:[]"), "endpoint", "that",
                 "give http:// or https://, a host and perhaps a port, and nothing more");
}

}  // namespace sandlot::store
