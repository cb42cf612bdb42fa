# find_package(braze) gives the targets braze::mlxc and braze::mlxc-static.
include("${CMAKE_CURRENT_LIST_DIR}/brazeTargets.cmake")
