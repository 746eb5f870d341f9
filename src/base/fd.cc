#include "base/fd.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

namespace sandlot {
namespace {

// The memory of a process that has ended takes no bytes, and gives no error.
size_t bytesWritten(ssize_t result) {
  if (result == 0) throwSystemError("write", EIO);
  return checked(result, "write");
}

}  // namespace

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    close();
    descriptor_ = other.release();
  }
  return *this;
}

void Fd::close() {
  if (descriptor_ >= 0) ::close(release());
}

Fd Fd::duplicate() const {
  return Fd(checked(fcntl(descriptor_, F_DUPFD_CLOEXEC, 0), "duplicate a descriptor"));
}

uint64_t Fd::size() const {
  struct stat status{};
  checked(fstat(descriptor_, &status), "read a file's size");
  return status.st_size;
}

void Fd::resize(uint64_t size) const {
  checked(ftruncate(descriptor_, static_cast<off_t>(size)), "resize a file");
}

void Fd::sync() const { checked(fsync(descriptor_), "flush to disk"); }

size_t Fd::read(std::span<char> buffer) const {
  return checked(TEMP_FAILURE_RETRY(::read(descriptor_, buffer.data(), buffer.size())), "read");
}

std::string Fd::readToEnd() const {
  std::string content;
  char buffer[16384];
  while (const size_t count = read(buffer)) content.append(buffer, count);
  return content;
}

void Fd::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        bytesWritten(TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()))));
  }
}

void Fd::readAt(uint64_t offset, std::span<char> buffer) const {
  while (!buffer.empty()) {
    const size_t count = checked(
        TEMP_FAILURE_RETRY(pread(descriptor_, buffer.data(), buffer.size(), offset)), "read");
    if (count == 0) throw Error(Code::Internal, "a file is shorter than expected");
    buffer = buffer.subspan(count);
    offset += count;
  }
}

void Fd::writeAt(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const size_t count =
        bytesWritten(TEMP_FAILURE_RETRY(pwrite(descriptor_, bytes.data(), bytes.size(), offset)));
    bytes.remove_prefix(count);
    offset += count;
  }
}

Pipe Pipe::make() {
  int ends[2];
  checked(pipe2(ends, O_CLOEXEC), "make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace sandlot
