#!/usr/bin/env bash
# Builds the CUDA kernels, tests them, checks them with compute-sanitizer and times them,
# and then times serving.
# It builds the module into mner/ and installs nothing outside build/gpu.
# Each step's log goes to $OUT, or else to build/gpu/logs.
set -uo pipefail
cd "$(dirname "$0")/.."
python=$(command -v "${PYTHON:-python3}")
work=$PWD/build/gpu
logs=${OUT:-$work/logs}
failed=()
mkdir -p "$logs"
export PYTHONPATH=$work/site PYTHONUNBUFFERED=1

# The time limits add up to less than ten minutes.
step() {
  local name=$1 seconds=$2
  shift 2
  echo "== $name"
  timeout "$seconds" "$@" 2>&1 | tee "$logs/$name.log" || { failed+=("$name"); return 1; }
}

wheels=(build/wheels/*.whl)
if [[ -e ${wheels[0]} ]]; then
  step wheels 15 "$python" -m pip install --quiet --no-index --no-deps --upgrade \
    --target "$work/site" "${wheels[@]}" || exit
fi
step imports 15 "$python" -c \
  "import ahocorasick_rs, cn2an, hypothesis, msgspec, opencc, pybind11, pytest, torchcrf" ||
  { echo "Run 'make gpu-wheels' where there is a network, and bring build/wheels."; exit 1; }
step build 120 env MNER_CUDA=ON "$python" setup.py --quiet build_ext --inplace \
  --build-temp "$work/temp" --build-lib "$work/lib" || exit
# Without this the tests below would skip, and pass, on a machine whose GPU cannot be used.
step self-check 30 "$python" -c \
  "from mner.ops.devices import choose_device; print(choose_device('cuda'))" || exit

pytest=("$python" -m pytest --quiet -p no:cacheprovider)
step parity 80 "${pytest[@]}" tests/ops tests/models/test_devices.py -k "cuda or gpu or stream"
step benchmark 120 "$python" benchmarks/kernels.py --device cuda --seconds 0.15
step serving 80 "$python" -m benchmarks.gpu_serving
if command -v compute-sanitizer >/dev/null; then
  # Within the caching allocator's large blocks, an overrun would go unseen.
  export PYTORCH_NO_CUDA_MEMORY_CACHING=1
  for tool in memcheck racecheck synccheck; do
    step "$tool" 45 compute-sanitizer --tool "$tool" --error-exitcode 1 --kernel-name kns=mner \
      "${pytest[@]}" tests/ops -k "cuda and self_check"
  done
fi

if ((${#failed[@]})); then
  echo "Failed: ${failed[*]}"
  exit 1
fi
echo "Every step passed."
