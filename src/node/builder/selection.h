#pragma once

#include "node/builder/instructions.h"
#include "node/builder/spool.h"

// Which files a copy takes, and under what names. Everything blocks.
namespace sandlot::node::build {

struct Selection {
  FileSet files;  // By their path below the destination.
  link::ImportRequest target;

  // Of all that decides the copy's result, but for the files' times.
  std::string digest() const;
};

// By Docker's rules, or by E2B's: a source is cut before its first wildcard, since the client has
// chosen the files, and a link stays a link.
Selection selectFromContext(const Copy& copy, image::Flavour flavour, const FileSet& context,
                            Spool& spool);
// From the answer to a link::ExportPathsRequest.
Selection selectFromStage(const Copy& copy, const FileSet& exported);
Selection selectFile(const Copy& copy, const std::string& name, const SourceFile& file);

// Turns a selection into link::TreePieces.
class SelectionReader {
 public:
  SelectionReader(const FileSet& files, const Spool& spool)
      : next_(files.begin()), end_(files.end()), spool_(spool) {}

  // None at the end.
  std::vector<std::string> next();

 private:
  link::TreeEntry entryOf(const std::string& path, const SourceFile& file);

  FileSet::const_iterator next_;
  FileSet::const_iterator end_;
  const Spool& spool_;
  uint64_t offset_ = 0;
  std::map<uint64_t, std::string> firstNames_;  // By offset in the spool.
};

}  // namespace sandlot::node::build
