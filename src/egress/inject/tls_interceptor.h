#pragma once

#include <memory>

#include "base/files.h"
#include "egress/inject/authority.h"
#include "egress/inject/injection.h"

namespace sandlot::egress {

// A real server's certificate must lead to one of the system's roots, or to one in `extraCaFile` if
// that is not empty.
Task<std::shared_ptr<Interceptor>> makeInterceptor(Authority authority, fs::path extraCaFile,
                                                   SecretLookup lookUp);

}  // namespace sandlot::egress
