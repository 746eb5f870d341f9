#include "base/stream.h"

#include <sys/socket.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace sandlot {
namespace {

namespace asio = boost::asio;
using Descriptor = asio::posix::stream_descriptor;

constexpr auto kOutcome = asio::as_tuple(asio::use_awaitable);

}  // namespace

struct FdStream::Watch : Descriptor {
  using Descriptor::Descriptor;
};

FdStream::FdStream(Fd descriptor)
    : watch_(std::make_unique<Watch>(loopExecutor(), descriptor.get())) {
  descriptor.release();
}

FdStream::~FdStream() = default;

Task<size_t> FdStream::read(std::span<char> buffer) {
  const auto [error, count] =
      co_await watch_->async_read_some(asio::buffer(buffer.data(), buffer.size()), kOutcome);
  if (error && error != asio::error::eof) throwSystemError("read", error.value());
  co_return count;
}

Task<> FdStream::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto [error, count] = co_await watch_->async_write_some(asio::buffer(bytes), kOutcome);
    if (error) throwSystemError("write", error.value());
    bytes.remove_prefix(count);
  }
}

void FdStream::finish() { shutdown(descriptor(), SHUT_WR); }

void FdStream::close() {
  boost::system::error_code ignored;
  watch_->close(ignored);
}

Task<> FdStream::readable() {
  const auto [error] = co_await watch_->async_wait(Descriptor::wait_read, kOutcome);
  if (error) throwSystemError("wait for input", error.value());
}

int FdStream::descriptor() const { return watch_->native_handle(); }

}  // namespace sandlot
