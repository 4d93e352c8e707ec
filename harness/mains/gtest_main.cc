// In place of GoogleTest's gtest_main.
#include <leakloop-gtest.hpp>

int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    return leakloop::run_all_tests();
}
