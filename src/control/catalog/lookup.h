#pragma once

#include "control/catalog/names.h"
#include "store/releases.h"

// From what a client wrote to the records that it means.
namespace sandlot::control {

// The organization's own, else the built-in one. Throws Code::NotFound.
store::Template requireTemplate(store::Transaction& transaction, const std::string& organizationId,
                                const TemplateReference& reference);
// Likewise, but a built-in one is Code::Forbidden.
store::Template requireOwnTemplate(store::Transaction& transaction,
                                   const std::string& organizationId,
                                   const TemplateReference& reference);
// Throws Code::FailedPrecondition, with a "reason".
store::Release requireRelease(store::Transaction& transaction, const store::TemplateKey& key,
                              const TemplateReference& reference);
// Whether the reference names no organization, or this one.
bool isWithin(store::Transaction& transaction, const std::string& organizationId,
              const TemplateReference& reference);

}  // namespace sandlot::control
