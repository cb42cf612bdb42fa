# find_package(MLXC) gives braze under mlx-c's names: the target mlxc, and the MLXC_ variables.
include("${CMAKE_CURRENT_LIST_DIR}/../braze/brazeConfig.cmake")

get_target_property(MLXC_LIBRARY braze::mlxc LOCATION)
get_target_property(MLXC_INCLUDE_DIRS braze::mlxc INTERFACE_INCLUDE_DIRECTORIES)
get_filename_component(MLXC_LIBRARY_DIRS "${MLXC_LIBRARY}" DIRECTORY)
set(MLXC_LIBRARIES mlxc)

# Not an alias, so that a project can set its properties and ask for its file.
if(NOT TARGET mlxc)
  add_library(mlxc SHARED IMPORTED)
  set_target_properties(mlxc PROPERTIES IMPORTED_LOCATION "${MLXC_LIBRARY}" IMPORTED_SONAME libmlxc.so
                                        INTERFACE_INCLUDE_DIRECTORIES "${MLXC_INCLUDE_DIRS}")
endif()
