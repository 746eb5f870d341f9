#include "api/network/reading.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "http/message.h"

namespace sandlot::api::network {
namespace {

constexpr size_t kMaxHeaderNameBytes = 128;
// These say where a request goes and where it ends, or belong to one hop.
constexpr std::string_view kReservedHeaders[] = {"host",
                                                 "content-length",
                                                 "connection",
                                                 "expect",
                                                 "keep-alive",
                                                 "proxy-authenticate",
                                                 "proxy-authorization",
                                                 "proxy-connection",
                                                 "te",
                                                 "trailer",
                                                 "transfer-encoding",
                                                 "upgrade"};

}  // namespace

std::optional<control::NetworkSettings> readableSettings(const json::object& record) {
  try {
    return control::NetworkSettings::fromRecord(record);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::vector<Field> itemsOf(const Field& list, size_t most) {
  return list ? list.items(0, most) : std::vector<Field>();
}

void refuseText(const Field& field, std::string_view wanted) {
  const std::string_view text = field.anyText();
  const bool isAscii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  field.refuse(fmt::format("is {}, and must be {}{}", quote(text), wanted,
                           isAscii ? "" : "; write an international name in its xn-- form"));
}

void addHeader(egress::HeaderRule& rule, egress::InjectedHeader header, const Field& place) {
  const std::string name = lowerCase(header.name);
  if (!http::isToken(name) || name.size() > kMaxHeaderNameBytes) {
    place.refuse(fmt::format("must name an HTTP header in at most {} bytes, as in Authorization",
                             kMaxHeaderNameBytes));
  }
  if (name.starts_with("x-space-") || std::ranges::count(kReservedHeaders, name) > 0) {
    place.refuse(fmt::format("names the header {}, which a rule cannot set", quote(header.name)));
  }
  for (const egress::InjectedHeader& earlier : rule.headers) {
    if (lowerCase(earlier.name) == name) {
      place.refuse(fmt::format("sets {} a second time in one rule", quote(header.name)));
    }
  }
  rule.headers.push_back(std::move(header));
}

}  // namespace sandlot::api::network
