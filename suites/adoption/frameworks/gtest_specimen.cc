// A GoogleTest program as a user has it. Each suite is run by itself, through --gtest_filter.
#include "specimen.h"

#include <leakloop-gtest.hpp>

#if HAVE_GMOCK
#include <gmock/gmock.h>
#endif

#include <list>
#include <stdexcept>
#include <thread>

TEST(Plain, Leaks) { remember(24); }

TEST(Plain, OptsOut) {
    leakloop_once();
    remember(24);
}

TEST(Plain, IsHealthy) { EXPECT_EQ(std::string(100, 'x').size(), 100U); }

TEST(Plain, DISABLED_Leaks) { remember(24); }

class Fixture : public testing::Test {
protected:
    static void SetUpTestSuite() { shared_set_ups++; }
    void SetUp() override { items.push_back(1); }
    void TearDown() override { std::puts("torn down"); }

    static int shared_set_ups;
    std::vector<int> items;
};
int Fixture::shared_set_ups;

TEST_F(Fixture, IsFresh) {
    items.push_back(2);
    EXPECT_EQ(items.size(), 2U);
    EXPECT_EQ(shared_set_ups, 1);
}

struct LeakyFixture : testing::Test {
    LeakyFixture() { remember(56); }
};
TEST_F(LeakyFixture, IsEmpty) {}

struct Values : testing::TestWithParam<size_t> {};
TEST_P(Values, Keeps) {
    if (GetParam() > 0) {
        remember(GetParam());
    }
}
INSTANTIATE_TEST_SUITE_P(Generic, Values, testing::Values(0, 40));

template <class T> struct GenericTypes : testing::Test {};
using Types = testing::Types<char, double>;
TYPED_TEST_SUITE(GenericTypes, Types);
TYPED_TEST(GenericTypes, KeepsWideOnes) {
    if (sizeof(TypeParam) == sizeof(double)) {
        remember(16);
    }
}

TEST(Bookkeeping, Succeed) {
    SUCCEED() << "GoogleTest keeps each of these, and this text is too long to be stored inline";
    std::thread([] { SUCCEED(); }).join();
}

TEST(Bookkeeping, Property) { RecordProperty("key", "value"); }

TEST(Bookkeeping, Trace) {
    SCOPED_TRACE(std::string(100, 'x'));
    EXPECT_THROW(throw std::runtime_error("expected"), std::runtime_error);
}

#if HAVE_GMOCK
struct Store {
    MOCK_METHOD(int, load, (const std::string &key));
};

TEST(Mocks, AreHealthy) {
    testing::NiceMock<Store> store;
    testing::InSequence in_order;
    ON_CALL(store, load).WillByDefault(testing::Return(3));
    EXPECT_CALL(store, load("a")).WillOnce(testing::Return(1));
    EXPECT_CALL(store, load(testing::HasSubstr("b")));
    EXPECT_EQ(store.load("a"), 1);
    EXPECT_EQ(store.load("b"), 3);
}

TEST(Mocks, AreVerifiedInEachRun) {
    static int runs;
    Store store;
    EXPECT_CALL(store, load("a"));
    if (++runs < 3) {
        store.load("a");
    }
}

struct SharedMock : testing::Test {
    static void SetUpTestSuite() { store = new Store; }
    static void TearDownTestSuite() { delete store; }

    static void expect_and_call() {
        ON_CALL(*store, load).WillByDefault(testing::Return(3));
        EXPECT_CALL(*store, load(std::string(100, 'x'))).WillOnce(testing::Return(1));
        EXPECT_EQ(store->load(std::string(100, 'x')), 1);
    }

    static Store *store;
};
Store *SharedMock::store;

TEST_F(SharedMock, IsHealthy) { expect_and_call(); }

TEST_F(SharedMock, HasALeakBesideIt) {
    expect_and_call();
    remember(24);
}

TEST_F(SharedMock, IsOneOfEverMore) {
    static std::list<Store> stores;
    testing::Mock::AllowLeak(&stores.emplace_back());
    ON_CALL(stores.back(), load).WillByDefault(testing::Return(3));
}
#endif

TEST(Random, ReliesOnItsSeed) { EXPECT_TRUE(relies_on_its_seed()); }

TEST(Random, LeaksByChance) { leaks_with_other_numbers(); }

TEST(LeftLoop, Fails) {
    for (leakloop_run *run = leakloop_begin("left", nullptr); leakloop_next(run);) {
        FAIL();
    }
}

TEST(LeftLoop, SparesTheNext) {}

TEST(Deaths, Dies) { EXPECT_EXIT(std::exit(0), testing::ExitedWithCode(0), ""); }

TEST(Deaths, DiesInANewProgram) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    EXPECT_EXIT(std::exit(0), testing::ExitedWithCode(0), "");
    EXPECT_DEATH(std::_Exit(3), "");
}

TEST(Deaths, Survives) {}

TEST(Failures, AtOnce) { FAIL() << "its own failure"; }

TEST(Failures, Skips) { GTEST_SKIP(); }

TEST(Failures, WhenRepeated) {
    static int runs;
    EXPECT_LT(++runs, 3) << "ran too often";
}

TEST(Failures, SkipsWhenRepeated) {
    static int runs;
    if (++runs == 3) {
        GTEST_SKIP();
    }
}

TEST(Failures, ThrowsWhenRepeated) {
    static int runs;
    if (++runs == 3) {
        throw std::runtime_error("from the body");
    }
}

struct FailuresInFixture : testing::Test {
    FailuresInFixture() {
        static int runs;
        if (++runs == 3) {
            throw std::runtime_error("from the constructor");
        }
    }
};
TEST_F(FailuresInFixture, WhenRepeated) {}

TEST(FailuresAreOver, IsHealthy) {}

TEST(OwnLoop, IsLeftAlone) {
    for (auto i : leakloop::loop("own")) {
        static_cast<void>(i);
    }
}

TEST(Exit, WhenRepeated) {
    static int runs;
    if (++runs == 5) {
        std::exit(0);
    }
}

int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    if (argc > 1) {
        leakloop::options options;
        options.iterations = std::strtoul(argv[1], nullptr, 10);
        return leakloop::run_all_tests(options);
    }
    return leakloop::run_all_tests();
}
