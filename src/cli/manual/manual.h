#pragma once

#include <string>
#include <vector>

// What the declarations say of each command, for all that is derived from them.
namespace sandlot::cli::manual {

struct Option {
  std::vector<std::string> names;  // "-t", "--template"
  std::string value;               // "NAME" or "kvm|tcg". Empty for a flag.
  std::string help;
};

struct Command {
  std::string name;     // "template ls". Empty for the program itself.
  std::string heading;  // Of its section in the help.
  std::string summary;
  std::string operands;  // "SANDBOX..."
  std::string example;
  std::vector<Option> options;
  std::vector<std::string> members;  // The next words, for a family.
};

// The program comes first, and a family before its members.
using Manual = std::vector<Command>;

// What may stand in the place of the last of the words that follow the program's name.
struct Candidates {
  std::vector<std::string> words;
  bool sandboxes = false;
};
Candidates candidatesFor(const Manual& manual, const std::vector<std::string>& words);

// The member or option of that command that was probably meant. Empty if none is close.
std::string likelyMeant(const Manual& manual, const std::string& command, const std::string& word);

// In roff.
std::string manPage(const Manual& manual);

}  // namespace sandlot::cli::manual
