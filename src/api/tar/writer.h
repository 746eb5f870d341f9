#pragma once

#include "api/tar/entry.h"

struct archive;

namespace sandlot::api::tar {

// Writes a tar in GNU format, which keeps names as raw bytes and has no limit on sizes. The sink
// gets large pieces, and nothing before there is one.
class Writer {
 public:
  explicit Writer(Sink sink);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  Task<> add(const Entry& entry);
  // Part of the present file. What goes beyond its size is dropped.
  Task<> write(std::string_view bytes);
  // How much of the present file is still to be written.
  uint64_t missing() const { return missing_; }
  Task<> finish();

 private:
  Task<> flush(size_t least);
  void requireWholeFile() const;
  void check(ssize_t result) const;

  Sink sink_;
  std::string output_;
  std::string name_;
  uint64_t missing_ = 0;
  bool abandoned_ = false;
  archive* archive_;
};

}  // namespace sandlot::api::tar
