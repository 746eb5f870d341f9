#include "base/crypto.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>

#include "base/error.h"

namespace sandlot {
namespace {

constexpr size_t kDigestSize = 32;

unsigned char* raw(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void require(bool succeeded) {
  if (!succeeded) throw Error(Code::Internal, "OpenSSL failed");
}

}  // namespace

std::string randomBytes(size_t count) {
  std::string bytes(count, '\0');
  require(RAND_bytes(raw(bytes), static_cast<int>(count)) == 1);
  return bytes;
}

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

void Sha256::add(std::string_view bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

std::string Sha256::finish() {
  std::string digest(kDigestSize, '\0');
  require(EVP_DigestFinal_ex(context_.get(), raw(digest), nullptr) == 1);
  return digest;
}

std::string sha256(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

std::string hmacSha256(std::string_view key, std::string_view bytes) {
  std::string digest(kDigestSize, '\0');
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), asBytes(bytes), bytes.size(),
               raw(digest), nullptr) != nullptr);
  return digest;
}

bool secretsEqual(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

std::string toBase64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(raw(text), asBytes(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::string toBase64Url(std::string_view bytes) {
  std::string text = toBase64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<std::string> fromBase64(std::string_view text) {
  for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);
  // OpenSSL would pass over these without a word.
  if (text.size() % 4 == 1 || text.find('=') != std::string_view::npos ||
      (!text.empty() && (text.front() <= ' ' || text.back() <= ' '))) {
    return std::nullopt;
  }
  std::string padded(text);
  // Looking is many times quicker than replacing, which takes longer than the decoding does.
  if (text.find('-') != std::string_view::npos) std::ranges::replace(padded, '-', '+');
  if (text.find('_') != std::string_view::npos) std::ranges::replace(padded, '_', '/');
  padded.resize((text.size() + 3) / 4 * 4, '=');
  std::string bytes(padded.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(raw(bytes), asBytes(padded), static_cast<int>(padded.size())) < 0) {
    return std::nullopt;
  }
  bytes.resize(text.size() * 3 / 4);
  return bytes;
}

}  // namespace sandlot
