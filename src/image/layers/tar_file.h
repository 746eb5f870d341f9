#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string_view>

#include "base/files.h"

struct archive;
struct archive_entry;

namespace sandlot::image {

// Reads a tar file (plain, gzip or zstd) that nobody trusts. Everything blocks. Damage throws
// Code::InvalidRequest.
class TarFile {
 public:
  TarFile(const fs::path& path, std::stop_token stop);

  // Null at the end. The entry is good until the next call.
  archive_entry* next();
  // Passes on the content of the present entry, holes as zeros.
  void read(const std::function<void(std::string_view)>& take);
  // How much has come out of the decompressor.
  uint64_t position() const;

 private:
  [[noreturn]] void fail() const;

  Fd file_;
  std::stop_token stop_;
  std::string buffer_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

void throwIfStopped(const std::stop_token& stop);

}  // namespace sandlot::image
