cmake_minimum_required(VERSION 3.25)
project(sandlot VERSION 0.1.0 LANGUAGES CXX ASM)

set(SANDLOT_SANITIZE "" CACHE STRING "Sanitizers for the host's code, such as address,undefined")
option(SANDLOT_UNITY "Compile each folder as one unit" ON)
option(SANDLOT_FUZZ "Build the fuzzers, which need clang" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each folder may include only those before it.
foreach(folder base http link guest vmm store image egress node control api cli)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(fuzz)
include(cmake/Install.cmake)
