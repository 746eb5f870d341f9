#include "api/tar/entry.h"

#include <climits>

#include "base/text.h"

namespace sandlot::api::tar {

Task<size_t> fill(const Source& source, std::span<char> buffer) {
  size_t filled = 0;
  for (size_t count = 1; count > 0 && filled < buffer.size(); filled += count) {
    count = co_await source(buffer.subspan(filled));
  }
  co_return filled;
}

std::string containedName(std::string_view name) {
  if (name.size() >= PATH_MAX) {
    throw Error(Code::InvalidRequest, "the archive has a name of over 4095 bytes: " + quote(name));
  }
  std::string contained;
  for (const std::string_view part : split(name, '/')) {
    if (part == ".." || name.starts_with('/')) {
      throw Error(Code::InvalidRequest,
                  "the archive's name " + quote(name) +
                      " could lead outside the folder; names must be relative and without '..'");
    }
    if (part.empty() || part == ".") continue;
    contained.append(contained.empty() ? "" : "/").append(part);
  }
  return contained;
}

std::string parentOf(std::string_view name) {
  const size_t slash = name.rfind('/');
  return std::string(name.substr(0, slash == std::string_view::npos ? 0 : slash));
}

std::string lastPartOf(std::string_view name) {
  return std::string(name.substr(name.rfind('/') + 1));
}

Error belowSymlink(std::string_view link) {
  return {Code::InvalidRequest, "the archive needs a folder at " + quote(link) +
                                    ", which is a symlink and could lead outside the folder"};
}

}  // namespace sandlot::api::tar
