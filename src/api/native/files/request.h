#pragma once

#include "api/json_reader.h"
#include "api/native/files/handlers.h"
#include "api/tar/entry.h"
#include "link/host/files.h"

// What the handlers for files share.
namespace sandlot::api::native {

// A path in a sandbox, and whom to act as. An empty user is the default one.
struct Place {
  std::string path;
  std::string user;
};

std::string readPath(const Field& field);
std::string readUser(const Field& body);
Place placeInBody(const Field& body);
Place placeInQuery(const Call& call);

// Completes a sentence that begins with the name of a query's parameter.
Error badParameter(std::string_view name, std::string_view problem);
// Refuses a body that is only part of a file, or is in a content coding other than `accepted`.
void requirePlainBody(const Call& call, std::string_view accepted = "identity");
tar::Source bodyOf(const Call& call);

Task<link::Agent> reachAgent(const Call& call);
Task<link::Files> reachFiles(const Call& call, std::string user);

// Ties the request's Idempotency-Key to `parsed`. See Call::key().
Task<> claimKey(const Call& call, const json::object& parsed);

// A 200 whose body has one member.
Reply replyWith(std::string_view name, json::value value);
// Begins a response that holds a guest's bytes.
Task<> beginDownload(const Call& call, int status, std::string_view type,
                     std::optional<uint64_t> length);

// The start of a file. Only reading shows how long one under /proc or /sys is.
struct Opening {
  std::unique_ptr<link::FileReader> reader;
  std::string bytes;
  bool whole = false;

  // Until it has more than `size` bytes, or all.
  Task<> readBeyond(size_t size);
};

}  // namespace sandlot::api::native
