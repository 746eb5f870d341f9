#include "api/native/client_frames.h"

#include "api/native/events.h"
#include "api/native/requests.h"

namespace sandlot::api::native {
namespace {

using control::event::CloseReason;

// With this much input waiting, the socket is not read.
constexpr size_t kMaxQueuedBytes = 1 << 20;
constexpr size_t kMaxQueuedFrames = 1024;
// Frames keep their order, unless the process leaves its input unread for this long.
constexpr Duration kOvertakeAfter = 1s;

enum class Frame { Input, Signal, CloseStdin, Heartbeat, Resize, Close };
constexpr auto kFrameNames =
    enumNames<Frame>("input", "signal", "close_stdin", "heartbeat", "resize", "close");

// Whether the guest said no, as opposed to not being there.
bool wasRefused(const Error& error) {
  return !control::isNotRunning(error) && error.code() != Code::ServiceUnavailable;
}

}  // namespace

void ClientFrames::start() { spawn(read(shared_from_this())); }

Task<> ClientFrames::settle(Deadline deadline) {
  while (obeying_ || !queue_.empty()) {
    const bool notified = co_await progress_.wait(deadline);
    if (!notified) break;
  }
}

Task<> ClientFrames::read([[maybe_unused]] std::shared_ptr<ClientFrames> self) {
  while (true) {
    const auto message = co_await socket_->read();
    if (!message) break;
    if (attachment_->closed()) continue;
    obeying_ = true;
    std::string_view code = "attach_frame_invalid";
    const auto failure = co_await attempt(obey(*message, code));
    if (failure) co_await complain(code, *failure);
    obeying_ = false;
    progress_.notify();
  }
  attachment_->close(CloseReason::Client);
}

// Before each step, `errorCode` is set to what its failure should be called.
Task<> ClientFrames::obey(const http::WebSocket::Message& message, std::string_view& errorCode) {
  if (message.binary) {
    errorCode = "binary_client_frames_not_supported";
    throw Error(Code::InvalidRequest, "send JSON in text frames, with any bytes in data_base64");
  }
  const json::value document = parseJson(message.data);
  const Field frame(document);
  const Frame type = frame["type"].choice(kFrameNames);
  if (type == Frame::Close) {
    attachment_->close(CloseReason::Client);
    co_return;
  }
  if (type != Frame::Heartbeat && !store::hasProcess(attachment_->kind())) {
    errorCode = type == Frame::Resize ? "resize_not_supported" : "input_not_supported";
    throw Error(Code::InvalidRequest, "a file watch takes only heartbeat and close frames");
  }
  const bool started = co_await attachment_->started();
  if (!started) co_return;
  const std::string& id = attachment_->sessionId();
  const bool isInput = type == Frame::Input || type == Frame::CloseStdin;
  if (!isInput) co_await letInputGoFirst();
  if (type == Frame::Resize) {
    errorCode = "invalid_resize";
    const link::TerminalSize size = readTerminalSize(frame);
    errorCode = "resize_not_supported";
    co_await resize(size);
    co_return;
  }
  const int64_t sequence = frame["seq"].integer(0, INT64_MAX);
  if (isInput) {
    Input input{sequence};
    if (type == Frame::Input) input.bytes = frame["data_base64"].base64();
    co_await enqueue(std::move(input));
    co_return;
  }
  if (type == Frame::Signal) {
    const int number = readSignal(frame["signal"]);
    errorCode = "backend_stream_error";
    co_await attachment_->agent().signal(id, number);
  }
  co_await acknowledge("control_accepted", sequence);
}

Task<> ClientFrames::resize(link::TerminalSize size) {
  if (!deferredSize_) {
    const auto failure =
        co_await attempt(attachment_->agent().resize(attachment_->sessionId(), size));
    if (!failure) co_return;
    if (!control::isNotRunning(*failure)) throw Error(*failure);
  }
  if (!std::exchange(deferredSize_, size)) spawn(resizeOnceAwake(shared_from_this()));
}

Task<> ClientFrames::resizeOnceAwake([[maybe_unused]] std::shared_ptr<ClientFrames> self) {
  co_await attachment_->awake();
  const link::TerminalSize size = std::exchange(deferredSize_, std::nullopt).value();
  co_await attempt(attachment_->agent().resize(attachment_->sessionId(), size));
}

Task<> ClientFrames::enqueue(Input input) {
  queuedBytes_ += input.bytes ? input.bytes->size() : 0;
  queue_.push_back(std::move(input));
  if (queue_.size() == 1) spawn(feed(shared_from_this()));
  while (queuedBytes_ > kMaxQueuedBytes || queue_.size() > kMaxQueuedFrames) {
    co_await progress_.wait();
  }
}

Task<> ClientFrames::letInputGoFirst() {
  while (!queue_.empty()) {
    const bool progressed = co_await progress_.wait(after(kOvertakeAfter));
    if (!progressed) break;
  }
}

Task<> ClientFrames::feed([[maybe_unused]] std::shared_ptr<ClientFrames> self) {
  while (!queue_.empty()) {
    const size_t size = queue_.front().bytes ? queue_.front().bytes->size() : 0;
    const auto failure = co_await attempt(write(std::move(queue_.front())));
    if (failure) co_await complain("input_not_supported", *failure);
    queuedBytes_ -= size;
    queue_.pop_front();
    progress_.notify();
  }
}

Task<> ClientFrames::write(Input input) {
  const std::string& id = attachment_->sessionId();
  co_await attachment_->awake();
  if (input.bytes) {
    co_await input_->agent().writeInput(id, std::move(*input.bytes));
    co_await acknowledge("input_accepted", input.sequence);
  } else {
    co_await attachment_->agent().closeInput(id);
    co_await acknowledge("control_accepted", input.sequence);
  }
}

Task<> ClientFrames::acknowledge(std::string_view type, int64_t sequence) {
  json::object fields;
  fields["seq"] = sequence;
  const http::Event event = makeEvent(type, fields);
  co_await socket_->sendText(event.data);
}

Task<> ClientFrames::complain(std::string_view code, Error error) {
  const http::Event event = errorEvent(wasRefused(error) ? code : "backend_stream_error", error);
  co_await attempt(socket_->sendText(event.data));
}

}  // namespace sandlot::api::native
