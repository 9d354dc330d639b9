// The tokenizer and the lexicon in Python. They read Python's strings, so they hold its lock.
#include "text/bindings.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "text/tokens.h"
#include "text/word_trie.h"

namespace py = pybind11;
using namespace pybind11::literals;

namespace mner::text {
namespace {

py::array_t<int64_t> to_array(const std::vector<int64_t>& values) {
  return py::array_t<int64_t>(values.size(), values.data());
}

py::str substring(const py::str& text, int64_t start, int64_t end) {
  PyObject* part = PyUnicode_Substring(text.ptr(), start, end);
  if (!part) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(part);
}

// Python says what class a character has and how a token is folded. This remembers the answers for
// single characters, which are most of Chinese text.
class Tokenizer {
 public:
  Tokenizer(py::function classify, py::function fold)
      : classify_(std::move(classify)), fold_(std::move(fold)) {}

  // Returns the folded tokens, and their starts, ends and gaps.
  py::tuple tokenize(const py::str& text, bool splits_digits) {
    const int kind = PyUnicode_KIND(text.ptr());
    const void* data = PyUnicode_DATA(text.ptr());
    std::string classes(PyUnicode_GET_LENGTH(text.ptr()), 0);
    for (size_t at = 0; at < classes.size(); ++at) {
      Character uncommon, &known = find(PyUnicode_READ(kind, data, at), uncommon);
      if (!known.character_class) {
        known.character_class = classify_(substring(text, at, at + 1)).cast<char>();
      }
      classes[at] = known.character_class;
    }
    const TokenBounds tokens = find_tokens(std::move(classes), splits_digits);
    py::list forms(tokens.starts.size());
    for (size_t i = 0; i < tokens.starts.size(); ++i) {
      const int64_t start = tokens.starts[i], end = tokens.ends[i];
      Character uncommon;
      Character& known =
          end - start == 1 ? find(PyUnicode_READ(kind, data, start), uncommon) : uncommon;
      if (!known.form) known.form = fold_(substring(text, start, end));
      PyList_SET_ITEM(forms.ptr(), i, known.form.inc_ref().ptr());
    }
    return py::make_tuple(forms, to_array(tokens.starts), to_array(tokens.ends),
                          to_array(tokens.gaps));
  }

 private:
  struct Character {
    char character_class = 0;
    py::object form;
  };

  Character& find(Py_UCS4 code_point, Character& otherwise) {
    return code_point < characters_.size() ? characters_[code_point] : otherwise;
  }

  py::function classify_, fold_;
  std::vector<Character> characters_ = std::vector<Character>(1 << 16);
};

// A WordTrie over tokens as strings.
class WordMatcher {
 public:
  WordMatcher(const py::list& forms, const std::vector<int64_t>& lengths)
      : symbols_(number(forms)), trie_(to_symbols(forms), lengths) {}

  py::tuple match(const py::list& forms) const {
    const Matches found = trie_.match(to_symbols(forms));
    return py::make_tuple(to_array(found.ids), to_array(found.starts), to_array(found.lengths));
  }

 private:
  static constexpr uint32_t kInNoWord = UINT32_MAX;

  static py::dict number(const py::list& forms) {
    py::dict symbols;
    for (const py::handle form : forms) {
      if (!symbols.contains(form)) symbols[form] = symbols.size();
    }
    return symbols;
  }

  std::vector<uint32_t> to_symbols(const py::list& forms) const {
    std::vector<uint32_t> symbols;
    symbols.reserve(forms.size());
    for (const py::handle form : forms) {
      PyObject* symbol = PyDict_GetItem(symbols_.ptr(), form.ptr());
      symbols.push_back(symbol ? PyLong_AsLong(symbol) : kInNoWord);
    }
    return symbols;
  }

  py::dict symbols_;
  WordTrie trie_;
};

}  // namespace

void add_to_module(py::module_& module) {
  py::class_<Tokenizer>(module, "Tokenizer")
      .def(py::init<py::function, py::function>(), "classify"_a, "fold"_a)
      .def("tokenize", &Tokenizer::tokenize, "text"_a, "splits_digits"_a);
  py::class_<WordMatcher>(module, "WordMatcher")
      .def(py::init<py::list, std::vector<int64_t>>(), "forms"_a, "lengths"_a)
      .def("match", &WordMatcher::match, "forms"_a);
}

}  // namespace mner::text
