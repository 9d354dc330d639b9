// The layers over the tokens, as in mner/models/abs_hdl.py.
#pragma once

#include "engine/layer.h"

namespace mner::engine {

// Attention from tokens to the lexicon's words, as inter_attention/problem.h describes it.
class WordAttention {
 public:
  // The last of `vectors` is the null word, and `null_relation` is added to its key.
  WordAttention(Weights vectors, Linear keys, Linear values, Linear key_bias, Weights table,
                Weights null_relation);

  int64_t width() const { return keys_->outputs(); }
  void limit(FeatureLimits& limits) const;
  // Returns the output, which is in the workspace's scratch.
  const float* run(const float* queries, const Chunk& chunk, Workspace& workspace) const;

 private:
  Weights vectors_, table_, null_relation_;
  Linear keys_, values_, key_bias_;
};

// LayerNorm(Q + attention(Q)), with Q projected from the tokens. The attention may be null.
class WordMixing : public Layer {
 public:
  WordMixing(Linear queries, std::shared_ptr<WordAttention> attention, LayerNorm norm);

  Rows connect(Rows input) const override;
  void limit(FeatureLimits& limits) const override;
  void run(const Chunk& chunk, Workspace& workspace) const override;

 private:
  Linear queries_;
  std::shared_ptr<WordAttention> attention_;
  LayerNorm norm_;
};

class BiSru : public Layer {
 public:
  // `skip` is null if the input is as wide as the output.
  BiSru(Linear project, Linear skip, Weights gates);

  Rows connect(Rows input) const override;
  void run(const Chunk& chunk, Workspace& workspace) const override;

 private:
  Linear project_, skip_;
  Weights gates_;
};

class SoftAttention : public Layer {
 public:
  // `project` ends in tanh, and `score` has one output.
  SoftAttention(Linear project, Linear score);

  Rows connect(Rows input) const override;
  void run(const Chunk& chunk, Workspace& workspace) const override;

 private:
  Linear project_, score_;
};

}  // namespace mner::engine
