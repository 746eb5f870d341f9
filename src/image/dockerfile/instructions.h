#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace sandlot::image {

struct Heredoc {
  std::string name;
  std::string content;
  bool expands = true;  // Its name had no quotes.
};

struct Instruction {
  size_t line = 0;
  std::string name;                                        // In upper case.
  std::vector<std::pair<std::string, std::string>> flags;  // "--name" and a word.
  std::string rest;                                        // With its continuations joined.
  std::vector<Heredoc> heredocs;
};

struct Instructions {
  char escape = '\\';
  std::vector<Instruction> list;
};

// The syntax of a Dockerfile, without the meaning of any instruction.
Instructions readInstructions(std::string_view text);

// The lines of a text file, however its editor began it and ended them. UTF-16 throws.
std::vector<std::string_view> linesOf(std::string_view text, std::string_view fileName);

// Whether a word opens a here-document.
bool opensHeredoc(std::string_view word);

Error errorAt(size_t line, std::string_view message);

}  // namespace sandlot::image
