#pragma once

#include <map>
#include <memory>
#include <stop_token>

#include "base/sparse.h"

struct archive;

// A backup is a tar file, compressed with zstd, of sparse files and hard links. They are named as
// in a data folder. Two more members frame them:
//
//   backup.json   first: the format, and the schema of the database
//   backup.xxh3   last: a checksum of every name and byte before it
//
// Everything here blocks.
namespace sandlot::cli::backup {

class Writer {
 public:
  // `scratch` is a folder for the two members of its own.
  Writer(const Fd& output, fs::path scratch, size_t schema, std::stop_token stop);

  // The file must not change meanwhile. One that was added under another name is stored once.
  void add(const fs::path& file, const std::string& name);
  void finish();

 private:
  void addContent(const Fd& file, const Extents& extents);
  void send(std::string_view bytes);
  void check(int64_t result) const;

  std::unique_ptr<archive, int (*)(archive*)> archive_;
  fs::path scratch_;
  std::stop_token stop_;
  std::map<ino_t, std::string> linked_;
  std::string checksum_;
};

// Into an empty folder, with the files synced. What it leaves there counts only if it returns.
void unpack(const fs::path& backup, const fs::path& folder, const std::stop_token& stop);

void throwIfInterrupted(const std::stop_token& stop);

}  // namespace sandlot::cli::backup
