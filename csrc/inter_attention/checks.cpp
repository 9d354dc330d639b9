#include "inter_attention/checks.h"

#include "core/dispatch.h"
#include "inter_attention/problem.h"

namespace mner::inter_attention {
namespace {

Shape token_shape(const Inputs& in) { return {in.tokens.rows, in.heads, in.width}; }
Shape word_shape(const Inputs& in) { return {1 + in.words.rows, in.heads, in.width}; }
Shape bias_shape(const Inputs& in) { return {1 + in.words.rows, in.heads}; }
Shape table_shape(const Inputs& in) {
  return {in.heads, in.max_length, in.width, 2 * in.reach + 1};
}

void check_words(const Inputs& in, const int64_t* starts, const int64_t* lengths) {
  if (in.words.sequences != in.tokens.sequences) {
    throw std::invalid_argument("offsets and word_offsets must have the same length");
  }
  for (int64_t s = 0; s < in.words.sequences; ++s) {
    const int64_t tokens = in.tokens.host_offsets[s + 1] - in.tokens.host_offsets[s];
    int64_t earliest = 0;
    for (int64_t word = in.words.host_offsets[s]; word < in.words.host_offsets[s + 1]; ++word) {
      const int64_t start = starts[word], length = lengths[word];
      if (length < 1 || length > in.max_length) {
        throw std::out_of_range("word_lengths must be from 1 to the table's " +
                                std::to_string(in.max_length) + ", not " + std::to_string(length));
      }
      if (start < earliest || start > tokens - length) {
        throw std::out_of_range("words must lie within their sequence, in order of their starts");
      }
      earliest = start;
    }
  }
}

Inputs check_inputs(const Tensor& queries, const Tensor& keys, const Tensor& values,
                    const Tensor& key_bias, const Tensor& table, const Tensor& offsets,
                    const Tensor& word_offsets, const Tensor& word_starts,
                    const Tensor& word_lengths) {
  const Shape& query_sizes = queries.shape("queries", 3);
  const Shape& table_sizes = table.shape("table", 4);
  const int64_t words = word_starts.shape("word_starts", 1)[0];
  Inputs in{};
  in.tokens = check_packing("offsets", offsets, query_sizes[0]);
  in.words = check_packing("word_offsets", word_offsets, words);
  in.heads = query_sizes[1];
  in.width = query_sizes[2];
  in.max_length = table_sizes[1];
  in.reach = table_sizes[3] / 2;
  if (in.heads == 0 || in.width == 0 || in.max_length == 0) {
    throw std::invalid_argument("heads, their width and the table's lengths must not be empty");
  }
  in.dtype = queries.activation_type("queries");
  in.queries = queries.checked("queries", in.dtype, token_shape(in));
  in.keys = keys.checked("keys", in.dtype, word_shape(in));
  in.values = values.checked("values", in.dtype, word_shape(in));
  in.key_bias = key_bias.floats("key_bias", bias_shape(in));
  in.table = table.floats("table", table_shape(in));
  in.word_starts = word_starts.integers("word_starts", {words});
  in.word_lengths = word_lengths.integers("word_lengths", {words});
  check_words(in, word_starts.host_integers("word_starts", {words}),
              word_lengths.host_integers("word_lengths", {words}));
  return in;
}

}  // namespace

void forward(const Tensor& queries, const Tensor& keys, const Tensor& values,
             const Tensor& key_bias, const Tensor& table, const Tensor& offsets,
             const Tensor& word_offsets, const Tensor& word_starts, const Tensor& word_lengths,
             const Tensor& output, const Launch& launch) {
  const Inputs in = check_inputs(queries, keys, values, key_bias, table, offsets, word_offsets,
                                 word_starts, word_lengths);
  dispatch(Forward{in, output.checked("output", in.dtype, token_shape(in))}, launch);
}

void backward(const Tensor& queries, const Tensor& keys, const Tensor& values,
              const Tensor& key_bias, const Tensor& table, const Tensor& offsets,
              const Tensor& word_offsets, const Tensor& word_starts, const Tensor& word_lengths,
              const Tensor& output_grad, const Tensor& queries_grad, const Tensor& keys_grad,
              const Tensor& values_grad, const Tensor& key_bias_grad, const Tensor& table_grad,
              const Tensor& workspace, const Launch& launch) {
  const Inputs in = check_inputs(queries, keys, values, key_bias, table, offsets, word_offsets,
                                 word_starts, word_lengths);
  dispatch(Backward{in, output_grad.checked("output_grad", in.dtype, token_shape(in)),
                    queries_grad.checked("queries_grad", in.dtype, token_shape(in)),
                    keys_grad.checked("keys_grad", in.dtype, word_shape(in)),
                    values_grad.checked("values_grad", in.dtype, word_shape(in)),
                    key_bias_grad.floats("key_bias_grad", bias_shape(in)),
                    table_grad.floats("table_grad", table_shape(in)),
                    workspace.floats("workspace", {in.heads, 2, in.tokens.rows})},
           launch);
}

}  // namespace mner::inter_attention
