#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

// Digests and random values are raw bytes; see toHex() and toBase64().
namespace sandlot {

// As OpenSSL takes them.
inline const unsigned char* asBytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string randomBytes(size_t count);

class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);
std::string hmacSha256(std::string_view key, std::string_view bytes);
// Takes the same time wherever the two differ.
bool secretsEqual(std::string_view left, std::string_view right);

// The standard alphabet, padded.
std::string toBase64(std::string_view bytes);
// The URL-safe alphabet, unpadded.
std::string toBase64Url(std::string_view bytes);
// Takes either alphabet, with or without padding.
std::optional<std::string> fromBase64(std::string_view text);

}  // namespace sandlot
