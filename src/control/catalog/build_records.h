#pragma once

#include "control/builds/builds.h"
#include "store/builds.h"

// How the record of a build begins, changes and is shown.
namespace sandlot::control {

// A waiting one. A bad name or tag is Code::InvalidRequest.
store::Build newBuild(const store::TemplateKey& key, const std::vector<std::string>& tags);
store::Build endedAs(store::Build record, const BuildStatus& status);

// Code::Conflict if the stored one is not in the `expected` state: in a fleet, another node may
// have started, canceled or failed it.
void replaceBuild(store::Transaction& transaction, store::BuildState expected,
                  const store::Build& record);

// A built-in template's recipe writes to the server's own output, so its log is made from this.
BuildLogPage builtInLog(const store::Build& record, size_t offset, size_t limit);

}  // namespace sandlot::control
