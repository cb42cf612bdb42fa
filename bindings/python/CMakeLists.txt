# braze._core: the binding and the library in one file, which exports only its entry point.
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS src/*.c)
Python_add_library(_core MODULE WITH_SOABI ${binding_sources})
target_include_directories(_core PRIVATE src)
target_compile_options(_core PRIVATE -fvisibility=hidden -fno-plt -fno-strict-aliasing ${tuning})
target_link_libraries(_core PRIVATE mlxc)
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
set_property(TARGET _core PROPERTY INTERPROCEDURAL_OPTIMIZATION_RELEASE ${link_whole})
install(TARGETS _core DESTINATION braze)

if(SKBUILD)
  include(${PROJECT_SOURCE_DIR}/cmake/bundle_lapack.cmake)
  include(${PROJECT_SOURCE_DIR}/cmake/bundle_zip.cmake)
else()
  # Outside a wheel, the module goes beside the Python sources, so that they run where they lie.
  set_property(TARGET _core PROPERTY LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/braze)
endif()
