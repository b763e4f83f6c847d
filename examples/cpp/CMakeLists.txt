cmake_minimum_required(VERSION 3.21)
project(flights LANGUAGES CXX)

find_package(arrowipc REQUIRED)
add_executable(flights flights.cpp)
target_compile_features(flights PRIVATE cxx_std_17)
target_link_libraries(flights PRIVATE arrowipc::arrowipc)
