#include "base/error.h"

#include <system_error>

namespace sandlot {

Error Error::from(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    return error;
  } catch (const std::system_error& error) {
    const bool full = error.code() == std::errc::no_space_on_device;
    return {full ? Code::CapacityUnavailable : Code::Internal, error.what(), error.code().value()};
  } catch (const std::exception& error) {
    return {Code::Internal, error.what()};
  }
}

Error Error::with(std::string key, std::string_view value) const {
  Error copy = *this;
  copy.details_.emplace_back(std::move(key), value);
  return copy;
}

std::string_view Error::detail(std::string_view key) const {
  for (const auto& [name, value] : details_) {
    if (name == key) return value;
  }
  return {};
}

void throwSystemError(std::string_view action, int number) {
  const bool full = number == ENOSPC || number == EDQUOT;
  throw Error(full ? Code::CapacityUnavailable : Code::Internal,
              "cannot " + std::string(action) + ": " + std::generic_category().message(number),
              number);
}

}  // namespace sandlot
