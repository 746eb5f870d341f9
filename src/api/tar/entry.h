#pragma once

#include <functional>
#include <span>
#include <string>

#include "base/async.h"

namespace sandlot::api::tar {

// Fills part of a buffer, and returns 0 from the end on.
using Source = std::function<Task<size_t>(std::span<char>)>;
using Sink = std::function<Task<>(std::string_view)>;

// Fills the whole buffer, unless the source ends first.
Task<size_t> fill(const Source& source, std::span<char> buffer);

enum class Type { File, Folder, Symlink, HardLink };

// Names are raw bytes, relative to the archive's folder, whose own name is empty.
struct Entry {
  std::string name;
  Type type = Type::File;
  uint32_t mode = 0;
  Time modified;
  uint64_t size = 0;  // Of a file.
  std::string link;   // A symlink's text, or the name of the entry that a hard link shares.
  uint32_t uid = 0;   // These two are written, and not read.
  uint32_t gid = 0;
};

// Drops empty parts and ".". Throws Code::InvalidRequest for an absolute name, or one with "..".
std::string containedName(std::string_view name);

// "a/b" and "c" for "a/b/c"; "" and "c" for "c".
std::string parentOf(std::string_view name);
std::string lastPartOf(std::string_view name);

// The refusal of an entry that could be reached only through a symlink.
Error belowSymlink(std::string_view link);

}  // namespace sandlot::api::tar
