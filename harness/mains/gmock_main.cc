// In place of GoogleTest's gmock_main.
#include <gmock/gmock.h>
#include <leakloop-gtest.hpp>

int main(int argc, char **argv) {
    testing::InitGoogleMock(&argc, argv);
    return leakloop::run_all_tests();
}
