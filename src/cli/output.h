#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace sandlot::cli {

// The user's descriptors are shared with other programs, so these never change their mode: they
// block, whichever it is. readInput() returns 0 at the end.
void writeOutput(int descriptor, std::string_view bytes);
size_t readInput(std::span<char> buffer);
// Whether a write failed because its pipe has no reader left.
bool isClosedOutput(const Error& error);

// To stdout.
void print(std::string_view text);
void printJson(const json::value& value);
// To stderr. These never throw, and complain() begins with the program's name.
void tell(std::string_view text);
void complain(std::string_view message);

// Whether it is a terminal that can erase a line.
bool canRedraw(int descriptor);
// The values are the terminal's own codes.
enum class Style { Bold = 1, Faint = 2, Red = 31, Green = 32, Yellow = 33 };
// Unchanged, unless it is for such a terminal and NO_COLOR is unset or empty.
std::string styled(std::string_view text, Style style, int descriptor);

// Escapes all that could drive a terminal or reorder its text, except the characters in `kept`.
std::string printable(std::string_view text, std::string_view kept = "");
// JSON in which those characters are escaped too.
std::string formatJson(const json::value& value);
// Aligned columns of printable() cells.
std::string formatTable(const std::vector<std::vector<std::string>>& rows);
// One word for a POSIX shell.
std::string shellQuote(std::string_view text);

}  // namespace sandlot::cli
