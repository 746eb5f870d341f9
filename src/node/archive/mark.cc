#include "node/archive/mark.h"

namespace sandlot::node {
namespace {

constexpr int kMarkFormat = 1;
constexpr auto kMarkFilesNames = enumNames<ArchiveMark::Files>("kept", "cached", "absent");

}  // namespace

std::optional<ArchiveMark> ArchiveMark::read(const SandboxFolder& folder) {
  const auto document = readDocument(folder.archiveMark(), kMarkFormat);
  if (!document) return std::nullopt;
  return ArchiveMark{getText(*document, "archive"),
                     kMarkFilesNames.find(getText(*document, "files")).value(),
                     get<bool>(*document, "has_memory")};
}

void ArchiveMark::write(const SandboxFolder& folder) const {
  writeDocument(
      folder.archiveMark(), kMarkFormat,
      {{"archive", archive}, {"files", kMarkFilesNames[files]}, {"has_memory", hasMemory}});
}

}  // namespace sandlot::node
