#pragma once

#include <sys/types.h>

#include <cerrno>
#include <string_view>

namespace sandlot::guest {

// Throws "cannot <action> '<path>': <reason>", with the code that the errno calls for.
[[noreturn]] void throwFileError(std::string_view action, std::string_view path,
                                 int number = errno);

template <typename Result>
Result checkedOn(Result result, std::string_view action, std::string_view path) {
  if (result < 0) throwFileError(action, path);
  return result;
}

// Throws unless it is a regular file. Others could keep the agent waiting, or never end.
void requireRegular(mode_t mode, std::string_view action, std::string_view path);

}  // namespace sandlot::guest
