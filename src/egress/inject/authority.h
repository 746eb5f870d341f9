#pragma once

#include <memory>
#include <string>
#include <string_view>

struct ssl_ctx_st;

namespace sandlot::egress {

// The certificate authority that guests trust for intercepted hosts.
class Authority {
 public:
  // A new authority's certificate and private key, as PEM text.
  static std::string generate();

  explicit Authority(std::string_view generated);
  Authority(Authority&&) noexcept;
  ~Authority();

  // PEM, without the key.
  std::string certificate() const;
  // The eight hex digits by which OpenSSL finds the certificate in a folder.
  std::string subjectHash() const;
  // For a TLS server that shows a certificate for this name or address.
  std::shared_ptr<ssl_ctx_st> contextFor(const std::string& host);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sandlot::egress
