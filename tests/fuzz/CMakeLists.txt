# The targets that scripts/fuzz runs.
add_library(fuzz-support STATIC target.c ../support/arrays.c ../support/compare.c ../support/dtypes.c
            ../support/exported.c ../support/files.c ../support/functions.c ../support/harness.c)
target_include_directories(fuzz-support PUBLIC ..)
target_link_libraries(fuzz-support PUBLIC mlxc PkgConfig::CMOCKA m)

foreach(name npy npz safetensors gguf export einsum)
  add_executable(fuzz-${name} ${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE fuzz-support)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz-export PRIVATE export_mutator.c outline.c)

add_library(fuzz-seeds MODULE seeds.c)
target_link_libraries(fuzz-seeds PRIVATE mlxc ${CMAKE_DL_LIBS})
