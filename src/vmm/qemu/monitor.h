#pragma once

#include "base/json.h"
#include "base/stream.h"

namespace sandlot::vmm::qemu {

// A QMP client. It connects when it is first used, and again after a failure or disconnect().
class Monitor {
 public:
  explicit Monitor(fs::path socket) : socket_(std::move(socket)) {}

  void moveTo(fs::path socket) { socket_ = std::move(socket); }
  // Does nothing if it is connected.
  Task<> connect();
  // `arguments` is a JSON object. A descriptor, if given, travels with the command.
  Task<json::value> execute(std::string_view command, std::string arguments = "{}",
                            int descriptor = -1);
  // Waits for the end of an incoming migration.
  Task<> awaitMigration();
  // While nobody is connected, QEMU queues no events.
  void disconnect();

 private:
  Task<json::value> exchange(std::string_view command, std::string arguments, int descriptor);
  Task<json::object> receive();

  fs::path socket_;
  std::unique_ptr<FdStream> stream_;
  std::string unread_;
  std::string migrationStatus_;
  int64_t lastId_ = 0;
};

}  // namespace sandlot::vmm::qemu
