# CC="$(warpstack path clang)" cmake -B build -DCMAKE_PREFIX_PATH="$(warpstack path prefix)"
cmake_minimum_required(VERSION 3.15)
project(primes C)

find_package(warpstack 0.1 REQUIRED)

add_library(primes primes.c)
target_link_libraries(primes PRIVATE warpstack::warpstack)

add_executable(app main.c)
target_link_libraries(app PRIVATE primes)
