// ALBERT and BERT, as in mner/layers/encoder.py: from pieces to a row for each token.
#pragma once

#include "engine/layer.h"

namespace mner::engine {

// Gives a row for each piece. It comes first, and reads no rows.
class Embeddings : public Layer {
 public:
  Embeddings(Weights pieces, Weights positions, LayerNorm norm, Linear widen);

  Rows connect(Rows input) const override;
  void limit(FeatureLimits& limits) const override;
  void run(const Chunk& chunk, Workspace& workspace) const override;

 private:
  Weights pieces_, positions_;
  LayerNorm norm_;
  Linear widen_;  // null, unless the embeddings are factorised
};

// One layer of BERT, over the pieces.
class EncoderLayer : public Layer {
 public:
  EncoderLayer(int64_t heads, Linear query_key_value, Linear attention_output,
               LayerNorm attention_norm, Linear expand, Linear contract, LayerNorm output_norm);

  Rows connect(Rows input) const override;
  void run(const Chunk& chunk, Workspace& workspace) const override;

 private:
  int64_t heads_;
  Linear query_key_value_, attention_output_, expand_, contract_;
  LayerNorm attention_norm_, output_norm_;
};

// Turns the pieces' rows into the tokens': their mean or their first, plus the gap's embedding.
class TokenPooling : public Layer {
 public:
  TokenPooling(Weights gaps, bool takes_first);

  Rows connect(Rows input) const override;
  void limit(FeatureLimits& limits) const override;
  void run(const Chunk& chunk, Workspace& workspace) const override;

 private:
  Weights gaps_;
  bool takes_first_;
};

}  // namespace mner::engine
