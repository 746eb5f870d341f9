#pragma once

#include <string>
#include <string_view>

namespace sandlot::api {

// Turns a position in one collection into a cursor that clients cannot forge, and back.
class Cursors {
 public:
  Cursors(std::string_view secret, std::string_view organizationId, std::string_view collection);

  std::string encode(std::string_view position) const;
  // Code::InvalidRequest unless encode() made it, for the same organization and collection.
  std::string decode(std::string_view cursor) const;

 private:
  std::string key_;
};

}  // namespace sandlot::api
