#include "api/gateway/envelope.h"

#include "base/json.h"

namespace sandlot::api::gateway {
namespace {

constexpr std::string_view kEnvelopeHeader = "Sandlot-Envelope";
// Adding a member needs no new format, since readers pass over those that they do not know.
constexpr int kEnvelopeFormat = 1;

Envelope parseEnvelope(std::string_view text) {
  const json::value fields = json::parse(text);
  if (get<int>(fields, "format") > kEnvelopeFormat) throw std::range_error("a newer format");
  return {.plane = kPlaneNames.find(getText(fields, "plane")).value(),
          .nodeId = getText(fields, "node"),
          .sandboxId = getText(fields, "sandbox"),
          .epoch = get<int64_t>(fields, "epoch"),
          .client = {getText(fields, "host"), get<uint16_t>(fields, "port")},
          .secure = get<bool>(fields, "secure"),
          .domain = getText(fields, "domain"),
          .receipt = getText(fields, "receipt")};
}

}  // namespace

void Envelope::putInto(http::Headers& headers) const {
  const json::object fields{{"format", kEnvelopeFormat},
                            {"plane", kPlaneNames[plane]},
                            {"node", nodeId},
                            {"sandbox", sandboxId},
                            {"epoch", epoch},
                            {"host", client.host},
                            {"port", client.port},
                            {"secure", secure},
                            {"domain", domain},
                            {"receipt", receipt}};
  headers.set(kEnvelopeHeader, json::serialize(fields));
}

Envelope Envelope::takeFrom(http::Headers& headers) {
  try {
    Envelope envelope = parseEnvelope(headers.get(kEnvelopeHeader));
    headers.remove(kEnvelopeHeader);
    return envelope;
  } catch (const std::exception&) {
    throw Error(Code::InvalidRequest,
                "this node cannot read what the gateway sent; run the same version on both");
  }
}

}  // namespace sandlot::api::gateway
