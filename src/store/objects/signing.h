#pragma once

#include <map>

#include "base/files.h"
#include "base/time.h"

// AWS's Signature Version 4. libcurl has its own, whose rules for queries and empty headers differ
// between the releases that hosts have.
namespace sandlot::store {

struct S3Credentials {
  std::string accessKey;
  std::string secretKey;
  std::string sessionToken;  // May be empty.

  // As AWS's tools write it, or with no section at all. Of several profiles it takes "default".
  static S3Credentials parse(std::string_view text, const fs::path& source);
  // From the file, or with none from the AWS_* variables. It blocks.
  static S3Credentials load(const fs::path& file);
};

struct S3Request {
  using Fields = std::map<std::string, std::string>;

  std::string method;
  std::string path;  // Not yet encoded, like the query.
  Fields query;
  Fields headers;  // In lower case, with "host".
  std::string_view body;
  // An element that the answer must have, since a status of 200 is sent before the work is done.
  std::string_view proof;
  Duration longestSilence = 10s;

  // The encoded path and query.
  std::string target() const;
  // Adds the headers that prove who sent it, and that its body is intact.
  void sign(const S3Credentials& credentials, std::string_view region, Time time);
};

}  // namespace sandlot::store
