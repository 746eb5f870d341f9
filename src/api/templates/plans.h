#pragma once

#include "api/json_reader.h"
#include "image/build_plan.h"

// The three ways in which clients describe a build.
namespace sandlot::api::templates {

inline constexpr size_t kMaxSteps = 1000;
inline constexpr size_t kMaxCommandBytes = 100000;
inline constexpr size_t kMaxPathBytes = 4096;
inline constexpr size_t kMaxReferenceBytes = 1024;
inline constexpr size_t kMaxLoginBytes = 16384;

// As for a sandbox.
inline constexpr vmm::Shape kLeastShape{.vcpus = 1, .memoryMib = 512, .diskMib = 1};
inline constexpr vmm::Shape kMostShape{.vcpus = 32, .memoryMib = 1 << 20, .diskMib = 4 << 20};

// The body of POST /v1/templates/{name}/builds. It may take a while.
image::BuildPlan readNativePlan(const Field& body);
// SPACE's.
image::BuildPlan readRecipe(const Field& recipe);
// The body of E2B's POST /v2/templates/{id}/builds/{id}, and the shape that was asked for before.
image::BuildPlan readE2bPlan(const Field& body, vmm::Shape shape);

// Empty if the field is absent.
std::vector<std::string> readTags(const Field& tags);
// For the log: the instruction and the beginning of its argument.
std::string stepTitle(std::string_view instruction, std::string_view argument);
void checkVariableName(std::string_view name, const Field& field);

// The keys that the plan's uploads have. Those of E2B's clients are apart from the others.
std::string checkedUploadKey(std::string_view key);
inline std::string e2bUploadKey(std::string_view hash) { return "e2b/" + checkedUploadKey(hash); }
std::vector<std::string> uploadsOf(const image::BuildPlan& plan);

}  // namespace sandlot::api::templates
