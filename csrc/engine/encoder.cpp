#include "engine/encoder.h"

#include <algorithm>

#include "core/dispatch.h"
#include "self_attention/problem.h"

namespace mner::engine {

Embeddings::Embeddings(Weights pieces, Weights positions, LayerNorm norm, Linear widen)
    : pieces_(std::move(pieces)),
      positions_(std::move(positions)),
      norm_(std::move(norm)),
      widen_(std::move(widen)) {}

Rows Embeddings::connect(Rows input) const {
  input.check(Rows::kNothing, 0);
  check_width("pieces", pieces_.size("pieces", 2, 1), norm_.width());
  check_width("positions", positions_.size("positions", 2, 1), norm_.width());
  if (widen_) check_width("widen's input", widen_->inputs(), norm_.width());
  return {Rows::kPieces, widen_ ? widen_->outputs() : norm_.width()};
}

void Embeddings::limit(FeatureLimits& limits) const {
  limits.vocabulary = pieces_.shape[0];
  limits.positions = positions_.shape[0];
}

void Embeddings::run(const Chunk& chunk, Workspace& workspace) const {
  const Indices offsets = chunk.features.piece_offsets;
  const int64_t rows = chunk.slice(offsets).rows(), width = norm_.width();
  float* const embedded = (widen_ ? workspace.scratch[0] : workspace.states).reserve(rows * width);
  float* row = embedded;
  for (int64_t window = chunk.first_window; window < chunk.last_window; ++window) {
    for (int64_t at = offsets[window]; at < offsets[window + 1]; ++at, row += width) {
      const float* piece = pieces_.row(chunk.features.piece_ids[at]);
      std::transform(piece, piece + width, positions_.row(at - offsets[window]), row, std::plus());
    }
  }
  norm_.run(embedded, nullptr, rows, chunk);
  if (widen_) project(widen_, embedded, rows, workspace.states, chunk);
}

EncoderLayer::EncoderLayer(int64_t heads, Linear query_key_value, Linear attention_output,
                           LayerNorm attention_norm, Linear expand, Linear contract,
                           LayerNorm output_norm)
    : heads_(heads),
      query_key_value_(std::move(query_key_value)),
      attention_output_(std::move(attention_output)),
      expand_(std::move(expand)),
      contract_(std::move(contract)),
      attention_norm_(std::move(attention_norm)),
      output_norm_(std::move(output_norm)) {}

Rows EncoderLayer::connect(Rows input) const {
  const int64_t width = query_key_value_->inputs();
  input.check(Rows::kPieces, width);
  if (heads_ < 1 || width % heads_) throw std::invalid_argument("heads must divide the width");
  check_width("query_key_value", query_key_value_->outputs(), self_attention::kParts * width);
  check_width("contract's input", contract_->inputs(), expand_->outputs());
  for (int64_t other :
       {attention_output_->inputs(), attention_output_->outputs(), expand_->inputs(),
        contract_->outputs(), attention_norm_.width(), output_norm_.width()}) {
    check_width("each part of an encoder layer", other, width);
  }
  return input;
}

void EncoderLayer::run(const Chunk& chunk, Workspace& workspace) const {
  const Sequences pieces = chunk.slice(chunk.features.piece_offsets);
  const int64_t rows = pieces.rows(), width = query_key_value_->inputs();
  Buffer<float>&wide = workspace.scratch[0], &narrow = workspace.scratch[1];
  float* const states = workspace.states.data();

  const float* projected = project(query_key_value_, states, rows, wide, chunk);
  float* attended = narrow.reserve(rows * width);
  dispatch_to_cpu(
      self_attention::Forward{pieces.packing(), heads_, width / heads_, projected, attended},
      chunk.launch());
  attention_norm_.run(states, project(attention_output_, attended, rows, wide, chunk), rows, chunk);

  const float* expanded = project(expand_, states, rows, wide, chunk);
  output_norm_.run(states, project(contract_, expanded, rows, narrow, chunk), rows, chunk);
}

TokenPooling::TokenPooling(Weights gaps, bool takes_first)
    : gaps_(std::move(gaps)), takes_first_(takes_first) {}

Rows TokenPooling::connect(Rows input) const {
  input.check(Rows::kPieces, gaps_.size("gaps", 2, 1));
  return {Rows::kTokens, input.width};
}

void TokenPooling::limit(FeatureLimits& limits) const { limits.gaps = gaps_.shape[0]; }

void TokenPooling::run(const Chunk& chunk, Workspace& workspace) const {
  const Features& features = chunk.features;
  const int64_t width = gaps_.shape[1];
  // In place: a token's row always lies before its pieces, since each window opens with a piece.
  float* row = workspace.states.data();
  const float* piece = row;
  for (int64_t window = chunk.first_window; window < chunk.last_window; ++window) {
    piece += width;
    const int64_t end = features.token_offsets[window + 1];
    for (int64_t token = features.token_offsets[window]; token < end; ++token, row += width) {
      const int64_t count = features.piece_counts[token], used = takes_first_ ? 1 : count;
      std::copy_n(gaps_.row(features.gaps[token]), width, row);
      const float share = 1.f / used;
      for (int64_t each = 0; each < used; ++each) {
        for (int64_t i = 0; i < width; ++i) row[i] += share * piece[each * width + i];
      }
      piece += count * width;
    }
    piece += width;
  }
}

}  // namespace mner::engine
