#include "image/layers/tar_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include "base/error.h"

namespace sandlot::image {
namespace {

constexpr size_t kPieceSize = 256 << 10;

}  // namespace

TarFile::TarFile(const fs::path& path, std::stop_token stop)
    : file_(openFile(path)),
      stop_(std::move(stop)),
      buffer_(kPieceSize, '\0'),
      archive_(archive_read_new(), archive_read_free) {
  archive_read_support_filter_gzip(archive_.get());
  archive_read_support_filter_zstd(archive_.get());
  archive_read_support_filter_xz(archive_.get());
  archive_read_support_filter_bzip2(archive_.get());
  archive_read_support_format_tar(archive_.get());
  archive_read_support_format_empty(archive_.get());
  if (archive_read_open_fd(archive_.get(), file_.get(), kPieceSize) != ARCHIVE_OK) fail();
}

archive_entry* TarFile::next() {
  throwIfStopped(stop_);
  archive_entry* entry = nullptr;
  const int result = archive_read_next_header(archive_.get(), &entry);
  if (result == ARCHIVE_EOF) return nullptr;
  // A name beyond ASCII gets a warning, and keeps its bytes.
  if (result != ARCHIVE_OK && result != ARCHIVE_WARN) fail();
  if (archive_entry_pathname(entry) == nullptr || archive_entry_size(entry) < 0) fail();
  return entry;
}

void TarFile::read(const std::function<void(std::string_view)>& take) {
  while (const auto count = archive_read_data(archive_.get(), buffer_.data(), buffer_.size())) {
    if (count < 0) fail();
    throwIfStopped(stop_);
    take({buffer_.data(), static_cast<size_t>(count)});
  }
}

uint64_t TarFile::position() const { return archive_filter_bytes(archive_.get(), 0); }

void TarFile::fail() const {
  const char* reason = archive_error_string(archive_.get());
  throw Error(Code::InvalidRequest,
              fmt::format("it is damaged, or is not a tar file (plain, gzip or zstd): {}",
                          reason != nullptr ? reason : "a header makes no sense"));
}

void throwIfStopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(Code::OperationFailed, "cancelled");
}

}  // namespace sandlot::image
