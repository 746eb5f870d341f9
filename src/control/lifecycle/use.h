#pragma once

namespace sandlot::control {

// What a request wants of a sandbox. Idle policies tell commands from other accesses.
enum class Use { Access, Command };

}  // namespace sandlot::control
