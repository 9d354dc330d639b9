// Runs a model from features to scored spans.
//
// A thread takes a few windows at a time through all the layers, so their rows stay in its cache
// and threads never wait for each other. The heads then decode each whole text.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/head.h"
#include "engine/layer.h"

namespace mner::engine {

class Engine {
 public:
  // `emit` gives the emissions of all the heads, side by side.
  Engine(std::vector<std::shared_ptr<Layer>> layers, Linear emit, std::vector<Head> heads);

  // Returns each head's spans, in order. Any number of threads may call it at once.
  // It calls `checkpoint` now and then on the calling thread, and stops if that throws.
  std::vector<std::vector<ScoredSpan>> tag(const Features& features, int threads,
                                           const std::function<void()>& checkpoint) const;

 private:
  using Emissions = std::vector<Buffer<float>>;  // [core rows, tags] for each head

  void emit(const Chunk& chunk, const Emissions& emissions) const;
  std::unique_ptr<Workspace> borrow_workspace() const;
  void return_workspace(std::unique_ptr<Workspace> workspace) const;

  std::vector<std::shared_ptr<Layer>> layers_;
  Linear emit_;
  std::vector<Head> heads_;
  FeatureLimits limits_;
  int64_t widest_ = 0;

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_workspaces_;
};

}  // namespace mner::engine
