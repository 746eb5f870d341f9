#include "api/e2b/requests.h"

#include <fmt/format.h>

#include "api/e2b/destination.h"
#include "api/json_body.h"
#include "api/network/e2b_policy.h"
#include "base/text.h"

namespace sandlot::api::e2b {
namespace {

using store::Action;

constexpr size_t kMaxEntries = 1024;
constexpr size_t kMaxKeyBytes = 1024;
constexpr size_t kMaxMetadataBytes = 64 << 10;
constexpr size_t kMaxEnvironmentBytes = 256 << 10;
// Linux starts no program with a variable of over 128 KiB.
constexpr size_t kMaxValueBytes = 120 << 10;
constexpr size_t kMaxFilterPairs = 64;

StringMap readStrings(const Field& field, size_t mostBytes) {
  StringMap strings;
  if (!field) return strings;
  size_t total = 0;
  for (const auto& [key, entry] : field.entries(kMaxEntries)) {
    if (key.empty() || key.size() > kMaxKeyBytes || key.find('\0') != std::string_view::npos) {
      entry.refuse(fmt::format("must have a key of 1 to {} bytes, without NUL", kMaxKeyBytes));
    }
    total += key.size() + strings.emplace(key, entry.text(kMaxValueBytes)).first->second.size();
  }
  if (total > mostBytes) {
    field.refuse(fmt::format("holds {} bytes in all, and may hold at most {}", total, mostBytes));
  }
  return strings;
}

StringMap readEnvironment(const Field& field) {
  StringMap environment = readStrings(field, kMaxEnvironmentBytes);
  for (const auto& [name, value] : environment) {
    if (name.find('=') != std::string::npos) {
      field.refuse(fmt::format("must not have '=' in a name, as {} has", quote(name)));
    }
  }
  return environment;
}

store::Expiry readExpiry(const Field& body, Duration defaultTimeout) {
  const bool pauses = body["autoPause"].booleanOr(false);
  const bool keepsMemory = body["autoPauseMemory"].booleanOr(true);
  const bool resumes = body["autoResume"] && body["autoResume"]["enabled"].booleanOr(false);
  if (!keepsMemory && (!pauses || resumes)) {
    body["autoPauseMemory"].refuse("may be false only with autoPause on and autoResume off");
  }
  const Duration timeout = body["timeout"] ? readTimeout(body["timeout"]) : defaultTimeout;
  const Action pause = keepsMemory ? Action::Suspend : Action::Stop;
  return {.timeout = timeout,
          .action = pauses ? pause : Action::Delete,
          .renewedByAccess = false,
          .wakeOnAccess = resumes,
          .timeoutAfterWake = std::max(timeout, kDefaultTimeout)};
}

std::string readHostMask(const Field& field) {
  std::string mask = field.text(300);
  const auto fits = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("._-:[]${}").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!std::ranges::all_of(mask, fits)) {
    field.refuse("must be a host with an optional port, as in localhost:${PORT}");
  }
  return mask;
}

store::Inbound readInbound(const Field& network) {
  store::Inbound inbound{.isPublic = true, .everyPort = true};
  if (!network) return inbound;
  inbound.isPublic = network["allowPublicTraffic"].booleanOr(true);
  if (!network["exposeLocalhostPorts"].booleanOr(true)) {
    throw unsupported("turning network.exposeLocalhostPorts off");
  }
  if (const Field mask = network["maskRequestHost"]) inbound.hostMask = readHostMask(mask);
  if (const Field ports = network["httpsPorts"]) {
    for (const Field& item : ports.items(0, kMaxEntries)) {
      const auto port = static_cast<uint16_t>(item.integer(1, UINT16_MAX));
      if (port == kEnvdPort) item.refuse("must not be envd's port");
      inbound.httpsPorts.push_back(port);
    }
  }
  return inbound;
}

bool isFilled(const Field& field) {
  const json::value& value = field.value();
  return field && !(value.is_array() && value.get_array().empty()) &&
         !(value.is_object() && value.get_object().empty());
}

void refuseUnsupported(const Field& body) {
  for (const auto* name : {"volumeMounts", "pausedRetentionSeconds"}) {
    if (isFilled(body[name])) throw unsupported(name);
  }
  if (body["iam"] && isFilled(body["iam"]["tokens"])) throw unsupported("iam");
}

auto decodePairs(const std::string& text) { return http::Target::parse("/?" + text).query; }

}  // namespace

Error unsupported(std::string_view what) {
  return {Code::InvalidRequest,
          fmt::format("{} is not supported by Sandlot; its docs/e2b.md lists what is", what)};
}

std::string sandboxIdOf(const Call& call) {
  const std::string& given = call.parameters.at("id");
  std::string id = fromE2bId(given);
  if (id.empty()) throw control::noSuchSandbox(given);
  return id;
}

Task<json::value> readBody(const Call& call) {
  return receiveJson(call.exchange, kMaxBodyBytes, EmptyBody::EmptyObject);
}

std::optional<int64_t> readNumber(const Call& call, std::string_view name, int64_t least,
                                  int64_t most) {
  const auto text = call.exchange.target().parameter(name);
  if (!text) return std::nullopt;
  const auto number = parseNumber<int64_t>(*text);
  if (!number || *number < least || *number > most) {
    throw Error(Code::InvalidRequest, fmt::format("{} is {}, and must be an integer from {} to {}",
                                                  name, quote(*text), least, most));
  }
  return number;
}

Duration readTimeout(const Field& timeout) { return 1s * timeout.integer(0, INT32_MAX); }

control::NewSandbox readNewSandbox(const Field& body, Duration defaultTimeout) {
  refuseUnsupported(body);
  control::NewSandbox request;
  request.templateReference = lowerCase(body["templateID"].nonEmptyText(384));
  request.environment = readEnvironment(body["envVars"]);
  for (const auto& [key, value] : readStrings(body["metadata"], kMaxMetadataBytes)) {
    request.metadata[key] = value;
  }
  if (const Field cpus = body["cpuCount"]) request.resources.vcpus = cpus.integer(1, 32);
  if (const Field size = body["memoryMB"]) request.resources.memoryMib = size.integer(512, 1 << 20);
  request.expiry = readExpiry(body, defaultTimeout);
  request.inbound = readInbound(body["network"]);
  if (const Field flag = body["allow_internet_access"]) request.allowsInternet = flag.boolean();
  request.network = network::readE2bPolicy(body["network"], request.allowsInternet);
  return request;
}

StringMap readMetadataFilter(std::string_view text) {
  const auto malformed = [&] {
    return Error(
        Code::InvalidRequest,
        fmt::format("metadata is {}, and must be up to {} URL-encoded pairs, as in a=1&b=2",
                    quote(text), kMaxFilterPairs));
  };
  StringMap filter;
  if (text.empty()) return filter;
  for (const std::string_view item : split(text, '&')) {
    const auto once = decodePairs(std::string(item));
    if (once.size() != 1 || item.find('=') == std::string_view::npos) throw malformed();
    const auto twice = decodePairs(once[0].first + "=" + once[0].second);
    if (twice.size() != 1 || filter.size() == kMaxFilterPairs) throw malformed();
    filter.insert(twice[0]);
  }
  return filter;
}

}  // namespace sandlot::api::e2b
