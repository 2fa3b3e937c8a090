#include "tests/archive/archive_fixture.h"

namespace jobtop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The push as a node with that store sends it, and names its cluster.
v1::PushRequest From(const std::string& cluster, const std::string& store, v1::PushRequest push) {
  push.set_cluster(cluster);
  push.set_store_id(store);
  return push;
}

TEST_P(ArchiveTest, ClustersWithTheSameIdsAndNodeNamesAreNotMixed) {
  Push(From("east", "a", WithFacts(PushOf(1), {"n1"})));
  Push(From("west", "b", WithFacts(PushOf(1), {"n1", "n2"})));
  Push(From("west", "b", PushOf(2)));
  Push(From("east", "c", WithPeriod(FromText<v1::PushRequest>("node { name: 'n2' }"))));
  EXPECT_THAT(FinishedJobs("cluster: 'east'"), ElementsAre("1"));
  EXPECT_THAT(FinishedJobs("cluster: 'west'"), ElementsAre("1", "2"));
  EXPECT_EQ(Usage("cluster: 'east'").report().total().cpu_seconds(), 50);
  EXPECT_EQ(List("cluster: 'east'")->runs(0).nodes_size(), 1);
  EXPECT_EQ(List("cluster: 'west'")->runs(0).nodes(1).status(), v1::NODE_STATUS_MISSING);

  EXPECT_TRUE(absl::IsInvalidArgument(List().status()));
  const absl::Status unknown = List("cluster: 'north'").status();
  EXPECT_TRUE(absl::IsNotFound(unknown));
  EXPECT_THAT(std::string(unknown.message()), HasSubstr("east, west"));
}

TEST_P(ArchiveTest, AClusterTakesItsNameWhenOneOfItsNodesLearnsIt) {
  Push(PushOf(1));
  EXPECT_THAT(FinishedJobs("cluster: 'default'"), ElementsAre("1"));
  Push(From("west", "b", PushOf(2, "w1")));
  Push(From("east", "a", PushOf(3)));
  EXPECT_THAT(FinishedJobs("cluster: 'east'"), ElementsAre("1", "3"));
  EXPECT_THAT(FinishedJobs("cluster: 'west'"), ElementsAre("2"));
  EXPECT_EQ(archive_->ListClusters()->size(), 2);
}

TEST_P(ArchiveTest, TheSchedulersWordDecidesWhichClusterHadNoName) {
  v1::PushRequest first = WithFacts(PushOf(1), {"n1"});
  first.mutable_facts(0)->set_cluster("east");
  Push(first);
  Push(From("west", "b", PushOf(2)));
  Push(From("east", "a", PushOf(3, "new1")));
  EXPECT_THAT(FinishedJobs("cluster: 'east'"), ElementsAre("1", "3"));
  EXPECT_THAT(FinishedJobs("cluster: 'west'"), ElementsAre("2"));
}

TEST_P(ArchiveTest, AStrangerThatNamesNoClusterIsRefusedAndAKnownNodeIsNot) {
  Push(From("east", "a", PushOf(1)));
  Push(From("", "a", PushOf(2)));
  const absl::Status refusal = archive_->Push(0, From("", "b", PushOf(3))).status();
  EXPECT_THAT(std::string(refusal.message()), HasSubstr("set archive.cluster"));
  EXPECT_EQ(archive_->CheckHealth(), absl::OkStatus());
  // A node that has not been upgraded can name neither its cluster nor its store.
  Push(PushOf(4, "old1"));
  EXPECT_THAT(FinishedJobs(), ElementsAre("1", "2", "4"));
}

TEST_P(ArchiveTest, ANodeThatMovesToAnotherClusterDoesNotResendItsJobs) {
  v1::PushRequest push = From("east", "a", PushOf(1));
  push.set_bookmark("after job 1");
  Push(push);
  EXPECT_EQ(Push(From("west", "a", FromText<v1::PushRequest>("node { name: 'n1' }"))),
            "after job 1");
  EXPECT_THAT(Complaints(), HasSubstr("no node sends jobs under the cluster's name 'east'"));
  EXPECT_THAT(FinishedJobs("cluster: 'East'"), ElementsAre("1"));
}

TEST_P(ArchiveTest, ANodeKeepsItsBookmarkWhenItFirstNamesItsStore) {
  Push(FromText<v1::PushRequest>("node { name: 'n1' } bookmark: 'far on'"));
  EXPECT_EQ(Push(From("east", "a", FromText<v1::PushRequest>("node { name: 'n1' }"))), "far on");
}

}  // namespace
}  // namespace jobtop
