# Puts the OpenBLAS of the scipy-openblas32 package in the wheel, beside the module, which opens it on first use.
# A build without that package, as a distribution would make, leaves the module to find the system's LAPACK.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m
print(*(file.locate() for file in m.files('scipy-openblas32')), sep=';', end='')"
  OUTPUT_VARIABLE libraries ERROR_QUIET)
set(licences ${libraries})
list(FILTER licences INCLUDE REGEX "/LICENSE[^/]*$")
list(FILTER libraries INCLUDE REGEX "/lib[^/]*\\.so[.0-9]*$") # With Fortran's run time, where that is separate.
if(NOT libraries)
  message(STATUS "scipy-openblas32 is not installed, so the wheel will need the system's LAPACK")
  return()
endif()

install(PROGRAMS ${libraries} DESTINATION braze/_lapack)
install(FILES ${licences} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME openblas.txt)
set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/cpu/linalg/library.c TARGET_DIRECTORY mlxc APPEND
             PROPERTY COMPILE_DEFINITIONS BUNDLED_LAPACK="_lapack/libscipy_openblas.so")
