#!/usr/bin/env bash
# Usage: .ci/check_wheel.sh [REQUIREMENT]
# Installs a wheel of this checkout, or a requirement such as git+file:///path, into a clean environment in a folder
# with a space in its name, and uses it as a newcomer would. PYTHON=/path/to/python3 chooses the version.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH SREFUSE_PYTHON
"${PYTHON:-python3}" -m venv "$scratch/new user/env"
cd "$scratch/new user"
PATH=$PWD/env/bin:$PATH

if [ $# = 0 ]; then
  python3 -m pip wheel --quiet --no-deps "$checkout"
  set -- srefuse-*.whl
fi
python3 -m pip install --quiet --no-compile "$1"

small=(--set corpus.demo_scale=0.1 --conditions 1side-1side --systems "gmm_mfcc,svm_lpcc,primary")
srefuse run "${small[@]}"
work=work/demo/default
scores=$work/exp/scores
trials=$work/data/dev/trials/1side-1side
grep -q '^primary.eval' $work/exp/results.tsv
srefuse fuse train --method logistic --trials $trials --out fuser $scores/{gmm_mfcc,svm_lpcc}/dev/1side-1side
srefuse fuse apply fuser --out fused $scores/{gmm_mfcc,svm_lpcc}/dev/1side-1side
srefuse evaluate --trials $trials fused

audio=("$work"/corpus/audio/eval-f000*)
srefuse export $work model
srefuse enroll model anna "${audio[@]:0:3}"
srefuse verify model anna "${audio[0]}"

# The copy runs its own library: an edit there redoes the features, and leaves the scores as they were.
srefuse init "my recipe"
echo 'print("edited")' >>"my recipe/steps/libs/srefuse/kinds/lpcc.py"
cp $scores/svm_lpcc/eval/1side-1side before
"my recipe/run.sh" "${small[@]}" --stop-stage 6 >log
grep -q edited log
grep -q 'extracting lpcc' log
cmp before $scores/svm_lpcc/eval/1side-1side
echo "The installed package works on $(python3 --version)"
