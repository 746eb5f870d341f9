#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "base/json.h"
#include "vmm/shape.h"

// What a build is asked to do, whichever front described it. Members called "word" are expanded
// when the build runs, since they may name variables of the image; see Flavour.
namespace sandlot::image {

enum class Flavour {
  // Words are as written, with their quotes and escapes. Steps start as the image's user. Copies
  // belong to root, and a destination is a folder if it ends in a slash or is one already.
  Dockerfile,
  // Only $NAME and ${NAME} in the values of Env are expanded. The image is given `user`, sudo and
  // bash, and steps start as `user`. Copies belong to the current user. User makes the account.
  E2b,
  // Nothing is expanded. Steps start as root, and the origin's user stays the default at run time.
  Recipe,
};

struct RegistryLogin {
  std::string username;
  std::string password;
};

struct FromScratch {};
struct FromImage {
  std::string reference;  // Final: the front has put in the arguments that precede the stages.
  std::optional<RegistryLogin> login;
};
// An upload that holds an OCI layout or what `docker save` wrote, as one tar.
struct FromArchive {
  std::string upload;
  std::string reference;  // Which image, if it holds several.
};
struct FromTemplate {
  std::string reference;
};
struct FromStage {
  size_t index = 0;  // An earlier one.
};
using Origin = std::variant<FromScratch, FromImage, FromArchive, FromTemplate, FromStage>;

// A tar, compressed or not, in the tenant's uploads. Its paths are relative to the build's context.
struct UploadedFiles {
  std::string upload;
};
// One file, such as a here-document. It takes the place of a copy's sources.
struct InlineFile {
  std::string name;
  std::string content;
  bool expands = false;  // As a here-document whose delimiter has no quotes.
};
// An upload that is itself the content of one file.
struct UploadedFile {
  std::string name;
  std::string upload;
};

struct RunStep {
  std::vector<std::string> arguments;  // The front adds the shell.
  std::string user;                    // For this step alone. Empty: the current one.
};

struct CopyStep {
  // To copy from an image, give it a stage with no steps.
  std::variant<UploadedFiles, UploadedFile, InlineFile, FromStage> from;
  std::vector<std::string> sources;  // Words, which may hold globs.
  std::string destination;           // A word.
  std::string owner;                 // A word: "user" or "user:group", by name or number.
  std::string mode;                  // A word, in octal. Empty: as in the source.
  bool unpacks = false;              // As ADD: a source that is a tar gives what it holds.
};

struct EnvStep {
  // Names and words. All are expanded before any is set.
  std::vector<std::pair<std::string, std::string>> variables;
};

// Seen by the rest of the stage, and not at run time.
struct ArgStep {
  std::string name;
  std::optional<std::string> value;     // From the caller or from before the stages. Not a word.
  std::optional<std::string> fallback;  // A word.
};

struct WorkdirStep {
  std::string path;  // A word.
};

struct UserStep {
  std::string name;  // A word.
};

struct Step {
  std::variant<RunStep, CopyStep, EnvStep, ArgStep, WorkdirStep, UserStep> action;
  std::string id;      // Names it in the log's entries and in a failure: "3". Empty: its number.
  std::string title;   // For people: "RUN make (line 7)".
  bool force = false;  // This step and the later ones of its stage run even if they are cached.
};

struct Stage {
  std::string name;  // For the log. It may be empty.
  Origin origin;
  std::vector<Step> steps;
};

struct BuildPlan {
  Flavour flavour = Flavour::Dockerfile;
  char escape = '\\';         // In a Dockerfile's words.
  std::vector<Stage> stages;  // The last is the result. Those that it does not need are skipped.
  // Absent: those of the template that the result is made from. Empty: none.
  std::optional<std::string> startCommand;
  std::optional<std::string> readyCommand;
  // Of the release and of the build's VM. A member that is 0 is as in the template that the result
  // is made from, or else the default.
  vmm::Shape shape;
  bool force = false;                 // No step comes from the cache.
  std::vector<std::string> warnings;  // From the front, for the head of the log.
};

}  // namespace sandlot::image
