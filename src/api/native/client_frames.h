#pragma once

#include <deque>

#include "api/json_reader.h"
#include "control/sessions/attachment.h"
#include "http/websocket.h"
#include "link/host/abandonable.h"

namespace sandlot::api::native {

// Carries out what an attached WebSocket's client sends. A bad frame gets an `error` event and the
// stream goes on. Input has a queue, so that a process that does not read can still be signalled.
class ClientFrames : public std::enable_shared_from_this<ClientFrames> {
 public:
  ClientFrames(std::shared_ptr<http::WebSocket> socket,
               std::shared_ptr<control::Attachment> attachment)
      : socket_(std::move(socket)), attachment_(std::move(attachment)) {}

  // Reads until the socket ends, and then closes the attachment.
  void start();
  // The client has left: input that the process does not take soon is dropped.
  void abandon() { input_->abandon(); }
  // Waits until the frames read so far have been answered.
  Task<> settle(Deadline deadline);

 private:
  struct Input {
    int64_t sequence = 0;
    std::optional<std::string> bytes;  // None: the end of stdin.
  };

  Task<> read(std::shared_ptr<ClientFrames> self);
  Task<> obey(const http::WebSocket::Message& message, std::string_view& errorCode);
  Task<> resize(link::TerminalSize size);
  Task<> resizeOnceAwake(std::shared_ptr<ClientFrames> self);
  Task<> enqueue(Input input);
  Task<> letInputGoFirst();
  Task<> feed(std::shared_ptr<ClientFrames> self);
  Task<> write(Input input);
  Task<> acknowledge(std::string_view type, int64_t sequence);
  Task<> complain(std::string_view code, Error error);

  std::shared_ptr<http::WebSocket> socket_;
  std::shared_ptr<control::Attachment> attachment_;
  std::shared_ptr<link::Abandonable> input_ =
      std::make_shared<link::Abandonable>(attachment_->patientAgent());
  std::deque<Input> queue_;
  size_t queuedBytes_ = 0;
  std::optional<link::TerminalSize> deferredSize_;
  bool obeying_ = false;
  Signal progress_;
};

}  // namespace sandlot::api::native
