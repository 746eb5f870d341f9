#pragma once

#include "api/call.h"

// To E2B's clients a snapshot is a template.
namespace sandlot::api::snapshots {

// For DELETE /templates/{id}. False, with nothing done, if the reference means no snapshot.
Task<bool> deleteAsTemplate(const Call& call, std::string reference);

// The name of the template that a new sandbox would run, whether the reference is that template's
// or a snapshot's.
Task<std::string> templateNameFor(const Call& call, std::string reference);

}  // namespace sandlot::api::snapshots
