#include "cli/mcp/bridge.h"

#include <fmt/format.h>
#include <unistd.h>

#include "api/json_reader.h"
#include "api/mcp/messages.h"
#include "base/text.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

namespace mcp = api::mcp;

constexpr size_t kMaxPending = 256;
constexpr size_t kMaxAnswerBytes = 16 << 20;

// A message that is not JSON goes to the server all the same, which says what is wrong with it.
json::value parseOrNull(std::string_view text) {
  try {
    return api::parseJson(text);
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

McpBridge::McpBridge(ServerAddress address)
    : address_(std::move(address)), client_(http::Url::parse(address_.url)) {}

Task<> McpBridge::take(std::string line) {
  if (trim(line).empty()) co_return;
  const json::value message = parseOrNull(line);
  const std::string method = mcp::textAt(message, "/method");
  if (method == "notifications/cancelled") {
    const json::value& id = mcp::valueAt(message, "/params/requestId");
    for (const auto& request : pending_) {
      if (request->id == id) request->cancel();
    }
  }
  // The server keeps no state that a notification could change.
  if (!method.empty() && !message.get_object().contains("id")) co_return;

  const json::value id = mcp::idOf(message);
  if (pending_.size() == kMaxPending) {
    const std::string why = fmt::format("{} requests are under way; wait for one", kMaxPending);
    co_return co_await emit(mcp::errorMessage(id, mcp::Fault::Internal, why));
  }
  pending_.push_back(std::make_shared<Request>(Request{id, headFor(message), std::move(line)}));
  spawn(relay(shared_from_this(), pending_.back()));
}

Task<> McpBridge::refuseLongLine() {
  const std::string why =
      fmt::format("a message may have {} MiB at most", mcp::kMaxMessageBytes >> 20);
  return emit(mcp::errorMessage(nullptr, mcp::Fault::InvalidRequest, why));
}

Task<> McpBridge::drain(Deadline deadline) {
  for (bool inTime = true; inTime && !pending_.empty();) inTime = co_await answered_.wait(deadline);
}

void McpBridge::cancelAll() {
  for (const auto& request : pending_) request->cancel();
}

// The server takes a closed connection for a cancellation.
void McpBridge::Request::cancel() {
  cancelled = true;
  if (call) call->abort();
}

Task<> McpBridge::relay(std::shared_ptr<McpBridge> self, std::shared_ptr<Request> request) {
  json::value answer;
  try {
    answer = co_await self->forward(*request);
  } catch (const Error& error) {
    answer = mcp::errorMessage(request->id, mcp::Fault::Internal, error.what());
  }
  request->call.reset();
  if (!request->cancelled) {
    // If nobody reads the output any more, the input ends too.
    co_await attempt(self->emit(std::move(answer)));
  }
  std::erase(self->pending_, request);
  self->answered_.notify();
}

http::RequestHead McpBridge::headFor(const json::value& message) const {
  std::string prefix = http::Url::parse(address_.url).target;
  if (prefix.ends_with('/')) prefix.pop_back();
  http::RequestHead head{"POST", prefix + "/mcp"};
  head.headers.add("Authorization", "Bearer " + address_.apiKey);
  head.headers.add("Content-Type", "application/json");
  head.headers.add("Accept", "application/json, text/event-stream");
  for (const auto& [name, value] : mcp::mirroredHeaders(message)) {
    head.headers.add(name, mcp::encodeHeader(value));
  }
  return head;
}

Task<json::value> McpBridge::forward(Request& request) {
  request.call = co_await client_.start(request.head, request.body.size());
  if (request.cancelled) co_return nullptr;
  // A server that refuses a request may answer before it has read all of it.
  co_await attempt(request.call->write(request.body));
  const http::ResponseHead head = co_await request.call->response();
  const std::string body = co_await request.call->readBody(kMaxAnswerBytes);
  json::value answer = parseOrNull(body);
  if (mcp::textAt(answer, "/jsonrpc") == "2.0") co_return answer;
  std::string why = mcp::textAt(answer, "/message");
  if (why.empty()) why = quote(trim(body));
  if (head.status == 404) why = "it has no /mcp; upgrade it";
  throw Error(Code::Internal, fmt::format("{} answered {}: {}", address_.url, head.status, why));
}

Task<> McpBridge::emit(json::value message) {
  const std::string line = json::serialize(message) + "\n";
  const auto turn = co_await printing_.lock();
  co_await offload([&] { writeOutput(STDOUT_FILENO, line); });
}

}  // namespace sandlot::cli
