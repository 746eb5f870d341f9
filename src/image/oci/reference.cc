#include "image/oci/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "image/oci/options.h"

namespace sandlot::image {
namespace {

// Where the names without a registry are, for every container tool.
constexpr std::string_view kDefaultRegistry = "docker.io";
constexpr std::string_view kOfficial = "library/";
constexpr size_t kMaxName = 255;
constexpr size_t kMaxTag = 128;
constexpr auto kNowhere = std::string_view::npos;

bool isMadeOf(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<uint8_t>(letter)) || punctuation.find(letter) != kNowhere;
  });
}

bool isHost(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon != kNowhere && !text.ends_with(']')) {
    if (!parseNumber<uint16_t>(text.substr(colon + 1))) return false;
    text = text.substr(0, colon);
  }
  if (!text.starts_with('[')) return isMadeOf(text, ".-");
  return text.ends_with(']') && isMadeOf(text.substr(1, text.size() - 2), ":");
}

bool looksLikeHost(std::string_view text) {
  return text.find_first_of(".:") != kNowhere || lowerCase(text) == "localhost";
}

bool isRepository(std::string_view text) {
  return std::ranges::all_of(split(text, '/'), [](std::string_view part) {
    return isMadeOf(part, "._-") && isMadeOf(part.substr(0, 1), "") &&
           isMadeOf(part.substr(part.size() - 1), "");
  });
}

// What follows `prefix` in `name`, if the prefix ends between two parts of it.
std::optional<std::string> beyond(std::string_view name, std::string_view prefix) {
  while (prefix.ends_with('/')) prefix.remove_suffix(1);
  if (!(std::string(name) + "/").starts_with(lowerCase(prefix) + "/")) return std::nullopt;
  return std::string(name.substr(prefix.size()));
}

std::string withoutSlash(std::string text) {
  while (text.ends_with('/')) text.pop_back();
  return text;
}

}  // namespace

Reference Reference::parse(std::string_view text) {
  const auto refusal = [whole = text](std::string_view reason) {
    // What stands before an "@" may be a password.
    const bool mayHoldLogin = whole.find('/', whole.find('@')) != kNowhere;
    return Error(Code::InvalidRequest,
                 fmt::format("{} is not an image's name: {}",
                             mayHoldLogin ? "the text given" : quote(whole), reason));
  };
  if (text.find("://") != kNowhere) throw refusal("leave out the scheme");
  Reference reference{.registry = std::string(kDefaultRegistry)};
  if (const size_t at = text.find('@'); at != kNowhere) {
    reference.digest = text.substr(at + 1);
    if (!isDigest(reference.digest)) throw refusal("after '@' come sha256: and 64 hex digits");
    text = text.substr(0, at);
  }
  if (const size_t slash = text.find('/');
      slash != kNowhere && looksLikeHost(text.substr(0, slash))) {
    const std::string host = lowerCase(text.substr(0, slash));
    if (!isHost(host) || host.size() > kMaxName) throw refusal("its registry is not HOST[:PORT]");
    if (host != "index." + reference.registry && host != reference.apiHost()) {
      reference.registry = host;
    }
    text.remove_prefix(slash + 1);
  }
  if (const size_t colon = text.find(':'); colon != kNowhere) {
    reference.tag = text.substr(colon + 1);
    if (!isMadeOf(reference.tag, "._-") || reference.tag.size() > kMaxTag ||
        !isMadeOf(reference.tag.substr(0, 1), "_")) {
      throw refusal("a tag has up to 128 letters, digits and ._-");
    }
    text = text.substr(0, colon);
  }
  if (!isRepository(text) || text.size() > kMaxName) {
    throw refusal("write [REGISTRY/]NAME[:TAG], with letters, digits and ._- in the name");
  }
  const bool official = reference.registry == kDefaultRegistry && text.find('/') == kNowhere;
  reference.repository = std::string(official ? kOfficial : "") + lowerCase(text);
  if (reference.tag.empty() && reference.digest.empty()) reference.tag = "latest";
  return reference;
}

std::string Reference::text() const {
  std::string name = registry + "/" + repository;
  // Only what parse() would fill in again is left out.
  const std::vector<std::string_view> parts = split(repository, '/');
  if (registry == kDefaultRegistry && !looksLikeHost(parts[0])) {
    name = parts.size() == 2 && repository.starts_with(kOfficial) ? parts[1] : repository;
  }
  return name + (tag.empty() ? "" : ":" + tag) + (digest.empty() ? "" : "@" + digest);
}

std::string Reference::apiHost() const {
  return registry == kDefaultRegistry ? "registry-1." + registry : registry;
}

Reference Reference::mirrored(const std::map<std::string, std::string>& mirrors) const {
  std::vector<std::string> spellings = {registry + "/" + repository};
  if (registry == kDefaultRegistry) {
    spellings.push_back(repository);
    spellings.push_back(Reference{registry, repository}.text());
  }
  Reference result = *this;
  size_t leastLeft = SIZE_MAX;
  for (const auto& [prefix, mirror] : mirrors) {
    for (const std::string& spelling : spellings) {
      const auto left = beyond(spelling, prefix);
      if (!left || left->size() >= leastLeft) continue;
      leastLeft = left->size();
      const bool onlyHost = withoutSlash(mirror).find('/') == kNowhere;
      const Reference there = parse(withoutSlash(mirror) + (onlyHost ? "/" + repository : *left));
      result = {there.registry, there.repository, tag, digest};
    }
  }
  return result;
}

bool isDigest(std::string_view text) {
  return text.starts_with("sha256:") && text.size() == 7 + 64 &&
         text.find_first_not_of("0123456789abcdef", 7) == kNowhere;
}

void validate(const ImageOptions& options) {
  const auto require = [](bool good, std::string_view setting, std::string_view value,
                          std::string_view form) {
    if (good) return;
    throw Error(Code::InvalidRequest, fmt::format("{}: {} is not {}", setting, quote(value), form));
  };
  const auto parses = [](const std::string& name) {
    try {
      Reference::parse(name);
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  for (const auto& [prefix, mirror] : options.mirrors) {
    require(parses(withoutSlash(prefix) + "/x"), "mirrors", prefix, "a registry or a repository");
    require(looksLikeHost(split(mirror, '/')[0]) && parses(withoutSlash(mirror) + "/x"), "mirrors",
            mirror, "HOST[:PORT][/PATH]");
  }
  for (const auto& [image, name] : options.templates) {
    require(parses(image), "templates", image, "an image's name");
  }
  for (const std::string& host : options.plainHttp) {
    require(isHost(host), "plain_http", host, "HOST[:PORT]");
  }
}

}  // namespace sandlot::image
