# The targets that scripts/fuzz runs.
add_library(fuzz-support STATIC target.c ../support/arrays.c ../support/compare.c ../support/dtypes.c
            ../support/exported.c ../support/files.c ../support/functions.c ../support/harness.c)
target_include_directories(fuzz-support PUBLIC ..)
target_link_libraries(fuzz-support PUBLIC mlxc PkgConfig::CMOCKA m)

foreach(name npy safetensors gguf export einsum)
  add_executable(fuzz-${name} ${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE fuzz-support)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz-export PRIVATE export_mutator.c outline.c)

add_library(fuzz-seeds MODULE seeds.c)
target_link_libraries(fuzz-seeds PRIVATE mlxc ${CMAKE_DL_LIBS})

# The npz target is in Python, and needs braze._core on top of this build's library.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  set(binding ${PROJECT_SOURCE_DIR}/bindings/python/src)
  file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS ${binding}/*.c)
  Python_add_library(fuzz-npz MODULE WITH_SOABI ${binding_sources})
  set_target_properties(fuzz-npz PROPERTIES OUTPUT_NAME _core EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(fuzz-npz PRIVATE ${binding})
  target_compile_options(fuzz-npz PRIVATE -fvisibility=hidden -fno-strict-aliasing -O0)
  target_link_libraries(fuzz-npz PRIVATE mlxc)
endif()
