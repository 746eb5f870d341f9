#include "vmm/firecracker/vsock.h"

#include <fmt/format.h>

#include "base/watchdog.h"
#include "link/protocol.h"

namespace sandlot::vmm::firecracker {
namespace {

// Firecracker answers nothing until the guest has loaded its driver.
constexpr Duration kConnectPatience = 30s;
constexpr size_t kGreetingLimit = 32;

class SharedStream final : public Stream {
 public:
  explicit SharedStream(std::shared_ptr<Stream> inner) : inner_(std::move(inner)) {}

  Task<size_t> read(std::span<char> buffer) override { return inner_->read(buffer); }
  Task<> write(std::string_view bytes) override { return inner_->write(bytes); }
  void finish() override { inner_->finish(); }
  void close() override { inner_->close(); }

 private:
  std::shared_ptr<Stream> inner_;
};

}  // namespace

Task<std::unique_ptr<Stream>> connectToAgent(std::shared_ptr<FdStream> socket) {
  const Watchdog watchdog(after(kConnectPatience), [&] { socket->close(); });
  const std::string request = fmt::format("CONNECT {}\n", link::kVsockPort);
  co_await socket->write(request);
  // A byte at a time, since what follows the line is the agent's.
  std::string answer;
  for (char letter = 0; letter != '\n' && answer.size() < kGreetingLimit; answer += letter) {
    const size_t count = co_await socket->read(std::span(&letter, 1));
    if (count == 0) break;
  }
  if (!answer.starts_with("OK ") || !answer.ends_with('\n')) {
    throw Error(Code::ServiceUnavailable, "the guest's agent does not listen");
  }
  co_return std::make_unique<SharedStream>(socket);
}

}  // namespace sandlot::vmm::firecracker
