#include "vmm/qemu/monitor.h"

#include <fmt/format.h>

#include "base/defer.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "base/watchdog.h"

namespace sandlot::vmm::qemu {
namespace {

constexpr Duration kPatience = 60s;
constexpr size_t kMessageLimit = 1 << 20;

}  // namespace

Task<> Monitor::connect() {
  if (stream_) co_return;
  Defer startAfresh([&] { disconnect(); });
  stream_ = std::make_unique<FdStream>(connectUnix(socket_));
  co_await receive();
  co_await exchange("qmp_capabilities", "{}", -1);
  startAfresh.dismiss();
}

Task<json::value> Monitor::execute(std::string_view command, std::string arguments,
                                   int descriptor) {
  co_await connect();
  Defer startAfresh([&] { disconnect(); });
  json::value result = co_await exchange(command, std::move(arguments), descriptor);
  startAfresh.dismiss();
  co_return result;
}

Task<> Monitor::awaitMigration() {
  while (migrationStatus_ != "completed") {
    if (migrationStatus_ == "failed") throw Error(Code::Internal, "QEMU refused the snapshot");
    co_await receive();
  }
}

void Monitor::disconnect() {
  stream_.reset();
  unread_.clear();
}

Task<json::value> Monitor::exchange(std::string_view command, std::string arguments,
                                    int descriptor) {
  // The id tells this answer from one to a command that an earlier connection gave up on.
  const int64_t id = lastId_ = std::max(lastId_ + 1, toMicroseconds(now()));
  const std::string request =
      fmt::format(R"({{"execute":"{}","arguments":{},"id":{}}})", command, arguments, id);
  if (descriptor < 0) {
    co_await stream_->write(request);
  } else if (!sendWithDescriptor(stream_->descriptor(), request, descriptor)) {
    throwSystemError("send QEMU a descriptor");
  }
  while (true) {
    json::object message = co_await receive();
    if (message["id"] != id) continue;
    if (message.contains("return")) co_return message["return"];
    throw Error(Code::Internal, fmt::format("QEMU refused {}: {}", command,
                                            quote(getText(message["error"], "desc"))));
  }
}

Task<json::object> Monitor::receive() {
  const Watchdog watchdog(after(kPatience), [&] { stream_->close(); });
  size_t end = 0;
  while ((end = unread_.find('\n')) == std::string::npos) {
    std::array<char, 1024> buffer;
    size_t count = 0;
    try {
      count = co_await stream_->read(buffer);
    } catch (const Error&) {
      if (watchdog.fired()) {
        throw Error(Code::Internal,
                    fmt::format("QEMU did not answer for {} seconds", wholeSeconds(kPatience)));
      }
    }
    if (count == 0 || unread_.size() > kMessageLimit) {
      throw Error(Code::Internal, "QEMU closed its monitor");
    }
    unread_.append(buffer.data(), count);
  }
  json::object message = json::parse(std::string_view(unread_).substr(0, end)).as_object();
  unread_.erase(0, end + 1);
  if (message["event"] == "MIGRATION") migrationStatus_ = getText(message["data"], "status");
  co_return message;
}

}  // namespace sandlot::vmm::qemu
