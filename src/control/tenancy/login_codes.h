#pragma once

#include "control/tenancy/principal.h"
#include "control/tenants.h"

// Hands a user's rights to a browser, through a link that never holds their key. The code and the
// login that it buys are both stored as logins, named by the id of the key that asked.
namespace sandlot::control {

// The code opens no API. `by` must have a user, and a key without scopes.
Task<IssuedKey> issueLoginCode(store::Database& database, Principal by);

// Spends it. Code::Unauthorized if it is unknown, spent or too old.
Task<IssuedKey> redeemLoginCode(store::Database& database, std::string code);

// Gives such a login its key's expiry and revocation. Any other is left as it is.
void inheritEnd(store::Transaction& transaction, store::ApiKey& login);

}  // namespace sandlot::control
