#include <fmt/format.h>

#include "api/native/events.h"
#include "api/native/handlers.h"
#include "api/native/requests.h"
#include "api/paging.h"
#include "base/crypto.h"
#include "base/text.h"
#include "control/sessions/process.h"

namespace sandlot::api::native {
namespace {

using control::IssuedSession;

json::object attachJson(const IssuedSession& issued) {
  const std::string base = "/v1/sessions/" + issued.session.id;
  return {{"url", base + "/attach"},
          {"events_url", base + "/events"},
          {"token", issued.token},
          {"expires_at", formatTime(issued.session.tokenExpiresAt)},
          {"token_transport",
           json::array{"first_frame", "sec_websocket_protocol", "authorization_header"}}};
}

json::object commonFields(const store::Session& session) {
  return {{"sandbox_id", session.sandboxId},
          {"state", store::kSessionStateNames[session.state]},
          {"created_at", formatTime(session.createdAt)},
          {"updated_at", formatTime(session.updatedAt)},
          {"expires_at", formatTime(session.expiresAt)}};
}

json::object handleJson(const IssuedSession& issued) {
  json::object handle{{"session_id", issued.session.id},
                      {"process_id", issued.session.id},
                      {"attach", attachJson(issued)}};
  const json::object common = commonFields(issued.session);
  handle.insert(common.begin(), common.end());
  return handle;
}

json::object toJson(const store::Session& session) {
  const std::string kind(store::kSessionKindNames[session.kind]);
  json::object record{{"id", session.id},
                      {"kind", kind},
                      {"reconnect_count", std::max<int64_t>(session.attaches - 1, 0)},
                      {"last_reconnect_reason", nullptr},
                      {"scopes", json::array(1, json::value(kind + ":connect"))},
                      {"target_port", nullptr},
                      {"target_protocol", nullptr},
                      {"target_path", nullptr},
                      {"attach", nullptr}};
  const json::object common = commonFields(session);
  record.insert(common.begin(), common.end());
  return record;
}

json::object toJson(const std::string& id, const control::ProcessResult& result,
                    Encoding encoding) {
  const auto encode = encoding == Encoding::Base64 ? toBase64 : validUtf8;
  json::object answer{{"process_id", id},
                      {"exit_code", result.exit.code},
                      {"status", kExitStatusNames[result.exit.kind]},
                      {"signal", nullptr},
                      {"output_truncated", result.truncated}};
  if (result.exit.signal != 0) answer["signal"] = result.exit.signal;
  answer["stdout"] = encode(result.standardOutput);
  answer["stderr"] = encode(result.standardError);
  return answer;
}

// A repeat under the same key must agree on the command and on `extras`.
Task<IssuedSession> issue(const Call& call, const link::Command& command, json::object extras) {
  const json::object request = control::toRequest(command);
  extras["command"] = request;
  return call.services.sessions.create(call.caller, call.sandboxId(), store::SessionKind::Process,
                                       request, call.key(extras));
}

Task<link::Command> receiveCommand(const Call& call) {
  call.sandboxId();
  const json::value body = co_await call.readJson();
  co_return readCommand(Field(body));
}

Task<Reply> streamCommand(const Call& call, const IssuedSession& issued) {
  control::AttachOptions options;
  options.cursor = call.lastEventId();
  std::shared_ptr<control::Attachment> attachment;
  try {
    attachment = co_await call.services.sessions.attach(issued.session, options,
                                                        after(control::kArrivalPatience));
  } catch (const Error&) {
    // The session exists, so the client gets its handle, and the reason when it attaches.
    co_return jsonReply(201, handleJson(issued));
  }
  const Attached attached(call.exchange, attachment);
  json::object fields;
  fields["command"] = handleJson(issued);
  const http::Event first = makeEvent("command", fields);
  http::EventWriter writer(call.exchange);
  co_await writer.begin(201);
  co_await writer.send(first.name, first.data);
  co_await relayEvents(*attached, writer);
  co_return Reply();
}

// Empty for a kind of the contract's that no session here can have.
std::optional<store::SessionKind> readKind(std::string_view name) {
  static constexpr auto kKinds =
      enumNames<size_t>("process", "terminal", "file_watch", "port", "protocol");
  if (!kKinds.find(name)) {
    throw Error(Code::InvalidRequest, fmt::format("kind is {}, and must be one of {}", quote(name),
                                                  fmt::join(kKinds.names, ", ")))
        .with("field", "kind");
  }
  return store::kSessionKindNames.find(name);
}

}  // namespace

Task<Reply> exec(const Call& call) {
  call.sandboxId();
  const json::value body = co_await call.readJson();
  ExecRequest request = readExec(Field(body));
  json::object extras;
  if (request.input) extras["input"] = toHex(sha256(*request.input));
  const IssuedSession issued = co_await issue(call, request.command, extras);
  control::AttachOptions options;
  options.input = std::move(request.input);
  const auto attachment = co_await call.services.sessions.attach(issued.session, std::move(options),
                                                                 after(control::kArrivalPatience));
  const Attached attached(call.exchange, attachment);
  const auto result = co_await control::collectResult(*attached, request.maxOutputBytes);
  co_return jsonReply(200, toJson(issued.session.id, result, request.encoding));
}

Task<Reply> createCommand(const Call& call) {
  const link::Command command = co_await receiveCommand(call);
  if (call.wantsEventStream() && command.terminal) {
    throw Error(Code::InvalidRequest,
                "a command with a pty cannot be answered as an event stream; leave out 'Accept: "
                "text/event-stream' and attach by WebSocket")
        .with("field", "pty");
  }
  const IssuedSession issued = co_await issue(call, command, json::object());
  if (call.wantsEventStream()) co_return co_await streamCommand(call, issued);
  co_return jsonReply(201, handleJson(issued));
}

Task<Reply> createProcessSession(const Call& call) {
  const link::Command command = co_await receiveCommand(call);
  const IssuedSession issued = co_await issue(call, command, json::object());
  json::object record = toJson(issued.session);
  record["attach"] = attachJson(issued);
  co_return jsonReply(201, record);
}

Task<Reply> listSessions(const Call& call) {
  const std::string id = call.sandboxId();
  Page page(call, id + "/sessions");
  const auto name = call.exchange.target().parameter("kind");
  const auto kind = name ? readKind(*name) : std::nullopt;
  const size_t wanted = name && !kind ? 0 : page.wanted();
  const auto found =
      co_await call.services.sessions.list(call.caller, id, kind, page.after(), wanted);
  for (const store::Session& session : found) page.add(session.id, toJson(session));
  co_return page.finish();
}

Task<Reply> getSession(const Call& call) {
  const std::string sandboxId = call.sandboxId();
  const std::string id = call.sessionId();
  const auto session = co_await call.services.sessions.get(call.caller, sandboxId, id);
  co_return jsonReply(200, toJson(session));
}

Task<Reply> revokeSession(const Call& call) {
  const std::string sandboxId = call.sandboxId();
  const std::string id = call.sessionId();
  const auto session = co_await call.services.sessions.revoke(call.caller, sandboxId, id);
  co_return jsonReply(200, toJson(session));
}

}  // namespace sandlot::api::native
