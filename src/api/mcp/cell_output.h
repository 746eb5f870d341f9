#pragma once

#include <memory>

#include "api/mcp/content.h"

namespace sandlot::api::mcp {

// Reads the interpreter's answer to a cell, which is a line of JSON for each event. That comes from
// a guest and a line may be of any length, so it keeps only what a result can hold.
class CellOutput {
 public:
  static constexpr size_t kMaxImages = 16;

  CellOutput();
  ~CellOutput();

  void feed(std::string_view bytes);
  // Whether the interpreter has said that the cell is over.
  bool ended() const;
  Result result() const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace sandlot::api::mcp
