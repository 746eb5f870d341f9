#pragma once

#include "store/snapshots.h"

// How clients name snapshots.
namespace sandlot::control {

class Templates;

inline constexpr std::string_view kSnapshotIdPrefix = "snap_";
// Where E2B has a team's name. With it, a reference cannot be taken for a template's.
inline constexpr std::string_view kSnapshotNamespace = "snapshots/";
inline constexpr size_t kMaxSnapshotNameBytes = 128;

// Letters, digits, '.', '_' and '-', with an optional tag of the same after a colon. No id is one.
bool isSnapshotName(std::string_view text);
// Without the namespace, and without a tag that is only the default.
std::string_view plainReference(std::string_view reference);
// For an id or a name.
store::SnapshotFilter filterFor(const std::string& organizationId, std::string_view reference);
Error noSuchSnapshot(std::string_view reference);

// The snapshot that a create's `template` means, if any. A bare name is a template's first.
Task<std::optional<store::Snapshot>> snapshotAsTemplate(store::Database& database,
                                                        Templates& templates,
                                                        std::string organizationId,
                                                        std::string reference);

}  // namespace sandlot::control
