cmake_minimum_required(VERSION 3.16)
project(host LANGUAGES C)

# As a project that knows only mlx-c would write it. Parts of a project may each look for the package.
find_package(MLXC REQUIRED)
find_package(MLXC 0.7 REQUIRED)
add_executable(by-target main.c)
target_link_libraries(by-target PRIVATE mlxc)

add_executable(by-variables main.c)
target_include_directories(by-variables PRIVATE ${MLXC_INCLUDE_DIRS})
target_link_libraries(by-variables PRIVATE ${MLXC_LIBRARY})

find_package(braze REQUIRED)
add_executable(shared main.c)
target_link_libraries(shared PRIVATE braze::mlxc)

add_executable(static main.c)
target_link_libraries(static PRIVATE braze::mlxc-static)
