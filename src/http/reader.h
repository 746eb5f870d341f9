#pragma once

#include "http/connection.h"
#include "http/message.h"

namespace sandlot::http {

// Reads one message. What is malformed or cut off throws Code::InvalidRequest.
class Reader {
 public:
  enum class Kind { Request, Response, ResponseToHead };

  struct Head {
    RequestHead request;
    ResponseHead response;
    bool oldVersion = false;  // HTTP/1.0
    bool keepAlive = false;
    std::optional<uint64_t> bodyLength;  // Empty if only its end will tell.
  };

  static std::unique_ptr<Reader> make(Connection& connection, Kind kind);
  virtual ~Reader() = default;

  // Empty if the connection ends before its first byte.
  virtual Task<std::optional<Head>> readHead(uint32_t limit) = 0;
  // The body. Returns 0 at its end.
  virtual Task<size_t> read(std::span<char> buffer) = 0;
  virtual bool done() const = 0;

  Task<std::string> readAll(size_t limit);
};

}  // namespace sandlot::http
