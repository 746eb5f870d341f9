#pragma once

#include <string>

#include "link/codec.h"

namespace sandlot::link {

// For Method::Trust: a certificate authority that the guest's programs are to trust.
struct TrustRequest {
  std::string certificate;  // PEM.
  std::string subjectHash;  // The eight hex digits by which OpenSSL finds it in a folder.
};
SANDLOT_MESSAGE(TrustRequest, m.certificate, m.subjectHash)

}  // namespace sandlot::link
