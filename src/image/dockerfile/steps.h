#pragma once

#include <initializer_list>
#include <optional>

#include "image/build_plan.h"
#include "image/dockerfile/instructions.h"

// The meaning of single instructions. Errors do not name the line; the caller adds it.
namespace sandlot::image {

using Shell = std::vector<std::string>;

[[noreturn]] void refuseInstruction(const std::string& message);

// Refuses any flag that is not among `known`.
void requireFlagsAmong(const Instruction& instruction,
                       std::initializer_list<std::string_view> known);
// The flag's word, or empty.
std::string flagOf(const Instruction& instruction, std::string_view name);

// Empty unless the text is a JSON array.
std::optional<std::vector<std::string>> jsonForm(std::string_view text);
// All that follows the flags, as one word.
std::string onlyWord(const Instruction& instruction, char escape);

RunStep runStep(const Instruction& instruction, const Shell& shell);
EnvStep envStep(const Instruction& instruction, char escape);
std::vector<ArgStep> argSteps(const Instruction& instruction, char escape);
// One for each here-document, and one for the other sources, which is from UploadedFiles.
std::vector<CopyStep> copySteps(const Instruction& instruction, char escape);

}  // namespace sandlot::image
