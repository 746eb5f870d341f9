#include "api/native/events.h"
#include "api/native/handlers.h"
#include "api/native/requests.h"
#include "api/native/session_json.h"
#include "base/crypto.h"
#include "base/text.h"
#include "control/sessions/process.h"
#include "http/budget.h"

namespace sandlot::api::native {
namespace {

using control::IssuedSession;

// At most.
size_t sizeInJson(std::string_view output, Encoding encoding) {
  if (encoding == Encoding::Base64) return output.size() * 4 / 3;
  size_t size = output.size();
  for (const unsigned char byte : output) {
    if (byte == '\n' || byte == '"' || byte == '\\') {
      size += 1;
    } else if (byte < ' ') {
      size += 5;  // It is written as six characters.
    } else if (byte >= 0x80) {
      size += 2;  // It may be replaced by U+FFFD.
    }
  }
  return size;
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
    co_return jsonReply(201, commandHandleJson(issued));
  }
  const Attached attached(call.exchange, attachment);
  json::object fields;
  fields["command"] = commandHandleJson(issued);
  const http::Event first = makeEvent("command", fields);
  http::EventWriter writer(call.exchange);
  co_await writer.begin(201);
  co_await writer.send(first.name, first.data);
  co_await relayEvents(*attached, writer);
  co_return Reply();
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
  http::Holding& holding = *call.exchange.holding();
  const std::function<bool(std::string_view)> admits = [&](std::string_view output) {
    return holding.tryRaiseTo(holding.bytes() + sizeInJson(output, request.encoding));
  };
  try {
    const auto result = co_await control::collectResult(*attached, request.maxOutputBytes, admits);
    co_return jsonReply(200, toJson(issued.session.id, result, request.encoding));
  } catch (const Error& error) {
    // A gateway would repeat the request, which without a key would run the command again.
    if (!store::isMovedAway(error) || !call.exchange.header("Idempotency-Key").empty()) throw;
    throw Error(Code::Conflict,
                "the sandbox moved to another node, where the command goes on as the process " +
                    issued.session.id + "; with an Idempotency-Key, a request follows a move");
  }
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
  co_return jsonReply(201, commandHandleJson(issued));
}

Task<Reply> createProcessSession(const Call& call) {
  const link::Command command = co_await receiveCommand(call);
  const IssuedSession issued = co_await issue(call, command, json::object());
  co_return jsonReply(201, sessionJson(issued));
}

}  // namespace sandlot::api::native
