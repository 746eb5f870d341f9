#include "api/native/events.h"

#include <fmt/format.h>

#include "api/native/errors.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::api::native {
namespace {

namespace event = control::event;

constexpr std::string_view kNodeId = "local";
constexpr auto kOutputNames = enumNames<link::OutputKind>("stdout", "stderr");
constexpr auto kChangeNames =
    enumNames<link::FileEventKind>("created", "modified", "removed", "renamed", "chmod", "unknown");
constexpr auto kCloseReasonNames = enumNames<event::CloseReason>(
    "client_closed", "backend_closed", "revoked", "error", "backend_reconnecting");

struct Encoder {
  const std::string& sessionId;

  http::Event operator()(const event::Attached& attached) const {
    return makeEvent("attached", {{"session_id", sessionId},
                                  {"route_generation", attached.generation},
                                  {"current_node_id", kNodeId}});
  }

  http::Event operator()(const event::ProcessStarted& started) const {
    return makeEvent("process_started", {{"process_id", sessionId}, {"pid", started.pid}});
  }

  // Nearly all of the bytes come this way, and none of them needs escaping.
  http::Event operator()(const link::OutputChunk& chunk) const {
    http::Event encoded{std::string(kOutputNames[chunk.kind]), {}, std::to_string(chunk.sequence)};
    const std::string base64 = toBase64(chunk.bytes);
    encoded.data =
        fmt::format(R"({{"type":"{}","seq":{},"data_base64":")", encoded.name, encoded.id);
    encoded.data.reserve(encoded.data.size() + base64.size() + 2);
    encoded.data.append(base64).append("\"}");
    return encoded;
  }

  http::Event operator()(const event::ProcessExited& exited) const {
    return makeEvent("process_exited", {{"process_id", sessionId},
                                        {"exit_code", exited.exit.code},
                                        {"status", kExitStatusNames[exited.exit.kind]},
                                        {"output_truncated", exited.outputTruncated}});
  }

  http::Event operator()(const event::Reconnecting& reconnecting) const {
    return makeEvent("backend_reconnecting", {{"route_generation", reconnecting.generation},
                                              {"reason", "worker_unavailable"}});
  }

  http::Event operator()(const event::Reconnected& reconnected) const {
    return makeEvent("backend_reconnected",
                     {{"route_generation", reconnected.generation}, {"current_node_id", kNodeId}});
  }

  http::Event operator()(const event::Gap& gap) const {
    const auto* reason = gap.cursorUnknown ? "cursor_replay_unavailable" : "cursor_out_of_window";
    http::Event encoded = makeEvent("resync_required", {{"reason", reason}});
    encoded.id = std::to_string(gap.cursor);
    return encoded;
  }

  http::Event operator()(const link::FileEvent& change) const {
    return makeEvent("file_event", {{"seq", change.sequence},
                                    {"path", validUtf8(change.path)},
                                    {"kind", kChangeNames[change.kind]}});
  }

  http::Event operator()(const event::ChangesMissed&) const {
    return makeEvent("resync_required", {{"reason", "file_watch_restarted"}});
  }

  http::Event operator()(const event::Failed& failed) const {
    return errorEvent(failed.notStarted ? "process_not_started" : "backend_stream_error",
                      failed.error);
  }

  http::Event operator()(const event::Closed& closed) const {
    return makeEvent("closed", {{"reason", kCloseReasonNames[closed.reason]}});
  }
};

}  // namespace

http::Event encodeEvent(const std::string& sessionId, const event::Any& event) {
  return std::visit(Encoder{sessionId}, event);
}

http::Event makeEvent(std::string_view type, const json::object& fields) {
  json::object data;
  data["type"] = type;
  data.insert(fields.begin(), fields.end());
  return {std::string(type), json::serialize(data)};
}

http::Event errorEvent(std::string_view code, const Error& error) {
  return makeEvent("error", errorFields(code, error));
}

Attached::Attached(http::Exchange& exchange, std::shared_ptr<control::Attachment> attachment)
    : attachment_(std::move(attachment)),
      watch_(exchange.onHangUp([this] { attachment_->close(event::CloseReason::Client); })) {}

Task<> relayEvents(control::Attachment& attachment, http::EventWriter& writer) {
  while (true) {
    const auto next = co_await attachment.next(after(kKeepAlive));
    if (!next) {
      co_await writer.comment("keep-alive");
      continue;
    }
    const http::Event encoded = encodeEvent(attachment.sessionId(), *next);
    co_await writer.send(encoded.name, encoded.data, encoded.id);
    if (std::holds_alternative<event::Closed>(*next)) co_return;
  }
}

}  // namespace sandlot::api::native
