#include "store/objects/signing.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"

namespace sandlot::store {
namespace {

std::string awsEncode(std::string_view text, std::string_view alsoPlain) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool isPlain = (byte < 128 && std::isalnum(byte) != 0) ||
                         std::string_view("-._~").find(letter) != std::string_view::npos ||
                         alsoPlain.find(letter) != std::string_view::npos;
    encoded += isPlain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string canonicalQuery(const S3Request::Fields& query) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : query) pairs.push_back(name + "=" + awsEncode(value, ""));
  return fmt::format("{}", fmt::join(pairs, "&"));
}

std::string_view unquoted(std::string_view value) {
  const bool isQuoted =
      value.size() >= 2 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
  return isQuoted ? value.substr(1, value.size() - 2) : value;
}

// No message may quote a value.
S3Credentials checkedCredentials(S3Credentials credentials, const std::string& complaint) {
  const std::string all = credentials.accessKey + credentials.secretKey + credentials.sessionToken;
  const auto isVisible = [](char letter) { return letter >= ' ' && letter <= '~'; };
  if (credentials.accessKey.empty() || credentials.secretKey.empty() ||
      !std::ranges::all_of(all, isVisible)) {
    throw Error(Code::FailedPrecondition, complaint);
  }
  return credentials;
}

}  // namespace

S3Credentials S3Credentials::parse(std::string_view text, const fs::path& source) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::map<std::string, S3Request::Fields> profiles;
  std::string profile = "default";
  for (std::string_view line : split(text, '\n')) {
    line = trim(line);
    if (line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      profile = lowerCase(trim(line.substr(1, line.find(']') - 1)));
    } else if (const size_t mark = line.find('='); mark != std::string_view::npos) {
      profiles[profile][lowerCase(trim(line.substr(0, mark)))] =
          unquoted(trim(line.substr(mark + 1)));
    }
  }
  auto& chosen = profiles.size() == 1 ? profiles.begin()->second : profiles["default"];
  return checkedCredentials(
      {chosen["aws_access_key_id"], chosen["aws_secret_access_key"], chosen["aws_session_token"]},
      fmt::format("{} must have the lines 'aws_access_key_id = ...' and 'aws_secret_access_key = "
                  "...' in ASCII, under [default] if it has several profiles",
                  source.string()));
}

S3Credentials S3Credentials::load(const fs::path& file) {
  if (!file.empty()) {
    const auto text = readFileIfPresent(file);
    if (text) return parse(*text, file);
    throw Error(Code::FailedPrecondition,
                fmt::format("[s3] credentials_file is {}, which does not exist", file.string()));
  }
  const auto variable = [](const char* name) {
    const char* value = getenv(name);
    return std::string(trim(value != nullptr ? value : ""));
  };
  return checkedCredentials({variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                             variable("AWS_SESSION_TOKEN")},
                            "the object store needs a key; set [s3] credentials_file, or "
                            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

std::string S3Request::target() const {
  return awsEncode(path, "/") + (query.empty() ? "" : "?" + canonicalQuery(query));
}

void S3Request::sign(const S3Credentials& credentials, std::string_view region, Time time) {
  const std::time_t seconds = wholeSeconds(time.time_since_epoch());
  const std::string stamp = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(seconds));
  const std::string bodyHash = toHex(sha256(body));
  headers["x-amz-date"] = stamp;
  headers["x-amz-content-sha256"] = bodyHash;
  if (!credentials.sessionToken.empty()) headers["x-amz-security-token"] = credentials.sessionToken;

  std::string names;
  std::string lines;
  for (const auto& [name, value] : headers) {
    names += (names.empty() ? "" : ";") + name;
    lines += fmt::format("{}:{}\n", name, value);
  }
  const std::string canonical = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", method, awsEncode(path, "/"),
                                            canonicalQuery(query), lines, names, bodyHash);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", stamp.substr(0, 8), region);
  std::string key = "AWS4" + credentials.secretKey;
  for (const std::string_view part : split(scope, '/')) key = hmacSha256(key, part);
  const std::string statement =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", stamp, scope, toHex(sha256(canonical)));
  headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                  credentials.accessKey, scope, names, toHex(hmacSha256(key, statement)));
}

}  // namespace sandlot::store
