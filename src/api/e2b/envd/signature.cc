#include "api/e2b/envd/signature.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::api::e2b::envd {
namespace {

// Anyone can have this text hashed once for each sandbox. No real path and user are longer.
constexpr size_t kSignedTextLimit = 4096 + 512;

}  // namespace

std::optional<Signature> Signature::of(std::string_view method, const http::Target& target) {
  const auto value = target.parameter("signature");
  if (!value) return std::nullopt;
  Signature signature;
  signature.value_ = *value;
  // A "+" that was left unescaped has been read as a space.
  std::ranges::replace(signature.value_, ' ', '+');
  const std::string_view user = target.parameter("username").value_or("");
  // Or the end of a signed path could be passed off as the operation and the user.
  if (user.find(':') != std::string_view::npos) signature.value_.clear();
  signature.subject_ = fmt::format("{}:{}:{}", target.parameter("path").value_or(""),
                                   method == "POST" ? "write" : "read", user);
  signature.expiry_ = target.parameter("signature_expiration");
  return signature;
}

bool Signature::isMadeWith(std::string_view token) const {
  if (subject_.size() + (expiry_ ? expiry_->size() : 0) > kSignedTextLimit) return false;
  std::string text = fmt::format("{}:{}", subject_, token);
  if (expiry_) text += ":" + *expiry_;
  std::string expected = "v1_" + toBase64(sha256(text));
  std::erase(expected, '=');
  return secretsEqual(value_, expected);
}

bool Signature::hasExpired(Time time) const {
  if (!expiry_) return false;
  return parseNumber<int64_t>(*expiry_).value_or(0) < wholeSeconds(time.time_since_epoch());
}

}  // namespace sandlot::api::e2b::envd
