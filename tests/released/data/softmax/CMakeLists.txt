cmake_minimum_required(VERSION 3.21)
project(softmax LANGUAGES C CXX)

find_package(Tilewright REQUIRED)
tilewright_add_library(softmax_kernels SPEC spec.yaml)
add_executable(softmax_from_c main.c)
target_link_libraries(softmax_from_c PRIVATE softmax_kernels m)
