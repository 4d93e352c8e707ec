# Projects as users have them: no source of these programs names leakloop, except to leave a test out.
cmake_minimum_required(VERSION 3.20)
project(specimens C CXX)
enable_testing()
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Werror -Wno-deprecated-declarations)

find_package(leakloop 0.1 REQUIRED)

find_package(Catch2 REQUIRED)
add_executable(catch2 catch2.cc)
target_link_libraries(catch2 PRIVATE leakloop::catch2_main)
include(Catch)
catch_discover_tests(catch2 TEST_SPEC [plain])

find_package(doctest REQUIRED)
add_executable(doctest doctest.cc)
target_link_libraries(doctest PRIVATE leakloop::doctest_main)

find_path(CMOCKA_INCLUDE cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
add_executable(cmocka cmocka.c)
target_include_directories(cmocka SYSTEM PRIVATE ${CMOCKA_INCLUDE})
target_link_libraries(cmocka PRIVATE leakloop::cmocka ${CMOCKA_LIBRARY})

add_library(plugin MODULE)
target_link_libraries(plugin PRIVATE leakloop::cmocka ${CMOCKA_LIBRARY})
target_compile_definitions(cmocka PRIVATE PLUGIN="$<TARGET_FILE:plugin>")
target_link_libraries(cmocka PRIVATE ${CMAKE_DL_LIBS})

if(UNITY)
  add_library(unity_library ${UNITY}/src/unity.c ${UNITY}/extras/fixture/src/unity_fixture.c)
  target_include_directories(unity_library SYSTEM PUBLIC ${UNITY}/src ${UNITY}/extras/fixture/src)
  target_compile_options(unity_library PRIVATE -w)
  add_executable(unity unity.c unity_fixture.c)
  target_link_libraries(unity PRIVATE leakloop::unity unity_library)
endif()
