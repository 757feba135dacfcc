# Builds the USD plugin into the folder `plugin` of the build tree. docs/usd-plugin.md says how to use it.

cmake_minimum_required(VERSION 3.20)
project(usdI3d CXX)

set(USD_ROOT "" CACHE PATH "The folder that has USD's include and lib")
set(USD_LIBRARY_PREFIX "usd_" CACHE STRING "What stands before sdf in the name of USD's library")
set(USD_EXTRA_INCLUDES "" CACHE STRING "The headers that USD's own need, such as Python's, if they lie elsewhere")
set(I3D_PROFILE release CACHE STRING "Cargo's profile: release or dev")

find_path(USD_INCLUDE pxr/pxr.h HINTS "${USD_ROOT}/include" REQUIRED)
foreach(name ar sdf tf vt)
  find_library(USD_${name} "${USD_LIBRARY_PREFIX}${name}" HINTS "${USD_ROOT}/lib" REQUIRED)
  list(APPEND usd_libraries "${USD_${name}}")
endforeach()
file(GLOB python_includes "${USD_ROOT}/include/python3*")

set(plugin "${CMAKE_BINARY_DIR}/plugin")
set(repository "${CMAKE_CURRENT_SOURCE_DIR}/../..")
string(REPLACE dev debug profile_folder "${I3D_PROFILE}")
set(built "${repository}/target/${profile_folder}")
set(rust_library "${CMAKE_SHARED_LIBRARY_PREFIX}i3d_usd${CMAKE_SHARED_LIBRARY_SUFFIX}")

add_custom_target(rust
  COMMAND cargo build --locked --profile "${I3D_PROFILE}" --package i3d-gpu-usd --target-dir "${repository}/target"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${plugin}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}/${rust_library}" "${plugin}"
  WORKING_DIRECTORY "${repository}"
  VERBATIM)

add_library(usdI3d MODULE src/plugin.cpp)
add_dependencies(usdI3d rust)
target_compile_features(usdI3d PRIVATE cxx_std_17)
target_include_directories(usdI3d SYSTEM PRIVATE "${USD_INCLUDE}" ${python_includes} ${USD_EXTRA_INCLUDES})
target_link_libraries(usdI3d PRIVATE ${usd_libraries})
if(WIN32)
  target_compile_definitions(usdI3d PRIVATE NOMINMAX)
  target_link_libraries(usdI3d PRIVATE "${built}/i3d_usd.dll.lib")
else()
  target_link_directories(usdI3d PRIVATE "${plugin}")
  target_link_libraries(usdI3d PRIVATE i3d_usd)
endif()

# The folder can be moved: the plugin finds the Rust library beside itself, and USD's are loaded before it is.
set_target_properties(usdI3d PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "$<1:${plugin}>"
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
file(GENERATE OUTPUT "${plugin}/plugInfo.json" INPUT "${CMAKE_CURRENT_SOURCE_DIR}/plugInfo.json.in")
