#include "engine/engine.h"

#include <algorithm>
#include <stdexcept>

#include "engine/threads.h"

namespace mner::engine {
namespace {

// Enough rows to pay for reading the weights, and for starting a thread.
constexpr int64_t kChunkRows = 128;
constexpr int64_t kDecodedRows = 1024;
// From this width, one chunk is enough work to share between threads.
constexpr int64_t kSharedWidth = 512;

}  // namespace

Engine::Engine(std::vector<std::shared_ptr<Layer>> layers, Linear emit, std::vector<Head> heads)
    : layers_(std::move(layers)), emit_(std::move(emit)), heads_(std::move(heads)) {
  Rows rows{Rows::kNothing, 0};
  for (const auto& layer : layers_) {
    if (!layer) throw std::invalid_argument("a layer is missing");
    rows = layer->connect(rows);
    layer->limit(limits_);
    widest_ = std::max(widest_, rows.width);
  }
  rows.check(Rows::kTokens, emit_->inputs());
  int64_t tags = 0;
  for (const Head& head : heads_) tags += head.tags();
  check_width("the emissions", emit_->outputs(), tags);
}

std::vector<std::vector<ScoredSpan>> Engine::tag(const Features& features, int threads,
                                                 const std::function<void()>& checkpoint) const {
  if (threads < 1) throw std::invalid_argument("threads must be at least 1");
  check_features(features, limits_);
  const int64_t heads = heads_.size();
  Emissions emissions(heads);
  for (int64_t head = 0; head < heads; ++head) {
    emissions[head].reserve(features.core_rows.size * heads_[head].tags());
  }

  const std::vector<int64_t> chunks = group_sequences(features.piece_offsets, kChunkRows);
  const int64_t chunk_count = chunks.size() - 1;
  const bool shares_chunks = widest_ >= kSharedWidth && chunk_count < threads && can_use_openmp();
  const auto emit_chunk = [&](int64_t task) {
    emit({features, chunks[task], chunks[task + 1], shares_chunks ? threads : 1}, emissions);
  };
  run_tasks(chunk_count, shares_chunks ? 1 : threads, emit_chunk, checkpoint);

  const std::vector<int64_t> groups = group_sequences(features.text_offsets, kDecodedRows);
  std::vector<std::vector<ScoredSpan>> decoded((groups.size() - 1) * heads);
  const auto decode_group = [&](int64_t task) {
    const int64_t group = task / heads, head = task % heads;
    const Sequences texts(features.text_offsets, groups[group], groups[group + 1]);
    decoded[task] = heads_[head].decode(emissions[head].data(), texts);
  };
  const bool is_short = features.core_rows.size < kDecodedRows;
  run_tasks(decoded.size(), is_short ? 1 : threads, decode_group, checkpoint);

  std::vector<std::vector<ScoredSpan>> spans(heads);
  for (size_t task = 0; task < decoded.size(); ++task) {
    std::vector<ScoredSpan>& of_head = spans[task % heads];
    of_head.insert(of_head.end(), decoded[task].begin(), decoded[task].end());
  }
  return spans;
}

void Engine::emit(const Chunk& chunk, const Emissions& emissions) const {
  std::unique_ptr<Workspace> workspace = borrow_workspace();
  for (const auto& layer : layers_) layer->run(chunk, *workspace);
  const Sequences tokens = chunk.tokens();
  const float* all =
      project(emit_, workspace->states.data(), tokens.rows(), workspace->scratch[0], chunk);

  const Indices core = chunk.features.core_rows;
  const int64_t first = tokens.first_row(), end = first + tokens.rows();
  int64_t at = std::lower_bound(core.begin(), core.end(), first) - core.begin();
  for (; at < core.size && core[at] < end; ++at) {
    const float* row = all + (core[at] - first) * emit_->outputs();
    for (size_t head = 0; head < heads_.size(); ++head) {
      const int64_t tags = heads_[head].tags();
      std::copy_n(row, tags, emissions[head].data() + at * tags);
      row += tags;
    }
  }
  return_workspace(std::move(workspace));
}

std::unique_ptr<Workspace> Engine::borrow_workspace() const {
  const std::lock_guard lock(mutex_);
  if (idle_workspaces_.empty()) return std::make_unique<Workspace>();
  std::unique_ptr<Workspace> workspace = std::move(idle_workspaces_.back());
  idle_workspaces_.pop_back();
  return workspace;
}

void Engine::return_workspace(std::unique_ptr<Workspace> workspace) const {
  const std::lock_guard lock(mutex_);
  idle_workspaces_.push_back(std::move(workspace));
}

}  // namespace mner::engine
