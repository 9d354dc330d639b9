// Attention from tokens to the lexicon words matched in their sequence, as the kernels receive it:
//
//   score[i][j] = query[i] . (key[j] + table[length[j] - 1][i - start[j] + reach]) + key_bias[j]
//
// Token i attends to the words with |i - start[j]| <= reach, and always to the null word. That is
// row 0 of the keys, values and biases, and it has no table term. Word j is row j + 1.
#pragma once

#include "core/types.h"

namespace mner::inter_attention {

struct Inputs {
  Packing tokens, words;
  int64_t heads, width, max_length, reach;
  DType dtype;                  // of every void pointer
  const void* queries;          // [tokens, heads, width]
  const void* keys;             // [1 + words, heads, width]
  const void* values;           // [1 + words, heads, width]
  const float* key_bias;        // [1 + words, heads]
  const float* table;           // [heads, max_length, width, 2 * reach + 1]
  const int64_t* word_starts;   // [words], within the sequence and rising in it
  const int64_t* word_lengths;  // [words]
};

struct Forward : Inputs {
  void* output;  // [tokens, heads, width]
};

struct Backward : Inputs {
  const void* output_grad;
  void* queries_grad;
  void* keys_grad;
  void* values_grad;
  float* key_bias_grad;
  float* table_grad;
  float* workspace;  // [heads, 2, tokens]; only CUDA touches it
};

}  // namespace mner::inter_attention
