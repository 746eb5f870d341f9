#include "guest/files/failures.h"

#include <sys/stat.h>

#include <system_error>

#include "base/error.h"
#include "base/text.h"

namespace sandlot::guest {
namespace {

Code codeOf(int number) {
  switch (number) {
    case ENOENT: return Code::NotFound;
    case EACCES:
    case EPERM:
    case EROFS: return Code::Forbidden;
    case EEXIST:
    case ENOTEMPTY:
    case ESTALE: return Code::Conflict;
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case EXDEV:
    case EINVAL: return Code::InvalidRequest;
    case ENOSPC:
    case EDQUOT: return Code::CapacityUnavailable;
    default: return Code::FailedPrecondition;
  }
}

}  // namespace

void throwFileError(std::string_view action, std::string_view path, int number) {
  throw Error(codeOf(number),
              "cannot " + std::string(action) + " " + quote(path) + ": " +
                  std::generic_category().message(number),
              number);
}

void requireRegular(mode_t mode, std::string_view action, std::string_view path) {
  if (S_ISDIR(mode)) throwFileError(action, path, EISDIR);
  if (S_ISREG(mode)) return;
  throw Error(Code::InvalidRequest,
              "cannot " + std::string(action) + " " + quote(path) +
                  ": it is a device, FIFO or socket; use a command for those",
              EINVAL);
}

}  // namespace sandlot::guest
